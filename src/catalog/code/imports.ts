import type { Stats } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { isRecord } from '../../base/json.js';
import { MiB } from '../../base/limits.js';
import {
  matchesIn,
  moduleAt,
  packageNameOf,
  SCRIPT,
  sourceAt,
  specifiersIn,
} from '../../manifest/specifiers.js';
import { ignoreIfGone, isWithin, tryStat } from '../../storage/paths.js';
import { packageFields } from '../data/application.js';

const PYTHON_MODULE = /^[ \t]*(?:from|import)[ \t]+(\w{1,100})/gm;
export const LARGEST_SOURCE = 16 * MiB;

export const isInstalled = (path: string) => /[\\/](?:node_modules|site-packages)[\\/]/.test(path);

/**
 * The files and the folders of packages that a file names for loading, as far as its text tells. It may name too much.
 * A package is taken whole, so within `node_modules` only its package.json is read.
 */
export async function importsOf(path: string, stats: Stats, workspace: string): Promise<string[]> {
  const isPackage = basename(path) === 'package.json';
  const isSource = (SCRIPT.test(path) || path.endsWith('.py')) && !isInstalled(path);
  if ((!isPackage && !isSource) || stats.size > LARGEST_SOURCE) return [];
  // A script is only searched, so bytes that are not UTF-8 do no harm.
  const text = (await readFile(path, 'utf8').catch(ignoreIfGone)) ?? '';
  const folder = dirname(path);
  if (path.endsWith('.py'))
    return matchesIn(text, PYTHON_MODULE).flatMap((name) =>
      [name, `${name}.py`].map((it) => join(folder, it)),
    );

  const found: (string | undefined)[] = [];
  for (const specifier of new Set(isPackage ? await dependenciesIn(folder) : specifiersIn(text)))
    found.push(await resolveImport(specifier, folder, workspace));
  return found.filter((it) => it !== undefined);
}

/** A file, or the folder of a package that is installed within `workspace`. */
export async function resolveImport(specifier: string, folder: string, workspace: string) {
  return specifier.startsWith('.')
    ? sourceAt(resolve(folder, specifier))
    : packageNamed(specifier, folder, workspace);
}

async function packageNamed(specifier: string, from: string, workspace: string): Promise<string | undefined> {
  const name = packageNameOf(specifier);
  for (let folder = from; name !== undefined && isWithin(folder, workspace); folder = dirname(folder)) {
    const path = join(folder, 'node_modules', name);
    const found = (await tryStat(path))?.isDirectory() ? path : await moduleAt(path);
    if (found !== undefined || folder === workspace) return found;
  }
  return undefined;
}

async function dependenciesIn(folder: string): Promise<string[]> {
  const { dependencies, optionalDependencies, peerDependencies } = (await packageFields(folder)) ?? {};
  return [dependencies, optionalDependencies, peerDependencies].filter(isRecord).flatMap(Object.keys);
}
