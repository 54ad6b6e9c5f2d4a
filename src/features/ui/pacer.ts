import { RateLimit } from '../../base/rate-limit.js';

/** A rate limit whose excess can wait for the next second: only the latest for each subject. */
export class Pacer<Subject> extends RateLimit {
  /** Of all that waits. */
  waitingCost = 0;

  readonly #waiting = new Map<Subject, { readonly cost: number; readonly run: () => unknown }>();
  #timer: unknown;

  postpone(subject: Subject, cost: number, run: () => unknown): void {
    this.waitingCost += cost - (this.#waiting.get(subject)?.cost ?? 0);
    this.#waiting.set(subject, { cost, run });
    this.#timer ??= this.#wakeLater();
  }

  cancel(subject: Subject): void {
    this.waitingCost -= this.#waiting.get(subject)?.cost ?? 0;
    this.#waiting.delete(subject);
    if (this.#waiting.size > 0 || this.#timer === undefined) return;
    this.clock.clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #wakeLater(): unknown {
    return this.clock.setTimeout(() => this.#catchUp(), this.msLeft);
  }

  #catchUp(): void {
    // The timer says that the window is over, even where a host's clock has no `now` to match.
    this.renew();
    this.#timer = undefined;
    for (const [subject, { cost, run }] of this.#waiting) {
      if (!this.take(cost)) break;
      this.cancel(subject);
      run();
    }
    if (this.#waiting.size > 0) this.#timer = this.#wakeLater();
  }
}
