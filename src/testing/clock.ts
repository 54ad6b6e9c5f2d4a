import type { Clock } from '../base/clock.js';
import { PillionError } from '../base/errors.js';
import { settle } from './settle.js';

interface Timer {
  readonly at: number;
  readonly callback: () => void;
}

const MOST_TIMERS_PER_ADVANCE = 100_000;

/** A host's `clock` on which time passes only when the test says so. */
export class SimulatedClock implements Clock {
  #now = 0;
  readonly #timers = new Set<Timer>();

  now(): number {
    return this.#now;
  }

  setTimeout(callback: () => void, ms: number): unknown {
    const timer = { at: this.#now + Math.max(0, ms), callback };
    this.#timers.add(timer);
    return timer;
  }

  clearTimeout(timer: unknown): void {
    this.#timers.delete(timer as Timer);
  }

  /** How many timers are set. */
  get pending(): number {
    return this.#timers.size;
  }

  /** Lets `ms` pass. What each timer sets off is over before the next fires, so `advance(0)` just lets things settle. */
  async advance(ms: number): Promise<void> {
    if (!Number.isFinite(ms) || ms < 0) {
      throw new PillionError('INVALID_OPTIONS', {
        message: `advance: expected a number of milliseconds, 0 or more, and got ${String(ms)}.`,
        hint: 'To go to the next timer, whenever it is due, call next().',
      });
    }
    const until = this.#now + ms;
    await settle();
    for (let fired = 0; (this.#earliest()?.at ?? Number.POSITIVE_INFINITY) <= until; fired++) {
      if (fired === MOST_TIMERS_PER_ADVANCE) throw endless(ms);
      await this.next();
    }
    this.#now = Math.max(this.#now, until);
  }

  /** Jumps to the next timer, fires it at once and lets things settle. Resolves to false if none is set. */
  async next(): Promise<boolean> {
    const timer = this.#earliest();
    if (!timer) return false;
    this.#timers.delete(timer);
    this.#now = timer.at;
    timer.callback();
    await settle();
    return true;
  }

  /** Of those due at the same moment, the one that was set first. */
  #earliest(): Timer | undefined {
    let earliest: Timer | undefined;
    for (const timer of this.#timers) if (!earliest || timer.at < earliest.at) earliest = timer;
    return earliest;
  }
}

function endless(ms: number): PillionError {
  return new PillionError('LIMIT_EXCEEDED', {
    message: `advance(${ms}) has fired ${MOST_TIMERS_PER_ADVANCE} timers, and more are due.`,
    hint: 'Look for a timer that sets itself again. To skip a long time, switch probes off with health: { intervalMs: 0 }.',
  });
}
