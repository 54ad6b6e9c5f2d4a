import { abortError } from './errors.js';
import { onAbort } from './signals.js';

interface Waiting {
  /** Ends only the wait. */
  readonly signal?: AbortSignal;
  /** Called if there is a wait. */
  readonly onWait?: () => void;
}

/** Lets only so many pieces of work run at a time, in the order of arrival. */
export class Semaphore {
  readonly #waiting = new Set<() => void>();
  #free: number;

  constructor(atOnce = 1) {
    this.#free = atOnce;
  }

  /** The work never begins before this has returned. */
  run<T>(work: () => Promise<T>): Promise<T> {
    return this.runNow(() => Promise.resolve().then(work));
  }

  /** If a place is free, the work begins before this returns. */
  async runNow<T>(work: () => Promise<T>, waiting: Waiting = {}): Promise<T> {
    if (waiting.signal?.aborted) throw abortError(waiting.signal);
    if (this.#free > 0) this.#free--;
    else await this.#wait(waiting);
    try {
      return await work();
    } finally {
      const [next] = this.#waiting;
      if (next) next();
      else this.#free++;
    }
  }

  #wait({ signal, onWait }: Waiting): Promise<void> {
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
      onWait?.();
    });
  }
}
