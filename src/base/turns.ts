import { abortError } from './errors.js';
import { onAbort } from './signals.js';

/** Lets only so many pieces of work run at a time, in the order of arrival. */
export class Turns {
  readonly #waiting = new Set<() => void>();
  #free: number;

  constructor(atOnce = 1) {
    this.#free = atOnce;
  }

  /** The work never begins before this has returned. */
  run<T>(work: () => Promise<T>): Promise<T> {
    return this.take(
      undefined,
      () => {},
      () => Promise.resolve().then(work),
    );
  }

  /** `signal` ends only the wait. `blocked` is called if there is one. */
  async take<T>(signal: AbortSignal | undefined, blocked: () => void, work: () => Promise<T>): Promise<T> {
    if (signal?.aborted) throw abortError(signal);
    if (this.#free > 0) this.#free--;
    else await this.#wait(signal, blocked);
    try {
      return await work();
    } finally {
      const [next] = this.#waiting;
      if (next) next();
      else this.#free++;
    }
  }

  #wait(signal: AbortSignal | undefined, blocked: () => void): Promise<void> {
    return new Promise((resolve, reject) => {
      const admit = () => {
        this.#waiting.delete(admit);
        unlisten?.();
        resolve();
      };
      const unlisten =
        signal &&
        onAbort(signal, () => {
          this.#waiting.delete(admit);
          reject(abortError(signal));
        });
      this.#waiting.add(admit);
      blocked();
    });
  }
}
