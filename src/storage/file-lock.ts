// The one lock between processes. proper-lockfile takes it, keeps it fresh, breaks a stale one and notices its loss.
// Waiters queue by age, so nobody starves. A holder prepares its writes inside its claim: when it is wrongly given up
// for dead, they go with the claim, and its rename fails.
import { existsSync } from 'node:fs';
import { mkdir, readdir, stat, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Claim, isAbandoned } from './claim.js';
import { lock } from './lock-library.js';
import { isOwnerName, pidOf } from './owner.js';
import { removeTree } from './paths.js';
import { hasCode, StorageError } from './storage-error.js';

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

/** Takes the lock of `file`, creating its folder if need be. It is not reentrant. */
export async function lockFile(file: string, options: LockOptions = {}): Promise<FileLock> {
  const { waitMs = lockLimits.waitMs, signal, waiting, onLost } = options;
  const folder = `${file}.lock`;
  const claim = new Claim(folder, lockLimits.staleMs);
  const deadline = performance.now() + waitMs;
  let endWait: (() => void) | undefined;
  try {
    for (let attempt = 0; ; attempt++) {
      await mkdir(join(claim.ticket, claim.name), { recursive: true, mode: 0o700 });
      if (attempt > 0) await utimes(claim.ticket, new Date(), new Date()).catch(() => {});
      const { ahead, holder } = await surveyQueue(folder, claim);
      const taken = ahead === undefined ? await tryLock(claim, onLost) : undefined;
      if (taken) return taken;

      const pid = pidOf(holder ?? ahead ?? claim.holder ?? '') || undefined;
      if (performance.now() > deadline) throw stillLocked(file, pid, waitMs);
      signal?.throwIfAborted();
      endWait ??= waiting?.(pid);
      await sleep(Math.min(1 + attempt, lockLimits.longestPollMs));
    }
  } catch (thrown) {
    await claim.withdraw();
    throw thrown;
  } finally {
    endWait?.();
  }
}

/** The claim of whoever holds the lock of `file`, dead or alive. That of another user cannot be seen. */
export async function claimsOn(file: string): Promise<string[]> {
  const { lockPath } = new Claim(`${file}.lock`, lockLimits.staleMs);
  const names = await readdir(lockPath).catch((thrown: unknown) => {
    if (hasCode(thrown, 'ENOENT', 'ENOTDIR', 'EACCES')) return [];
    throw thrown;
  });
  return names.filter(isOwnerName).map((name) => join(lockPath, name));
}

async function tryLock(claim: Claim, onLost: (() => void) | undefined): Promise<FileLock | undefined> {
  let isLost = false;
  let releasing: Promise<void> | undefined;
  try {
    // The library keeps its locks by this first name, and two in one process must not share an entry.
    const releaseLock = await lock(claim.path, {
      lockfilePath: claim.lockPath,
      realpath: false,
      fs: claim.fs,
      stale: lockLimits.staleMs,
      update: lockLimits.heartbeatMs,
      onCompromised() {
        isLost = true;
        if (!releasing) onLost?.();
      },
    });
    return {
      claim: claim.path,
      isHeld: () => !isLost && !releasing && existsSync(claim.path),
      release: () => (releasing ??= claim.withdraw(releaseLock)),
    };
  } catch (thrown) {
    // Without its ticket, a contender was given up for dead itself, and queues again.
    if (!hasCode(thrown, 'ELOCKED', 'ENOENT')) throw thrown;
    if (claim.holder === claim.name) claim.holder = undefined;
    return undefined;
  }
}

/** Removes abandoned tickets. If an older one waits, names it, and the holder. */
async function surveyQueue(folder: string, claim: Claim): Promise<{ ahead?: string; holder?: string }> {
  const older = (await readdir(folder)).filter((name) => isOwnerName(name) && name < claim.name);
  for (const ahead of older) {
    const stats = await stat(join(folder, ahead)).catch(() => undefined);
    if (!stats) continue;
    if (isAbandoned(ahead, stats, lockLimits.staleMs)) await removeTree(join(folder, ahead));
    else return { ahead, holder: (await readdir(claim.lockPath).catch(() => [])).find(isOwnerName) };
  }
  return {};
}

function stillLocked(file: string, pid: number | undefined, waitMs: number): StorageError {
  const by = pid === undefined ? '' : ` by process ${pid}`;
  return new StorageError('locked', `${file} was still locked${by} after ${waitMs} ms`);
}
