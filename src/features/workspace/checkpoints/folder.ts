import { existsSync } from 'node:fs';
import { readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { inodeOf } from '../../../storage/paths.js';
import { workspaceKey } from '../lock.js';
import { rethrowTransient } from '../../../base/transient.js';

const ROOT_FILE = 'root';

/** Where a workspace's checkpoints lie in `all`. Those that it had before it was renamed are brought there. */
export async function findJournalFolder(all: string, realRoot: string): Promise<string> {
  const folder = join(all, workspaceKey(realRoot));
  const inode = existsSync(folder) ? undefined : await inodeOf(realRoot);
  if (inode === undefined) return folder;
  for (const name of (await readdir(all).catch(rethrowTransient)) ?? []) {
    const noted = (await readFile(join(all, name, ROOT_FILE), 'utf8').catch(rethrowTransient)) ?? '';
    // A folder that is mounted at two paths has not moved.
    if (!noted.startsWith(`${inode} `) || (await inodeOf(noted.slice(inode.length + 1))) === inode) continue;
    // Another host may have been quicker.
    await rename(join(all, name), folder).catch(() => {});
    break;
  }
  return folder;
}

export async function noteRoot(folder: string, realRoot: string): Promise<void> {
  const inode = await inodeOf(realRoot);
  if (inode !== undefined) await writeFile(join(folder, ROOT_FILE), `${inode} ${realRoot}`, { mode: 0o600 });
}

export const forgetRoot = (folder: string) => rm(join(folder, ROOT_FILE), { force: true });
