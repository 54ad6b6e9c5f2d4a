// proper-lockfile's lock is an empty folder: it cannot tell a dead holder from a live one, and whoever removes a stale
// lock, or releases a lost one, may remove its successor. Through the library's `fs` option, ours holds a folder with
// its owner's name, and only that name is ever removed.
import { existsSync, type Stats, utimes } from 'node:fs';
import { readdir, rename, rmdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { callbackify } from 'node:util';
import { isOwnerName, newOwnerName, ownerIsGone } from './owner.js';
import { removeTree } from './paths.js';
import { hasCode } from './storage-error.js';

/** A time in the future counts too: the clock may have been set back. */
export const isAbandoned = (owner: string, { mtimeMs }: Stats, staleMs: number) =>
  Math.abs(mtimeMs - Date.now()) > staleMs || ownerIsGone(owner);

/** One contender's claim. It waits as `<folder>/<name>/<name>`, and holds as `<folder>/held/<name>`. */
export class Claim {
  readonly name = newOwnerName();
  readonly ticket: string;
  readonly lockPath: string;
  /** Where it is while it holds the lock. */
  readonly path: string;
  /** Who was last seen to hold the lock. */
  holder: string | undefined;
  #isWithdrawn = false;

  constructor(
    folder: string,
    private readonly staleMs: number,
  ) {
    this.ticket = join(folder, this.name);
    this.lockPath = join(folder, 'held');
    this.path = join(this.lockPath, this.name);
  }

  readonly fs = {
    mkdir: callbackify((_: string) => this.#take()),
    stat: callbackify((_: string) => this.#look()),
    rmdir: callbackify((_: string) => this.#evict()),
    utimes,
  };

  /** Ends the heartbeat's part. One that is under way must not touch the next holder's lock. */
  async withdraw(releaseLock?: () => Promise<void>): Promise<void> {
    this.#isWithdrawn = true;
    if (this.holder !== this.name) return removeTree(this.ticket).catch(() => {});
    // The library refuses to release a lock that it has given up.
    await (releaseLock?.().catch(() => this.#evict()) ?? this.#evict()).catch(() => {});
  }

  async #take(): Promise<void> {
    try {
      await rename(this.ticket, this.lockPath);
      this.holder = this.name;
    } catch (thrown) {
      const isTaken = hasCode(thrown, 'ENOTEMPTY') || (hasCode(thrown, 'EPERM') && existsSync(this.lockPath));
      throw isTaken ? coded('EEXIST') : thrown;
    }
  }

  async #look(): Promise<Pick<Stats, 'mtime'>> {
    if (this.holder === this.name) {
      const stats = await stat(this.lockPath).catch(() => undefined);
      if (!stats || this.#isWithdrawn || !existsSync(this.path)) throw coded('ENOENT');
      return stats;
    }
    // The name first: a successor's fresh time may spare a stale holder, but a stale time never costs a successor.
    const entries = await readdir(this.lockPath);
    const holder = (this.holder = entries.find(isOwnerName) ?? entries[0]);
    const stats = await stat(this.lockPath);
    return holder === undefined || isAbandoned(holder, stats, this.staleMs) ? { mtime: new Date(0) } : stats;
  }

  async #evict(): Promise<void> {
    if (this.holder !== undefined) await removeTree(join(this.lockPath, this.holder));
    await rmdir(this.lockPath).catch((thrown: unknown) => {
      if (!hasCode(thrown, 'ENOENT', 'ENOTEMPTY', 'EEXIST')) throw thrown;
    });
  }
}

const coded = (code: string) => Object.assign(new Error(code), { code });
