import { wireLimits } from '../../base/limits.js';
import { transportCodes, WireError } from '../../protocol/rpc/wire-errors.js';

/** How long a call that waits, for the lease or a cutover or a runner, holds up the next. */
const PATIENCE_MS = 250;

/**
 * Serves one process's calls one after another, as the format's own host does: an extension may send a hundred at
 * once, and count on their order. Unlike there, a call that waits steps aside, so none can wait for itself.
 */
export class CallOrder {
  #last = Promise.resolve();
  #stepAside: (() => void) | undefined;
  #running = 0;
  readonly #open = new Set<Promise<unknown>>();

  /** @param ready Awaited before each call begins. */
  constructor(private readonly ready: () => Promise<void>) {}

  /** Resolves when every call so far has ended or stepped aside. */
  get clear(): Promise<void> {
    return this.#last;
  }

  /** Runs `work`, and gives those calls that came meanwhile and have not ended. */
  async leftOpenBy(work: () => Promise<unknown>): Promise<Promise<unknown>[]> {
    const earlier = new Set(this.#open);
    await work();
    return [...this.#open].filter((call) => !earlier.has(call));
  }

  take<T>(serve: () => Promise<T>): Promise<T> {
    const served = this.#inTurn(serve).finally(() => this.#open.delete(served));
    this.#open.add(served);
    return served;
  }

  async #inTurn<T>(serve: () => Promise<T>): Promise<T> {
    const before = this.#last;
    let next!: () => void;
    this.#last = new Promise((resolve) => (next = resolve));
    try {
      await before;
      await this.ready();
      return await this.#run(serve, next);
    } finally {
      next();
    }
  }

  /** The call in front may be waiting for this very process, whose answer may need a call of its own. */
  stepAside(): void {
    this.#stepAside?.();
  }

  async #run<T>(serve: () => Promise<T>, next: () => void): Promise<T> {
    const most = wireLimits.concurrentRequests;
    if (this.#running >= most)
      throw new WireError(transportCodes.tooManyRequests, `${most} calls are waiting for their hooks`);
    this.#running++;
    this.#stepAside = next;
    // On the system's clock: a test's clock may never move.
    const timer = setTimeout(() => this.#running < most && next(), PATIENCE_MS);
    try {
      return await serve();
    } finally {
      clearTimeout(timer);
      this.#running--;
    }
  }
}
