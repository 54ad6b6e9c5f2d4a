// The one lock between processes. A contender waits as `<file>.lock/<name>/<name>`, and takes the lock by renaming its
// ticket to `held`, which fails while that has a claim in it. Only a named claim is ever removed, so nobody can break a
// successor's lock. Waiters queue by age, so nobody starves. A holder prepares its writes inside its claim: when it is
// wrongly given up for dead, they go with the claim, and its rename fails. Every release must keep to this layout.
import { existsSync, type Stats, utimesSync } from 'node:fs';
import { mkdir, readdir, rename, rmdir, stat, utimes } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isOwnerName, newOwnerName, ownerIsGone, pidOf } from './owner.js';
import { removeTree, tryStat } from './paths.js';
import { hasCode, StorageError, unlessMissing } from './storage-error.js';

export const lockLimits = {
  /** A lock whose process is gone is broken at once; any other, after this long without a sign of life. */
  staleMs: 10_000,
  heartbeatMs: 2_000,
  longestPollMs: 50,
  waitMs: 30_000,
} as const;

export interface LockOptions {
  /** How long to wait for other holders. */
  readonly waitMs?: number;
  /** Ends the wait by throwing its reason. A lock that is free is still taken. */
  readonly signal?: AbortSignal;
  /** Called when the lock proves to be taken. What it returns is called when the wait ends. */
  readonly waiting?: (holderPid: number | undefined) => () => void;
  /** Called when a heartbeat finds the lock taken away. */
  readonly onLost?: () => void;
}

export interface FileLock {
  /** The holder's own folder. It exists for as long as the lock is held. */
  readonly claim: string;
  /** Asks the disk, without waiting for the next heartbeat. */
  isHeld(): boolean;
  /** Removes the claim with all in it. Safe to repeat, and never rejects: a claim left behind goes stale. */
  release(): Promise<void>;
}

/** This process's contenders, by their lock's `held` folder. A release here ends their pause at once. */
const contenders = new Map<AbortController, string>();

/** Takes the lock of `file`, creating its folder if need be. It is not reentrant. */
export async function lockFile(file: string, options: LockOptions = {}): Promise<FileLock> {
  const { waitMs = lockLimits.waitMs, signal, waiting, onLost } = options;
  const name = newOwnerName();
  const held = heldFolder(file);
  const ticket = join(dirname(held), name);
  const deadline = performance.now() + waitMs;
  let endWait: (() => void) | undefined;
  let wake = new AbortController();
  try {
    for (let attempt = 0; ; attempt++) {
      contenders.delete(wake);
      contenders.set((wake = new AbortController()), held);
      // Each time, since a contender that stalled has lost its ticket.
      await mkdir(join(ticket, name), { recursive: true, mode: 0o700 });
      if (attempt > 0) await utimes(ticket, new Date(), new Date()).catch(() => {});
      const ahead = await olderWaiter(dirname(held), name);
      if (ahead === undefined && (await take(ticket, held).catch(unlessInUse)))
        return hold(held, name, onLost);

      const pid = pidOf((await holderOf(held).catch(unlessInUse)) ?? ahead ?? '') || undefined;
      if (performance.now() > deadline) throw stillLocked(file, pid, waitMs);
      signal?.throwIfAborted();
      endWait ??= waiting?.(pid);
      await sleep(Math.min(1 + attempt, lockLimits.longestPollMs), null, { signal: wake.signal }).catch(
        () => {},
      );
    }
  } catch (thrown) {
    await removeTree(ticket).catch(() => {});
    throw thrown;
  } finally {
    contenders.delete(wake);
    endWait?.();
  }
}

/** The claim of whoever holds the lock of `file`, dead or alive. That of another user cannot be seen. */
export async function claimsOn(file: string): Promise<string[]> {
  const held = heldFolder(file);
  const names = await readdir(held).catch((thrown: unknown) => {
    if (hasCode(thrown, 'ENOENT', 'ENOTDIR', 'EACCES')) return [];
    throw thrown;
  });
  return names.filter(isOwnerName).map((name) => join(held, name));
}

/** A time in the future counts too: the clock may have been set back. */
export const isAbandoned = (owner: string, { mtimeMs }: Stats) =>
  Math.abs(mtimeMs - Date.now()) > lockLimits.staleMs || ownerIsGone(owner);

const heldFolder = (file: string) => join(`${file}.lock`, 'held');

/** Removes the abandoned tickets that it meets. */
async function olderWaiter(folder: string, name: string): Promise<string | undefined> {
  for (const older of (await readdir(folder)).filter((other) => isOwnerName(other) && other < name)) {
    const stats = await tryStat(join(folder, older));
    if (!stats) continue;
    if (!isAbandoned(older, stats)) return older;
    await removeTree(join(folder, older));
  }
  return undefined;
}

/** Takes the lock if it is free, or abandoned. */
async function take(ticket: string, held: string): Promise<boolean> {
  if (await renameIfFree(ticket, held)) return true;
  // The name first: a successor's fresh time may spare a stale holder, but a stale time never costs a successor.
  const holder = await holderOf(held);
  const stats = await stat(held).catch(unlessMissing);
  if (stats && holder !== undefined && !isAbandoned(holder, stats)) return false;
  if (stats) await vacate(held, holder);
  return renameIfFree(ticket, held);
}

async function renameIfFree(ticket: string, held: string): Promise<boolean> {
  try {
    await rename(ticket, held);
    return true;
  } catch (thrown) {
    if (!hasCode(thrown, 'ENOTEMPTY', 'EEXIST', 'ENOENT')) unlessInUse(thrown);
    return false;
  }
}

/** Windows says this of a folder that exists, that another process has open, or that is just being removed. */
function unlessInUse(thrown: unknown): undefined {
  if (process.platform !== 'win32' || !hasCode(thrown, 'EPERM', 'EBUSY')) throw thrown;
}

/** Failing a claim, a stray file that keeps the lock taken. */
async function holderOf(held: string): Promise<string | undefined> {
  const entries = (await readdir(held).catch(unlessMissing)) ?? [];
  return entries.find(isOwnerName) ?? entries[0];
}

async function vacate(held: string, holder: string | undefined): Promise<void> {
  if (holder !== undefined) await removeTree(join(held, holder));
  await rmdir(held).catch((thrown: unknown) => {
    if (!hasCode(thrown, 'ENOENT', 'ENOTEMPTY', 'EEXIST')) throw thrown;
  });
}

/** Keeps the lock fresh until it is released or lost. */
function hold(held: string, name: string, onLost: (() => void) | undefined): FileLock {
  const claim = join(held, name);
  let releasing: Promise<void> | undefined;
  const heartbeat = setTimeout(() => {
    if (!existsSync(claim)) return onLost?.();
    // At once, so that it cannot land on the lock of whoever comes after a release.
    try {
      utimesSync(held, new Date(), new Date());
    } catch {
      // The next beat tries again, or finds the lock lost.
    }
    heartbeat.refresh();
  }, lockLimits.heartbeatMs).unref();
  return {
    claim,
    isHeld: () => !releasing && existsSync(claim),
    release() {
      clearTimeout(heartbeat);
      return (releasing ??= vacate(held, name)
        .catch(() => {})
        .then(() => wakeContenders(held)));
    },
  };
}

function wakeContenders(held: string): void {
  for (const [wake, wanted] of contenders) if (wanted === held) wake.abort();
}

function stillLocked(file: string, pid: number | undefined, waitMs: number): StorageError {
  const by = pid === undefined ? '' : ` by process ${pid}`;
  return new StorageError('locked', `${file} was still locked${by} after ${waitMs} ms`);
}
