// A lock between processes that stays safe when a holder is wrongly given up for dead.
//
// Each contender makes a folder, its claim, in `<file>.lock/`, and holds the lock once it finds its claim
// alone there. Younger claims withdraw for older ones, so nobody starves. A holder prepares its writes
// inside its claim: when the claim is swept away, they go with it, and its rename fails.
//
// proper-lockfile has no such fence (two waiters can both take over one stale lock), and importing it
// installs signal handlers.
import { createHash, randomBytes } from 'node:crypto';
import { readlinkSync } from 'node:fs';
import { mkdir, readdir, rm, stat, utimes } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode, StorageError } from './storage-error.js';

export const lockLimits = {
  /** A claim whose process is gone is swept at once; any other, after this long without a sign of life. */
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
  readonly waiting?: () => () => void;
}

export interface FileLock {
  /** The holder's own folder. It exists for as long as the lock is held. */
  readonly claim: string;
  /** Removes the claim with all in it. Safe to repeat, and never rejects: a claim left behind goes stale. */
  release(): Promise<void>;
}

/** Takes the lock of `file`, creating its folder if need be. It is not reentrant. */
export async function lockFile(file: string, options: LockOptions = {}): Promise<FileLock> {
  const { waitMs = lockLimits.waitMs, signal, waiting } = options;
  const folder = `${file}.lock`;
  const name = newOwnerName();
  const claim = join(folder, name);
  const deadline = performance.now() + waitMs;
  let endWait: (() => void) | undefined;
  let olderRival = false;
  try {
    for (let attempt = 0; ; attempt++) {
      if (!olderRival) await mkdir(claim, { recursive: true, mode: 0o700 });
      const claims = (await readdir(folder)).filter((entry) => claimName.test(entry));
      if (claims.length === 1 && claims[0] === name) return hold(claim);

      const rivals = await sweep(
        folder,
        claims.filter((entry) => entry !== name),
      );
      olderRival = rivals.some((rival) => rival < name);
      await (olderRival ? withdraw(claim) : touch(claim));
      if (performance.now() > deadline) throw stillLocked(file, rivals, waitMs);
      if (rivals.length === 0) continue;
      signal?.throwIfAborted();
      endWait ??= waiting?.();
      await sleep(Math.min(1 + attempt, lockLimits.longestPollMs));
    }
  } catch (thrown) {
    await withdraw(claim);
    throw thrown;
  } finally {
    endWait?.();
  }
}

const claimName = /^\d+-(?<pid>\d+)-(?<space>[\da-f]+)-[\da-f]+$/;

export const randomHex = () => randomBytes(6).toString('hex');

/** A name for something that this process owns, from which others can tell whether it still runs. */
export function newOwnerName(): string {
  return [String(Date.now()).padStart(15, '0'), process.pid, pidSpace(), randomHex()].join('-');
}

function hold(claim: string): FileLock {
  const heartbeat = setInterval(() => void touch(claim), lockLimits.heartbeatMs).unref();
  return {
    claim,
    release() {
      clearInterval(heartbeat);
      return withdraw(claim);
    },
  };
}

const remove = (claim: string) => rm(claim, { recursive: true, force: true, maxRetries: 3, retryDelay: 10 });
const withdraw = (claim: string) => remove(claim).catch(() => {});
const touch = (claim: string) => utimes(claim, new Date(), new Date()).catch(() => {});

/** Removes the abandoned claims, and returns the others. */
async function sweep(folder: string, claims: readonly string[]): Promise<string[]> {
  const live: string[] = [];
  for (const name of claims) {
    const claim = join(folder, name);
    try {
      // A time in the future counts too: the clock may have been set back.
      const silentMs = Math.abs((await stat(claim)).mtimeMs - Date.now());
      if (silentMs > lockLimits.staleMs || ownerIsGone(name)) await remove(claim);
      else live.push(name);
    } catch (thrown) {
      if (!hasCode(thrown, 'ENOENT')) throw thrown;
    }
  }
  return live;
}

/** On another machine or in another container, where its process cannot be asked. */
export function ownerIsElsewhere(name: string): boolean {
  return claimName.exec(name)?.groups?.['space'] !== pidSpace();
}

export function ownerIsGone(name: string): boolean {
  if (ownerIsElsewhere(name)) return false;
  try {
    process.kill(Number(claimName.exec(name)?.groups?.['pid']), 0);
    return false;
  } catch (thrown) {
    return hasCode(thrown, 'ESRCH');
  }
}

let ownPidSpace: string | undefined;

/** Names the machine and container in which this process's id means something. */
function pidSpace(): string {
  return (ownPidSpace ??= createHash('sha256')
    .update(hostname())
    .update(pidNamespace())
    .digest('hex')
    .slice(0, 8));
}

function pidNamespace(): string {
  try {
    return readlinkSync('/proc/self/ns/pid');
  } catch {
    return '';
  }
}

function stillLocked(file: string, rivals: readonly string[], waitMs: number): StorageError {
  const pids = rivals.map((rival) => claimName.exec(rival)?.groups?.['pid']);
  const by = pids.length > 0 ? ` by process ${[...new Set(pids)].join(', ')}` : '';
  return new StorageError('locked', `${file} was still locked${by} after ${waitMs} ms`);
}
