import type { Dirent, Stats } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { byCodeUnit } from '../base/collections.js';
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

/** The regular files of a set, sorted by path. Links are followed, except back to where they came from. */
export async function listFiles(root: string, set: FileSet, limits: ListingLimits): Promise<ListedFile[]> {
  const files: ListedFile[] = [];
  let entriesSeen = 0;
  let ended = false;

  /** @param linkedFrom The real path of each folder where the way here followed a link. */
  async function visitFolder(prefix: string, entries: readonly Dirent[], linkedFrom: readonly string[]) {
    if (ended) return;
    entriesSeen += entries.length;
    if (entriesSeen > limits.entries) throw new Error(`its folders hold more than ${limits.entries} entries`);
    await Promise.all(entries.map((entry) => visitEntry(prefix, entry, linkedFrom).catch(ignoreIfGone)));
  }

  async function visitEntry(prefix: string, entry: Dirent, linkedFrom: readonly string[]): Promise<void> {
    const path = prefix + entry.name;
    const absolute = join(root, path);
    const descend = async (links: readonly string[]) =>
      visitFolder(`${path}/`, await readdir(absolute, { withFileTypes: true }), links);

    if (entry.isDirectory()) return set.enters(path) ? descend(linkedFrom) : undefined;
    const included = set.includes(path);
    const mayEnter = entry.isSymbolicLink() && set.enters(path);
    if (!included && !mayEnter) return;

    const stats = await stat(absolute);
    if (included && stats.isFile()) {
      if (files.push({ path, stats }) > limits.files) throw new Error(`there are more than ${limits.files}`);
    } else if (mayEnter && stats.isDirectory()) {
      const [target, here] = await Promise.all([realpath(absolute), realpath(join(root, prefix))]);
      const links = [...linkedFrom, here];
      if (!links.some((folder) => isWithin(folder, target))) await descend(links);
    }
  }

  try {
    await visitFolder('', await readdir(root, { withFileTypes: true }), []);
  } finally {
    ended = true;
  }
  return files.sort((a, b) => byCodeUnit(a.path, b.path));
}
