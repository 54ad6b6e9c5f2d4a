import { readdirSync, realpathSync, statSync } from 'node:fs';
import { join, posix } from 'node:path';
import picomatch from 'picomatch';
import { attempt } from '../base/errors.js';
import { byCodeUnit } from '../base/collections.js';
import { isWithin } from '../storage/paths.js';
import type { Asset } from '../ports/descriptor.js';
import type { ManifestDocument } from './manifest-document.js';
import { quote, type FieldPath } from './manifest-error.js';
import { rethrowTransient } from '../base/transient.js';

export const ASSET_KINDS = ['skills', 'agents', 'commands', 'prompts', 'themes'] as const;

/** Manifests are read before any consent, so what their globs may cost is bounded. */
const NAMES_MATCHED = 20_000;
const STARS_IN_A_NAME = 3;

export interface ListedPath {
  readonly kind: string;
  readonly written: string;
  readonly isGlob: boolean;
  readonly field: FieldPath;
}

/** Finds the files that a manifest lists. A path that leaves the folder throws, and one that is missing warns. */
export function findAssets(
  document: ManifestDocument,
  list: readonly ListedPath[],
  folder: string,
): { assets: Asset[]; warnings: string[] } {
  const warnings: string[] = [];
  const assets = new Map<string, Asset>();
  let names = 0;
  for (const listed of list) {
    const paths = findPaths(document, listed, folder, (more) => {
      if ((names += more) <= NAMES_MATCHED) return;
      throw document.error(listed.field, `The globs reach more than ${NAMES_MATCHED} names. Narrow them.`);
    });
    if (paths.length === 0)
      warnings.push(`${document.where(listed.field)}: Nothing is at ${quote(listed.written)}.`);
    for (const path of paths) assets.set(`${listed.kind} ${path}`, { kind: listed.kind, path });
  }
  return { assets: [...assets].sort(([a], [b]) => byCodeUnit(a, b)).map(([, asset]) => asset), warnings };
}

/** A relative path in its one spelling, or nothing if it leaves its folder. */
export function innerPath(written: string): string | undefined {
  const clean = posix.normalize(written.replaceAll('\\', '/')).replace(/(?<=.)\/$/, '');
  return /^(?:\/|[a-z]:|\.\.(?:\/|$))/i.test(clean) ? undefined : clean;
}

export function cleanPath(document: ManifestDocument, written: string, field: FieldPath): string {
  const clean = innerPath(written.trim());
  if (clean !== undefined) return clean;
  throw document.error(
    field,
    `${quote(written)} must be a relative path that stays inside the extension's folder.`,
  );
}

function findPaths(
  document: ManifestDocument,
  { kind, isGlob, written, field }: ListedPath,
  folder: string,
  spend: (names: number) => void,
): string[] {
  const clean = cleanPath(document, written, field);
  if (isGlob && /\[[^\]]*$/.test(clean)) throw document.error(field, 'This glob has a "[" with no "]".');
  if (isGlob && clean.split('/').some((step) => step.split('*').length - 1 > STARS_IN_A_NAME))
    throw document.error(field, `This glob has more than ${STARS_IN_A_NAME} stars in one name.`);
  const realFolder = attempt(() => realpathSync.native(folder)) ?? folder;
  return (isGlob ? expand(folder, clean, spend) : [join(folder, clean)]).filter((path) => {
    // A path that the host cannot reach is as good as missing, which is only a warning.
    const found = attempt(() => ({ real: realpathSync.native(path), stats: statSync(path) }));
    if (found && !isWithin(found.real, realFolder)) {
      throw document.error(field, `${quote(written)} leads out of the extension's folder through a link.`);
    }
    if (found && kind === 'themes' && !found.stats.isFile()) {
      throw document.error(field, `A theme must be a regular file, and ${quote(path)} is not.`);
    }
    return found !== undefined;
  });
}

/** A wildcard stands for part of one name, never for several folders. */
function expand(folder: string, glob: string, spend: (names: number) => void): string[] {
  let paths = [folder];
  for (const step of glob.split('/')) {
    const matches =
      /[*?[]/.test(step) && picomatch(step, { dot: true, nobrace: true, noextglob: true, nonegate: true });
    paths = paths.flatMap((parent) => {
      const names = matches ? namesIn(parent) : [step];
      spend(names.length);
      return names.filter((name) => !matches || matches(name)).map((name) => join(parent, name));
    });
  }
  return paths;
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch (thrown) {
    return rethrowTransient(thrown) ?? [];
  }
}
