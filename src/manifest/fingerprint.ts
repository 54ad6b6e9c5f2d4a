import { createHash, hash } from 'node:crypto';
import { constants, type Stats } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { toPillionError } from '../base/errors.js';
import { KiB } from '../base/limits.js';
import { Semaphore } from '../base/semaphore.js';
import { ignoreIfGone } from '../storage/paths.js';
import type { ExtensionDescriptor } from '../ports/descriptor.js';
import { fileSetOf } from './file-set.js';
import { listFiles, type ListingLimits } from './list-files.js';

export const DEFAULT_LIMITS: ListingLimits = { files: 20_000, entries: 200_000 };
/** For all the extensions of one fingerprinter together. */
const OPEN_FILES = 16;
const READ_BYTES = 256 * KiB;

interface KnownFile {
  readonly stamp: string;
  readonly digest: string;
}

/** Tells whether an extension's files have changed, reading only those that may have. */
export class Fingerprinter {
  readonly #folders = new Map<string, { known: ReadonlyMap<string, KnownFile> }>();
  readonly #reads = new Semaphore(OPEN_FILES);

  constructor(private readonly limits: ListingLimits = DEFAULT_LIMITS) {}

  /** A hash of the names, contents and executable bits of the file set. Throws `FILES_UNREADABLE`. */
  async files(extension: ExtensionDescriptor): Promise<string> {
    try {
      return await this.#hashFolder(extension);
    } catch (thrown) {
      throw toPillionError(thrown, 'FILES_UNREADABLE', {
        extension: extension.id,
        doing: `The files of extension "${extension.id}" in ${extension.folder} cannot be checked for changes`,
        hint: 'List only its code under "files" in its pillion.json, or move the other files into a dot folder.',
      });
    }
  }

  /** Forgets what it knows of every other folder. */
  retain(folders: Iterable<string>): void {
    const kept = new Set(folders);
    for (const folder of this.#folders.keys()) if (!kept.has(folder)) this.#folders.delete(folder);
  }

  async #hashFolder(extension: ExtensionDescriptor): Promise<string> {
    const { folder } = extension;
    const cache = this.#folders.get(folder) ?? { known: new Map<string, KnownFile>() };
    this.#folders.set(folder, cache);

    const startedAt = Date.now();
    const files = await listFiles(folder, fileSetOf(extension), this.limits);
    const known = new Map<string, KnownFile>();
    const lines = await Promise.all(
      files.map(async ({ path, stats }) => {
        const stamp = `${stats.dev}:${stats.ino}:${stats.size}:${stats.mtimeMs}:${stats.ctimeMs}`;
        const before = cache.known.get(path);
        const digest =
          before?.stamp === stamp
            ? before.digest
            : await this.#reads.run(() => hashFile(join(folder, path), stats.size)).catch(ignoreIfGone);
        if (digest === undefined) return '';
        if (isSettled(stats, startedAt)) known.set(path, { stamp, digest });
        return `${digest} ${stats.mode & 0o111 ? 'x' : '-'} ${path}\0`;
      }),
    );
    cache.known = known;
    return hash('sha256', lines.join(''));
  }
}

/**
 * A second write within one tick of the file system's clock leaves the same times, so they prove
 * nothing until that tick is safely past. Whole seconds suggest a coarse clock: FAT's ticks every two.
 */
export function isSettled({ mtimeMs, ctimeMs }: Stats, now: number): boolean {
  const marginMs = mtimeMs % 1000 === 0 ? 3000 : 100;
  return Math.max(mtimeMs, ctimeMs) < now - marginMs;
}

/** Stops at `size`, so a file that keeps growing cannot hold it up. */
export async function hashFile(path: string, size: number): Promise<string> {
  // Without O_NONBLOCK, a named pipe put in the file's place would make this wait for a writer.
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const content = createHash('sha256');
    const buffer = Buffer.allocUnsafe(Math.min(size, READ_BYTES));
    for (let left = size; left > 0;) {
      const { bytesRead } = await file.read(buffer, 0, Math.min(left, buffer.length));
      if (bytesRead === 0) break;
      content.update(buffer.subarray(0, bytesRead));
      left -= bytesRead;
    }
    return content.digest('hex');
  } finally {
    await file.close();
  }
}
