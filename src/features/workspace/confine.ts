import { realpathSync } from 'node:fs';
import { readlink, realpath } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { quoted, wrongKind } from '../../contract/file-content.js';
import { isWithin } from '../../storage/paths.js';
import { hasCode } from '../../storage/storage-error.js';
import type { ResolvedPath } from '../../contract/workspace.js';
import { diverted, invalid, outside } from './errors.js';
import { workspaceLimits } from './limits.js';

/**
 * Where `path` really leads, which must be within `realRoot`. Whoever acts on it uses the real path, never the given one.
 * With `lastLink: 'keep'`, a link at the end stands for itself.
 */
export async function confine(
  realRoot: string,
  path: string,
  lastLink: 'follow' | 'keep' = 'follow',
): Promise<ResolvedPath> {
  if (typeof path !== 'string' || path === '' || path.includes('\0')) {
    throw invalid(
      `${typeof path === 'string' ? quoted(path) : String(path)} is not a path.`,
      'A path is a string that is not empty and has no NUL. The root is ".".',
    );
  }
  const given = resolve(realRoot, path);
  const realPath = await (
    lastLink === 'follow'
      ? destinationOf(given)
      : destinationOf(dirname(given)).then((folder) => join(folder, basename(given)))
  ).catch((thrown: unknown) => {
    // What went wrong elsewhere on the disk is none of the caller's business.
    if (!isWithin(given, realRoot)) throw outside(path, realRoot);
    throw hasCode(thrown, 'ELOOP') ? wrongKind(path, 'leads through a circle of links') : thrown;
  });
  if (!isWithin(realPath, realRoot)) throw outside(path, realRoot);
  return { path: relative(realRoot, realPath).split(sep).join('/') || '.', realPath };
}

/** As `realpath`, also for what does not exist yet, and for a link to that. */
export async function destinationOf(path: string, budget = { links: 0 }): Promise<string> {
  try {
    return await realpath(path);
  } catch (thrown) {
    if (!hasCode(thrown, 'ENOENT', 'ENOTDIR') || dirname(path) === path) throw thrown;
  }
  const folder = await destinationOf(dirname(path), budget);
  const place = join(folder, basename(path));
  const target = await readlink(place).catch(() => undefined);
  if (target === undefined) return place;
  if (++budget.links > workspaceLimits.links)
    throw Object.assign(new Error('too many links'), { code: 'ELOOP' });
  // Not normalized: a `..` in a link's target climbs from where the links before it lead.
  return destinationOf(isAbsolute(target) ? target : `${folder}${sep}${target}`, budget);
}

/**
 * Throws if a link has come into the folders above `place` since it was confined. Node cannot act relative to an open
 * folder, so the most that it can do is to look again right beside each system call.
 */
export function assertUndiverted({ path, realPath }: ResolvedPath): void {
  for (let folder = dirname(realPath); ; folder = dirname(folder)) {
    try {
      if (realpathSync.native(folder) === folder) return;
    } catch (thrown) {
      if (hasCode(thrown, 'ENOENT', 'ENOTDIR') && dirname(folder) !== folder) continue;
      throw thrown;
    }
    throw diverted(path);
  }
}
