import { constants, type Dirent, type Stats } from 'node:fs';
import { lstat, open, opendir } from 'node:fs/promises';
import { byCodeUnit } from '../../base/collections.js';
import { textOf, tooLarge, wrongKind } from '../../contract/file-content.js';
import { wireLimits } from '../../base/limits.js';
import { hasCode } from '../../storage/storage-error.js';
import type { EntryKind, FolderEntry, ResolvedPath, WorkspaceFiles } from '../../contract/workspace.js';
import type { Confinement } from '../../ports/sandbox.js';
import { assertUndiverted, confine } from './confine.js';
import { failed, notFound, tooManyEntries } from './errors.js';
import { workspaceLimits } from './limits.js';

export type Reader = Pick<WorkspaceFiles, 'resolve' | 'read' | 'readText' | 'stat' | 'list'>;

/** A file that is being written has such a name until it takes its place. */
export const draftName = /^\.pillion-[\da-f]{12}\.tmp$/;

/** Readers take no lease: each write is one rename, so they see whole files. */
export function createReader(
  realRoot: () => Promise<string>,
  assertMayRead: (place: ResolvedPath) => Promise<void>,
  sandbox: Confinement | undefined,
): Reader {
  const bytesAt = (place: ResolvedPath) => assertMayRead(place).then(() => readBytes(place));
  const at = async <T>(path: string, look: (place: ResolvedPath) => T | Promise<T>) => {
    try {
      const place = await confine(await realRoot(), path);
      sandbox?.assertMay('read', place);
      const seen = await look(place);
      assertUndiverted(place);
      return seen;
    } catch (thrown) {
      throw hasCode(thrown, 'ENOENT') ? notFound(path) : failed('read', path, thrown);
    }
  };
  return {
    resolve: (path) => at(path, (place) => place),
    read: (path) => at(path, bytesAt),
    readText: (path) => at(path, async (place) => textOf(path, await bytesAt(place))),
    stat: (path) =>
      at(path, async (place) => {
        const stats = await statIfThere(place.realPath);
        if (!stats) return undefined;
        const { size, mode, mtimeMs } = stats;
        return { path: place.path, kind: kindOf(stats), size, mode: mode & 0o777, modifiedAt: mtimeMs };
      }),
    list: (path = '.') => at(path, listFolder),
  };
}

export function statIfThere(realPath: string): Promise<Stats | undefined> {
  return lstat(realPath).catch((thrown: unknown) => {
    if (hasCode(thrown, 'ENOENT', 'ENOTDIR')) return undefined;
    throw thrown;
  });
}

export function kindOf(entry: Stats | Dirent): EntryKind {
  if (entry.isFile()) return 'file';
  if (entry.isDirectory()) return 'folder';
  return entry.isSymbolicLink() ? 'link' : 'other';
}

async function readBytes({ path, realPath }: ResolvedPath): Promise<Uint8Array> {
  // A named pipe must not block the open, and a link that has come since the check must not be followed.
  await using file = await open(realPath, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
  const stats = await file.stat();
  if (!stats.isFile()) throw wrongKind(path, 'is not a file');
  if (stats.size > wireLimits.fileBytes) throw tooLarge(path, stats.size);
  return await file.readFile();
}

async function listFolder({ path, realPath }: ResolvedPath): Promise<FolderEntry[]> {
  const entries: FolderEntry[] = [];
  for await (const entry of await opendir(realPath, { bufferSize: 512 })) {
    if (entries.length === workspaceLimits.folderEntries) throw tooManyEntries(path);
    if (!draftName.test(entry.name)) entries.push({ name: entry.name, kind: kindOf(entry) });
  }
  return entries.sort((one, other) => byCodeUnit(one.name, other.name));
}
