import type { FullClock } from '../../base/clock.js';

const WINDOW_MS = 1000;

/** An allowance for each second. What is over it can wait for the next: only the latest for each subject. */
export class Pacer<Subject> {
  /** Of all that waits. */
  waitingCost = 0;

  readonly #waiting = new Map<Subject, { readonly cost: number; readonly run: () => unknown }>();
  #since = Number.NEGATIVE_INFINITY;
  #spent = 0;
  #timer: unknown;

  constructor(
    private readonly perSecond: number,
    private readonly clock: FullClock,
  ) {}

  take(cost: number): boolean {
    const now = this.clock.now();
    if (now - this.#since >= WINDOW_MS) [this.#since, this.#spent] = [now, 0];
    if (this.#spent + cost > this.perSecond) return false;
    this.#spent += cost;
    return true;
  }

  postpone(subject: Subject, cost: number, run: () => unknown): void {
    this.waitingCost += cost - (this.#waiting.get(subject)?.cost ?? 0);
    this.#waiting.set(subject, { cost, run });
    this.#timer ??= this.#wakeIn(this.#since + WINDOW_MS - this.clock.now());
  }

  cancel(subject: Subject): void {
    this.waitingCost -= this.#waiting.get(subject)?.cost ?? 0;
    this.#waiting.delete(subject);
    if (this.#waiting.size > 0 || this.#timer === undefined) return;
    this.clock.clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #wakeIn(ms: number): unknown {
    return this.clock.setTimeout(() => this.#catchUp(), Math.max(0, ms));
  }

  #catchUp(): void {
    // The timer says that the window is over, even where a host's clock has no `now` to match.
    [this.#timer, this.#since, this.#spent] = [undefined, this.clock.now(), 0];
    for (const [subject, { cost, run }] of this.#waiting) {
      if (!this.take(cost)) break;
      this.cancel(subject);
      run();
    }
    if (this.#waiting.size > 0) this.#timer = this.#wakeIn(WINDOW_MS);
  }
}
