import type { Clock } from '../base/clock.js';
import { isTransient } from '../base/transient.js';
import { failureOf, type Member } from '../generations/member.js';

const FIRST_WAIT_MS = 1_000;
const LONGEST_WAIT_MS = 30_000;

/** Asks again for what failed only since the machine was short of resources, and what nobody else would ask for. */
export class Retries {
  /** The watcher has seen a change that no reload has been able to read or start. */
  isChangeUnserved = false;
  #timer: unknown;
  #attempts = 0;
  #isClosed = false;

  /** @param retry Brings up one extension. Without an id, it repeats the watcher's reload. */
  constructor(
    private readonly clock: Clock,
    private readonly members: () => readonly Member[],
    private readonly retry: (id: string | undefined) => void,
  ) {}

  /** Call it when a reload has ended, and when a sidecar has. */
  review(): void {
    if (this.#isClosed || this.#timer !== undefined) return;
    if (this.#due().length === 0) return void (this.#attempts = 0);
    const ms = Math.min(FIRST_WAIT_MS * 2 ** this.#attempts, LONGEST_WAIT_MS);
    this.#timer = this.clock.setTimeout(() => {
      this.#timer = undefined;
      const due = this.#due();
      // In turns, so that one which keeps failing keeps no other down.
      if (due.length > 0) this.retry(due[this.#attempts++ % due.length]);
    }, ms);
  }

  close(): void {
    this.#isClosed = true;
    if (this.#timer !== undefined) this.clock.clearTimeout(this.#timer);
  }

  #due(): (string | undefined)[] {
    return this.isChangeUnserved
      ? [undefined]
      : this.members()
          .filter(hadBadLuck)
          .map(({ id }) => id);
  }
}

/** Its policy may have ended one that had started, whatever the error. */
function hadBadLuck(member: Member): boolean {
  const reason = member.sidecar?.stopReason;
  return reason !== 'not-restartable' && reason !== 'budget-spent' && isTransient(failureOf(member));
}
