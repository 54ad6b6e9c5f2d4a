import type { FullClock } from '../../base/clock.js';

interface Timer {
  readonly callback: () => void;
  readonly dueAt: number;
  handle?: unknown;
}

/** A clock that can stand still. Every timeout, probe and wait of a host goes by its clock, so none runs out meanwhile. */
export class PausableClock implements FullClock {
  readonly #timers = new Set<Timer>();
  readonly #reasons = new Set<object>();
  #pausedAt: number | undefined;
  #pausedMs = 0;

  constructor(private readonly real: FullClock) {}

  now(): number {
    return (this.#pausedAt ?? this.real.now()) - this.#pausedMs;
  }

  setTimeout(callback: () => void, ms: number): unknown {
    const timer = { callback, dueAt: this.now() + ms };
    this.#timers.add(timer);
    if (this.#pausedAt === undefined) this.#arm(timer, ms);
    return timer;
  }

  clearTimeout(timer: unknown): void {
    if (this.#timers.delete(timer as Timer)) this.real.clearTimeout((timer as Timer).handle);
  }

  /** Stands still until each reason has been withdrawn. */
  pause(reason: object): void {
    this.#reasons.add(reason);
    if (this.#pausedAt !== undefined) return;
    this.#pausedAt = this.real.now();
    for (const { handle } of this.#timers) this.real.clearTimeout(handle);
  }

  resume(reason: object): void {
    this.#reasons.delete(reason);
    if (this.#reasons.size > 0 || this.#pausedAt === undefined) return;
    this.#pausedMs += this.real.now() - this.#pausedAt;
    this.#pausedAt = undefined;
    for (const timer of this.#timers) this.#arm(timer, Math.max(0, timer.dueAt - this.now()));
  }

  #arm(timer: Timer, ms: number): void {
    timer.handle = this.real.setTimeout(() => {
      this.#timers.delete(timer);
      timer.callback();
    }, ms);
  }
}
