import { hash } from 'node:crypto';
import { lstat, mkdir, readFile, rm, rmdir, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import type { LeaseLock } from '../../actors/lease-lock.js';
import { lockFile, type FileLock, type LockOptions } from '../../storage/file-lock.js';
import { draftName } from './reading.js';

export const workspaceKey = (realRoot: string) => hash('sha256', realRoot).slice(0, 32);

/** The lock behind the lease. It lies outside the workspace and outside every host's home, so that all hosts meet there. */
export class WorkspaceLock implements LeaseLock {
  /** Why the last attempt to take it failed. */
  failure: unknown;
  #held: { readonly lock: FileLock; readonly file: string } | undefined;

  constructor(
    private readonly realRoot: () => Promise<string>,
    private readonly folder: string | undefined,
  ) {}

  async take(options: LockOptions): Promise<void> {
    try {
      const file = join(this.folder ?? (await usersFolder()), workspaceKey(await this.realRoot()));
      this.#held = { lock: await lockFile(file, options), file };
      await removeNotedDraft(file);
    } catch (thrown) {
      this.failure = thrown;
      throw thrown;
    }
  }

  isHeld(): boolean {
    return this.#held?.lock.isHeld() ?? false;
  }

  /** The next holder removes this draft. So a killed holder leaves none behind, and a stalled one has none to rename. */
  async noteDraft(draft: string): Promise<void> {
    if (this.#held) await writeFile(this.#held.file, JSON.stringify({ formatVersion: 1, draft }));
  }

  async release(): Promise<void> {
    if (!this.#held) return;
    const { lock, file } = this.#held;
    this.#held = undefined;
    if (lock.isHeld()) await rm(file, { force: true }).catch(() => {});
    await lock.release();
    // It stays if anyone waits in it.
    await rmdir(`${file}.lock`).catch(() => {});
  }
}

async function removeNotedDraft(note: string): Promise<void> {
  try {
    const { formatVersion, draft } = JSON.parse(await readFile(note, 'utf8'));
    if (formatVersion === 1 && draftName.test(basename(draft))) await rm(draft, { force: true });
  } catch {
    // A note is whole before its draft is begun, so a missing or torn one has none.
  }
}

/** Not by `TMPDIR` or `HOME`, which may differ between two hosts of one user. */
async function usersFolder(): Promise<string> {
  const uid = process.getuid?.();
  if (uid === undefined) return join(tmpdir(), 'pillion-leases');
  return privateFolder(`/tmp/pillion-leases-${uid}`, uid);
}

/** Makes it if it is missing. In a place that all users share, another may have been there first. */
export async function privateFolder(folder: string, uid: number): Promise<string> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const stats = await lstat(folder);
  if (!stats.isDirectory() || stats.uid !== uid) throw new Error(`${folder} is not this user's own folder`);
  // Whoever can write there can take the lease away, or plant a link in place of a note.
  if (stats.mode & 0o022) throw new Error(`other users may write to ${folder}`);
  return folder;
}
