import { hash } from 'node:crypto';
import { lstat, mkdir, readdir, readFile, rm, rmdir, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { attempt } from '../../base/errors.js';
import { claimsOn, lockFile, type FileLock, type LockOptions } from '../../storage/file-lock.js';
import { ignoreIfGone, isWithin } from '../../storage/paths.js';
import { draftName } from './reader.js';

export const workspaceKey = (realRoot: string) => hash('sha256', realRoot).slice(0, 32);

/** In the claim of a holder that means to write: which workspace it is. */
const ROOT_FILE = 'workspace.json';

interface Held {
  readonly lock: FileLock;
  readonly file: string;
}

/**
 * The lock behind the lease. It lies outside the workspace and outside every host's home, so that all hosts meet there.
 *
 * A host takes its own root's lock, names that root in its claim, and only then looks at the other claims. So of two
 * whose roots overlap, at least one sees the other. The inner one gives way, and queues at the outer one's lock. Whoever
 * waits while it holds a lock waits for one further in, so no circle forms.
 */
export class WorkspaceLock {
  /** Why the last attempt to take it failed. */
  failure: unknown;
  #held: Held | undefined;

  constructor(
    private readonly realRoot: () => Promise<string>,
    private readonly folder: string | undefined,
  ) {}

  async take(options: LockOptions): Promise<void> {
    try {
      this.#held = await this.#take(this.folder ?? (await usersFolder()), await this.realRoot(), options);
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
    const held = this.#held;
    this.#held = undefined;
    await release(held);
  }

  async #take(folder: string, root: string, { onLost, ...wait }: LockOptions): Promise<Held> {
    const take = async (its: string, options = wait): Promise<Held> => {
      const file = join(folder, workspaceKey(its));
      const lock = await lockFile(file, options);
      await removeNotedDraft(file);
      return { lock, file };
    };
    for (let outerRoot: string | undefined; ;) {
      let outer: Held | undefined;
      let own: Held | undefined;
      let isTaken = false;
      try {
        if (outerRoot !== undefined) outer = await take(outerRoot);
        const options = { ...wait, onLost: () => (isTaken ? onLost?.() : undefined) };
        own = await take(root, options);
        const named = JSON.stringify({ formatVersion: 1, root });
        await writeFile(join(own.lock.claim, ROOT_FILE), named).catch(ignoreIfGone);
        const others = await claimedRoots(folder, own.file);
        outerRoot = others.find((other) => isWithin(root, other));
        if (outerRoot === undefined) {
          for (const inner of others.filter((other) => isWithin(other, root)))
            await release(await take(inner));
          isTaken = own.lock.isHeld();
          if (isTaken) return own;
        }
      } finally {
        if (!isTaken) await release(own);
        await release(outer);
      }
      wait.signal?.throwIfAborted();
    }
  }
}

async function release(held: Held | undefined): Promise<void> {
  if (!held) return;
  const { lock, file } = held;
  if (lock.isHeld()) await rm(file, { force: true }).catch(() => {});
  await lock.release();
  // It stays if anyone waits in it.
  await rmdir(`${file}.lock`).catch(() => {});
}

/** The workspaces that the holders of the other locks have named, be they dead or alive. */
async function claimedRoots(folder: string, ownFile: string): Promise<string[]> {
  const files = (await readdir(folder))
    .filter((name) => name.endsWith('.lock'))
    .map((name) => join(folder, basename(name, '.lock')))
    .filter((file) => file !== ownFile);
  const claims = (await Promise.all(files.map(claimsOn))).flat();
  const texts = await Promise.all(
    claims.map((it) => readFile(join(it, ROOT_FILE), 'utf8').catch(ignoreIfGone)),
  );
  // A claim that names none is of a holder that has yet to look at the others, and will see this one.
  return texts.flatMap((text = '') => attempt(() => String(JSON.parse(text).root)) ?? []);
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
