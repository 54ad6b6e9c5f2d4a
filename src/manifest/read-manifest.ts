import { readdir } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { messageOf, PillionError, toPillionError } from '../base/errors.js';
import type { LazyFormat, ManifestFormat, ManifestText } from '../ports/manifest-format.js';
import { nearest } from '../base/suggest.js';
import type { ExtensionDescriptor } from '../ports/descriptor.js';
import { quote } from './manifest-error.js';
import { readManifestText } from './manifest-text.js';

export interface ReadManifest<F extends ManifestFormat> {
  readonly descriptor: ExtensionDescriptor;
  readonly format: F;
  readonly source: ManifestText;
}

/**
 * Reads the first manifest that `folder` has, trying `formats` in order. A broken manifest never
 * gives way to a later one. Throws `MANIFEST_NOT_FOUND` or `MANIFEST_INVALID`.
 *
 * @param last An earlier result for this folder, which spares parsing the same text again.
 */
export async function readManifest<F extends ManifestFormat>(
  folder: string,
  formats: readonly (F | LazyFormat<F>)[],
  last?: ReadManifest<F>,
): Promise<ReadManifest<F>> {
  const root = resolve(folder);
  const names = formats.flatMap((format) => format.manifests);
  // Going by the listing makes a name's case matter on every file system, and a dangling link count as found.
  const entries = await readdir(root).catch((thrown: unknown) => {
    throw unlistable(root, names, thrown);
  });
  const read = async (name: string) => {
    const path = join(root, name);
    return { folder: root, path, text: await readManifestText(path) };
  };
  for (const listed of formats) {
    const name = listed.manifests.find((candidate) => entries.includes(candidate));
    if (name === undefined) continue;
    const format = 'load' in listed ? await listed.load() : listed;
    const manifest = await read(name);
    const second = entries.find((entry) => entry === format.companion);
    const companion = second === undefined ? undefined : await read(second);
    const source = { ...manifest, companion };
    if (last && format.restsOnText?.(last.descriptor) && isDeepStrictEqual(last.source, source)) return last;
    return { descriptor: format.describe(source), format, source };
  }
  throw withoutManifest(root, names, entries);
}

/** The format that has read this descriptor. */
export function formatOf(extension: ExtensionDescriptor, formats: readonly ManifestFormat[]) {
  return formats.find(({ manifests }) => manifests.includes(basename(extension.manifestPath)));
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
      return notFound(folder, `The folder ${folder} does not exist.`, "Check the extension's path.", cause);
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
