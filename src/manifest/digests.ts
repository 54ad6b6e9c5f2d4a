import { hash } from 'node:crypto';
import type { Stats } from 'node:fs';
import { lstat, readdir, readlink } from 'node:fs/promises';
import { join } from 'node:path';
import { ignoreIfGone } from '../storage/paths.js';
import { hashFile } from './fingerprint.js';

const MOST_ENTRIES = 500_000;

/**
 * The files, links and empty folders below a folder, by their paths with forward slashes. No link is followed, and
 * what vanishes meanwhile is left out.
 */
export async function listTree(
  root: string,
  isSkipped: (name: string) => boolean,
): Promise<Map<string, Stats>> {
  const found: [string, Stats][] = [];
  let seen = 0;
  async function visit(path: string): Promise<void> {
    const stats = await lstat(join(root, path));
    const names = stats.isDirectory() ? await readdir(join(root, path)) : undefined;
    if ((seen += names?.length ?? 0) > MOST_ENTRIES)
      throw new Error(`it holds more than ${MOST_ENTRIES} entries`);
    if (path !== '' && (stats.isFile() || stats.isSymbolicLink() || names?.length === 0))
      found.push([path, stats]);
    const below = names?.filter((name) => !isSkipped(name)) ?? [];
    await Promise.all(below.map((name) => visit(path === '' ? name : `${path}/${name}`).catch(ignoreIfGone)));
  }
  await visit('').catch(ignoreIfGone);
  return new Map(found.sort(([one], [other]) => (one < other ? -1 : 1)));
}

/** Of a file's content, or of a link's target. All folders have the same. */
export async function digestOf(path: string, stats: Stats): Promise<string> {
  if (stats.isSymbolicLink()) return `link:${hash('sha256', await readlink(path))}`;
  return stats.isFile() ? hashFile(path, stats.size) : 'folder';
}
