import type { Dirent, Stats } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { byCodeUnit } from '../base/collections.js';
import { mapInSlices } from '../base/slices.js';
import { ignoreIfGone, isWithin } from '../storage/paths.js';
import type { FileSet } from './file-set.js';

export interface ListedFile {
  /** Relative to the folder, with forward slashes. */
  readonly path: string;
  readonly stats: Stats;
}

export interface ListingLimits {
  /** Files of the set. */
  readonly files: number;
  /** Everything in the folders that are entered, counted or not. */
  readonly entries: number;
}

interface Found {
  readonly prefix: string;
  readonly entry: Dirent;
  /** The real path of each folder where the way here followed a link. */
  readonly linkedFrom: readonly string[];
}

/** The regular files of a set, sorted by path. Links are followed, except back to where they came from. */
export async function listFiles(root: string, set: FileSet, limits: ListingLimits): Promise<ListedFile[]> {
  const files: ListedFile[] = [];
  const entries: Found[] = [];

  async function enter(prefix: string, linkedFrom: readonly string[]): Promise<void> {
    for (const entry of await readdir(resolve(root, prefix), { withFileTypes: true }))
      if (entries.push({ prefix, entry, linkedFrom }) > limits.entries)
        throw new Error(`its folders hold more than ${limits.entries} entries`);
  }

  async function visit({ prefix, entry, linkedFrom }: Found): Promise<void> {
    const path = prefix + entry.name;
    const absolute = join(root, path);
    if (entry.isDirectory()) return set.enters(path) ? enter(`${path}/`, linkedFrom) : undefined;
    const included = set.includes(path);
    const mayEnter = entry.isSymbolicLink() && set.enters(path);
    if (!included && !mayEnter) return;

    const stats = await stat(absolute);
    if (included && stats.isFile()) {
      if (files.push({ path, stats }) > limits.files) throw new Error(`there are more than ${limits.files}`);
    } else if (mayEnter && stats.isDirectory()) {
      const [target, here] = await Promise.all([realpath(absolute), realpath(join(root, prefix))]);
      const links = [...linkedFrom, here];
      if (!links.some((folder) => isWithin(folder, target))) await enter(`${path}/`, links);
    }
  }

  await enter('', []);
  await mapInSlices(entries, (found) => visit(found).catch(ignoreIfGone));
  return files.sort((a, b) => byCodeUnit(a.path, b.path));
}
