import { createHash, hash } from 'node:crypto';
import { constants, type Stats } from 'node:fs';
import { lstat, open, readdir, readlink } from 'node:fs/promises';
import { join } from 'node:path';
import { byCodeUnit } from '../base/collections.js';
import { KiB } from '../base/limits.js';
import { Semaphore } from '../base/semaphore.js';
import { mapInSlices } from '../base/slices.js';
import { ignoreIfGone, isSettled, stampOf } from '../storage/paths.js';

const MOST_ENTRIES = 500_000;
const READ_BYTES = 256 * KiB;
export const OPEN_FILES = 16;

/**
 * The files, links and empty folders below a folder, by their paths with forward slashes. No link is followed, and
 * what vanishes meanwhile is left out.
 */
export async function listTree(
  root: string,
  isSkipped: (name: string) => boolean,
): Promise<Map<string, Stats>> {
  const found: [string, Stats][] = [];
  const paths = [''];
  let seen = 0;
  async function visit(path: string): Promise<void> {
    const stats = await lstat(join(root, path));
    const names = stats.isDirectory() ? await readdir(join(root, path)) : undefined;
    if ((seen += names?.length ?? 0) > MOST_ENTRIES)
      throw new Error(`it holds more than ${MOST_ENTRIES} entries`);
    if (path !== '' && (stats.isFile() || stats.isSymbolicLink() || names?.length === 0))
      found.push([path, stats]);
    for (const name of names ?? []) if (!isSkipped(name)) paths.push(path === '' ? name : `${path}/${name}`);
  }
  await mapInSlices(paths, (path) => visit(path).catch(ignoreIfGone));
  return new Map(found.sort(([one], [other]) => byCodeUnit(one, other)));
}

/** Of a file's content, or of a link's target. All folders have the same. */
export async function digestOf(path: string, stats: Stats): Promise<string> {
  if (stats.isSymbolicLink()) return `link:${hash('sha256', await readlink(path))}`;
  return stats.isFile() ? hashFile(path, stats.size) : 'folder';
}

/** Remembers the digests of groups of files, so that only those which may have changed are read again. */
export class DigestCache {
  /** Each group's digests, by a file's path, size and times. */
  readonly #groups = new Map<string, { known?: ReadonlyMap<string, string> }>();
  readonly #reads = new Semaphore(OPEN_FILES);

  /** The files that `list` gives, each with its digest unless it has vanished. */
  async read<File extends { path: string; stats: Stats }>(name: string, list: () => Promise<File[]>) {
    const group = this.#groups.get(name) ?? {};
    this.#groups.set(name, group);
    const startedAt = Date.now();
    const known = new Map<string, string>();
    const files = await mapInSlices(await list(), async (file) => {
      const { path, stats } = file;
      const stamp = `${path},${stampOf(stats)}`;
      const digest =
        group.known?.get(stamp) ?? (await this.#reads.run(() => digestOf(path, stats)).catch(ignoreIfGone));
      if (digest !== undefined && isSettled(stats, startedAt)) known.set(stamp, digest);
      return { ...file, digest };
    });
    group.known = known;
    return files;
  }

  /** Forgets every other group. */
  retain(names: Iterable<string>): void {
    const kept = new Set(names);
    for (const name of this.#groups.keys()) if (!kept.has(name)) this.#groups.delete(name);
  }
}

/** Stops at `size`, so a file that keeps growing cannot hold it up. */
async function hashFile(path: string, size: number): Promise<string> {
  // Without O_NONBLOCK, a named pipe put in the file's place would make this wait for a writer.
  await using file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
  const content = createHash('sha256');
  const buffer = Buffer.allocUnsafe(Math.min(size, READ_BYTES));
  for (let left = size; left > 0;) {
    const { bytesRead } = await file.read(buffer, 0, Math.min(left, buffer.length));
    if (bytesRead === 0) break;
    content.update(buffer.subarray(0, bytesRead));
    left -= bytesRead;
  }
  return content.digest('hex');
}
