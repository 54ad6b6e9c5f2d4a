import { abortError } from '../../protocol/errors.js';

/** Lets one piece of work run at a time, in the order of arrival. */
export class Turns {
  readonly #waiting = new Set<() => void>();
  #isBusy = false;

  run<T>(work: () => Promise<T>): Promise<T> {
    return this.take(new AbortController().signal, () => {}, work);
  }

  /** `signal` ends only the wait. `blocked` is called if there is one. */
  async take<T>(signal: AbortSignal, blocked: () => void, work: () => Promise<T>): Promise<T> {
    if (signal.aborted) throw abortError(signal);
    if (this.#isBusy) await this.#wait(signal, blocked);
    this.#isBusy = true;
    try {
      return await work();
    } finally {
      const [next] = this.#waiting;
      if (next) next();
      else this.#isBusy = false;
    }
  }

  #wait(signal: AbortSignal, blocked: () => void): Promise<void> {
    return new Promise((resolve, reject) => {
      const admit = () => {
        this.#waiting.delete(admit);
        signal.removeEventListener('abort', abort);
        resolve();
      };
      const abort = () => {
        this.#waiting.delete(admit);
        reject(abortError(signal));
      };
      this.#waiting.add(admit);
      signal.addEventListener('abort', abort, { once: true });
      blocked();
    });
  }
}
