import type { Stats } from 'node:fs';
import { readdir, realpath, rm, stat } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { basename, dirname, isAbsolute, join, relative, sep } from 'node:path';
import { attempt } from '../base/errors.js';
import { hasCode } from './storage-error.js';

/** Whether `path` is absolute, and is `folder` or lies below it. Links are not followed. */
export function isWithin(path: string, folder: string): boolean {
  const way = relative(folder, path);
  return isAbsolute(path) && way !== '..' && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}

/** The real path, or for what is missing, that of the nearest folder above with the rest as it is. */
export async function realPathOf(path: string): Promise<string> {
  return realpath(path).catch(async () =>
    dirname(path) === path ? path : join(await realPathOf(dirname(path)), basename(path)),
  );
}

/** For a `catch`. Rethrows, unless the file has vanished, turned into a folder, or is a link that leads nowhere. */
export function ignoreIfGone(thrown: unknown): undefined {
  if (!hasCode(thrown, 'ENOENT', 'ENOTDIR', 'EISDIR', 'ELOOP')) throw thrown;
}

/** None for a folder that is gone. */
export const namesIn = async (folder: string) => (await readdir(folder).catch(ignoreIfGone)) ?? [];

/** Nothing for a path that cannot be reached, for whatever reason. */
export const tryStat = (path: string) => stat(path).catch(() => undefined);

export const removeTree = (path: string) =>
  rm(path, { recursive: true, force: true, maxRetries: 3, retryDelay: 10 });

/** Tells a folder through a rename. An inode's number alone does not do, since the next folder may get it. */
export async function inodeOf(folder: string): Promise<string | undefined> {
  const stats = await stat(folder, { bigint: true }).catch(() => undefined);
  return stats?.birthtimeNs ? `${stats.ino}-${stats.birthtimeNs}` : undefined;
}

/** The file that an import would load. Nothing is loaded. */
export const resolveFrom = (file: string, specifier: string) =>
  attempt(() => createRequire(file).resolve(specifier));

/**
 * A second write within one tick of the file system's clock leaves the same times, so they prove
 * nothing until that tick is safely past. Whole seconds suggest a coarse clock: FAT's ticks every two.
 */
export function isSettled({ mtimeMs, ctimeMs }: Stats, now: number): boolean {
  const marginMs = mtimeMs % 1000 === 0 ? 3000 : 100;
  return Math.max(mtimeMs, ctimeMs) < now - marginMs;
}

/** Once the file has settled, this differs after any change to it. */
export const stampOf = ({ dev, ino, size, mtimeMs, ctimeMs }: Stats) =>
  [dev, ino, size, mtimeMs, ctimeMs].join();
