import { timeoutClock, within, type FullClock } from '../../base/clock.js';
import { abortError } from '../../base/errors.js';
import { onAbort } from '../../base/signals.js';
import { Semaphore } from '../../base/semaphore.js';
import type { Caller } from '../../ports/feature.js';
import { busy, queueFull, stopped } from './errors.js';
import type { Lease } from './lease.js';
import { workspaceLimits } from './limits.js';

/** What a change wants. */
export interface ChangeNeeds {
  /** What it keeps in memory while it waits. */
  readonly bytes?: number;
  /** Run if another process has the lease. A throw ends the wait: what is bound to fail need not wait for that. */
  readonly check?: () => Promise<unknown>;
}

export interface ChangeQueueOptions {
  readonly root: string;
  readonly clock: FullClock;
  readonly waitMs: number;
  readonly shutdownMs: number;
}

/** Orders a host's changes: first the lease, then a turn. Both waits together are bounded, and can be cancelled. */
export class ChangeQueue {
  readonly #queue = new Semaphore();
  readonly #underWay = new Map<AbortController, Promise<unknown>>();
  /** What each extension has waiting. The host's own is under `undefined`. */
  readonly #shares = new Map<string | undefined, { changes: number; bytes: number }>();
  #isClosed = false;

  constructor(
    private readonly lease: Lease,
    private readonly options: ChangeQueueOptions,
  ) {}

  /** Runs `work` as the only writer. */
  write<T>(caller: Caller, { bytes = 0, check }: ChangeNeeds, work: () => Promise<T>): Promise<T> {
    return this.#admit(caller, bytes, work, (turn, wait, blocked) => {
      const elsewhere = () => {
        blocked();
        check?.().catch((error: unknown) => wait.abort(error));
      };
      return this.lease.hold({ signal: wait.signal, blocked: elsewhere }, turn);
    });
  }

  /** Runs `work` between two changes of this host, and takes no lease. */
  between<T>(caller: Caller, work: () => Promise<T>): Promise<T> {
    return this.#admit(caller, 0, work, (turn) => turn());
  }

  /** Refuses what still waits, gives what runs `shutdownMs` to end, and releases the lease. */
  async close(): Promise<void> {
    const { clock, shutdownMs } = this.options;
    this.#isClosed = true;
    for (const wait of this.#underWay.keys()) wait.abort(stopped());
    if (this.#underWay.size > 0) await within(shutdownMs, Promise.allSettled(this.#underWay.values()), clock);
    await this.lease.close();
  }

  async #admit<T>(
    { extension, signals, waiting }: Caller,
    bytes: number,
    work: () => Promise<T>,
    around: (turn: () => Promise<T>, wait: AbortController, blocked: () => void) => Promise<T>,
  ): Promise<T> {
    const { root, waitMs } = this.options;
    const clock = timeoutClock(this.options.clock);
    const { queuedChanges, queuedBytes } = workspaceLimits;
    if (this.#isClosed) throw stopped();
    const share = this.#shares.get(extension) ?? { changes: 0, bytes: 0 };
    if (share.changes >= queuedChanges || share.bytes + bytes > queuedBytes) throw queueFull();
    for (const signal of signals) if (signal.aborted) throw abortError(signal);

    const wait = new AbortController();
    const listenings = signals.map((signal) => onAbort(signal, () => wait.abort(abortError(signal))));
    let timer: unknown;
    let resume: (() => void) | undefined;
    const blocked = () => {
      timer ??= clock.setTimeout(() => wait.abort(busy(root, this.lease.holderPid, waitMs)), waitMs);
      resume ??= waiting?.();
    };
    const endWait = () => {
      if (timer !== undefined) clock.clearTimeout(timer);
      resume?.();
      timer = resume = undefined;
      for (const unlisten of listenings) unlisten();
    };

    const turn = () =>
      this.#queue.runNow(() => (endWait(), work()), { signal: wait.signal, onWait: blocked });
    const running = around(turn, wait, blocked);
    this.#underWay.set(wait, running);
    this.#shares.set(extension, share);
    share.changes++;
    share.bytes += bytes;
    try {
      return await running;
    } finally {
      endWait();
      this.#underWay.delete(wait);
      share.bytes -= bytes;
      if (--share.changes === 0) this.#shares.delete(extension);
    }
  }
}
