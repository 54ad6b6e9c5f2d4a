import { lstat, readdir } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { messageOf, PillionError, toPillionError } from '../base/errors.js';
import { nearest } from '../base/suggest.js';
import type { ExtensionDescriptor } from '../ports/descriptor.js';
import type { Dialect } from '../ports/dialect.js';
import type { Format, ManifestText, ReadContext, Unit } from '../ports/format.js';
import { quote } from './manifest-error.js';
import { LISTED_FILE_BYTES, readManifestText } from './manifest-text.js';
import { idOfFile, wholeOf } from './whole.js';
import { lazy } from '../base/transient.js';

type Reader = Pick<Dialect, 'manifests' | 'claims' | 'claimsFolder' | 'format'>;

export interface Manifest<D extends Reader> {
  readonly dialect: D;
  readonly source: ManifestText;
}

const loaded = new WeakMap<Reader, Format>();

/**
 * The manifest that a listed path has, or is, trying `dialects` in order. A broken manifest never gives way to a later
 * one. Throws `MANIFEST_NOT_FOUND` or `MANIFEST_INVALID`.
 */
export async function findManifest<D extends Reader>(
  path: string,
  dialects: readonly D[],
  entry?: object,
): Promise<Manifest<D>> {
  const folder = resolve(path);
  const names = dialects.flatMap(({ manifests }) => manifests);
  let listing: string[];
  try {
    // Going by the listing makes a name's case matter on every file system, and a dangling link count as found.
    listing = await readdir(folder);
  } catch (thrown) {
    const isFile = (thrown as NodeJS.ErrnoException).code === 'ENOTDIR' && (await exists(folder));
    const mayBeClaimed = isFile && !names.includes(basename(folder));
    const text = mayBeClaimed ? await readManifestText(folder, LISTED_FILE_BYTES) : undefined;
    const found =
      text !== undefined && claim({ folder: dirname(folder), path: folder, text, entry }, dialects);
    if (found) return found;
    throw unlistable(folder, names, thrown);
  }
  for (const dialect of dialects) {
    for (const name of dialect.manifests) {
      if (name.includes('/') ? !(await exists(join(folder, name))) : !listing.includes(name)) continue;
      const { companion: second } = await loadFormat(dialect);
      const manifest = await read(folder, name);
      const companion = second && listing.includes(second) ? await read(folder, second) : undefined;
      return { dialect, source: { ...manifest, companion, entry } };
    }
  }
  // A misspelt manifest may be a guard's, which must not pass for a folder of skills.
  if (!names.some((name) => nearest(name, listing)))
    for (const dialect of dialects)
      if (await dialect.claimsFolder?.(folder))
        return { dialect, source: { folder, path: folder, text: '', entry } };
  throw withoutManifest(folder, names, listing);
}

export function claim<D extends Reader>(
  source: ManifestText,
  dialects: readonly D[],
): Manifest<D> | undefined {
  const dialect = dialects.find((it) => it.claims?.(source));
  return dialect && { dialect, source };
}

export async function unitsOf(
  { dialect, source }: Manifest<Reader>,
  context: ReadContext = { workspaceRoot: resolve('.') },
): Promise<{ format: Format; units: readonly Unit[] }> {
  const format = await loadFormat(dialect);
  return { format, units: await format.describe(source, context) };
}

/** For whoever takes a path for one extension, as a catalog does. */
export async function readManifest(path: string, dialects: readonly Reader[], context?: ReadContext) {
  const manifest = await findManifest(path, dialects);
  const { format, units } = await unitsOf(manifest, context);
  const [first] = units;
  const { folder, path: manifestPath } = manifest.source;
  const isFile = manifestPath === resolve(path) && manifestPath !== folder;
  const named = isFile ? (units.find((unit) => !(unit instanceof PillionError)) ?? first) : first;
  if (!named) throw notFound(folder, `${path} has nothing to run.`, 'Add something, or switch it on.');
  if (named instanceof PillionError) throw named;
  if (!isFile && units.length === 1) return { descriptor: named, format, units };
  const { dialect, folder: project } = named;
  const identity = isFile
    ? { id: idOfFile(manifestPath), dialect, folder: project, manifestPath, isFile }
    : named;
  return { descriptor: wholeOf(identity, units), format, units };
}

/** The format of an extension that was read from a folder with these dialects. */
export function formatOf({ folder, manifestPath }: ExtensionDescriptor, dialects: readonly Reader[]) {
  const dialect = dialects.find(({ manifests }) =>
    manifests.some((name) => join(folder, name) === manifestPath),
  );
  return dialect && loaded.get(dialect);
}

async function loadFormat(dialect: Reader): Promise<Format> {
  const format = loaded.get(dialect) ?? (await lazy(() => dialect.format())());
  loaded.set(dialect, format);
  return format;
}

async function read(folder: string, name: string): Promise<ManifestText> {
  const path = join(folder, name);
  return { folder, path, text: name.endsWith('/') ? '' : await readManifestText(path) };
}

function exists(path: string): Promise<boolean> {
  return lstat(path).then(Boolean, () => false);
}

/** For whatever else goes wrong while a folder is read. */
export function asError(thrown: unknown, folder: string): PillionError {
  return toPillionError(thrown, 'FILES_UNREADABLE', {
    doing: `${folder} cannot be read`,
    hint: 'Check that the host may read the folder.',
  });
}

function unlistable(folder: string, names: readonly string[], cause: unknown): PillionError {
  switch ((cause as NodeJS.ErrnoException).code) {
    case 'ENOENT':
      return notFound(folder, `${folder} does not exist.`, "Check the extension's path.", cause);
    case 'ENOTDIR': {
      const hint = names.includes(basename(folder))
        ? `Name the manifest's folder: ${dirname(folder)}`
        : `Name the folder that holds the extension's ${names.join(' or ')}.`;
      return notFound(
        folder,
        `${folder} is a file, or lies under one. An extension is a folder.`,
        hint,
        cause,
      );
    }
    default: {
      const message = `The folder ${folder} cannot be read: ${messageOf(cause)}`;
      return notFound(folder, message, 'Check that the host may read it.', cause);
    }
  }
}

function withoutManifest(folder: string, names: readonly string[], entries: readonly string[]): PillionError {
  const missing = `The folder ${folder} has no ${names.join(' or ')}.`;
  for (const name of names) {
    const slip = nearest(name, entries);
    if (slip === undefined) continue;
    const message = `${missing} It has ${quote(slip)}. Did you mean "${name}"?`;
    return notFound(folder, message, `If that is the manifest, rename it to ${name}.`);
  }
  return notFound(folder, missing, 'Add a manifest, or name the folder that holds it.');
}

function notFound(folder: string, message: string, hint: string, cause?: unknown): PillionError {
  return new PillionError('MANIFEST_NOT_FOUND', { message, hint, details: { folder }, cause });
}
