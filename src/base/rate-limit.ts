import type { FullClock } from './clock.js';

const WINDOW_MS = 1000;

/** Allows so much in each second, which begins at its first use. */
export class RateLimit {
  #endsAt = Number.NEGATIVE_INFINITY;
  #spent = 0;
  #wasExceeded = false;

  /** @param onExceeded Called once for each second in which that was too little. */
  constructor(
    private readonly perSecond: number,
    protected readonly clock: FullClock,
    private readonly onExceeded?: () => void,
  ) {}

  take(cost = 1): boolean {
    if (this.msLeft === 0) this.renew();
    if (this.#spent + cost <= this.perSecond) {
      this.#spent += cost;
      return true;
    }
    if (!this.#wasExceeded) {
      this.#wasExceeded = true;
      this.onExceeded?.();
    }
    return false;
  }

  /** Of the present second. */
  protected get msLeft(): number {
    return Math.max(0, this.#endsAt - this.clock.now());
  }

  protected renew(): void {
    [this.#endsAt, this.#spent, this.#wasExceeded] = [this.clock.now() + WINDOW_MS, 0, false];
  }
}
