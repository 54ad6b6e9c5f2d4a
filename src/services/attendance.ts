import type { ServiceRequest } from '../protocol/dialect.js';

/** Ties one service call to the work that caused it: it can pause that work's deadline, and hears when it is given up. */
export class Attendance {
  #controller: AbortController | undefined;
  readonly #cleanups = new Set<() => void>();
  /** A handler may keep its context. What it does with it later must leave nothing behind. */
  #ended = false;

  constructor(private readonly request: ServiceRequest) {}

  get signal(): AbortSignal {
    if (this.#controller) return this.#controller.signal;
    const controller = (this.#controller = new AbortController());
    const connection = this.request.signal;
    const causes = this.request.causes.map((work) => work.signal);
    const check = () => {
      if (connection.aborted) controller.abort(connection.reason);
      else if (causes.length > 0 && causes.every(({ aborted }) => aborted))
        controller.abort(causes[0]?.reason);
    };
    for (const signal of this.#ended ? [] : [connection, ...causes]) {
      signal.addEventListener('abort', check);
      this.#cleanups.add(() => signal.removeEventListener('abort', check));
    }
    check();
    return controller.signal;
  }

  pauseDeadline(): () => void {
    const causes = this.#ended ? [] : this.request.causes;
    const resume = () => {
      if (this.#cleanups.delete(resume)) for (const work of causes) work.resume();
    };
    for (const work of causes) work.pause();
    this.#cleanups.add(resume);
    return resume;
  }

  end(): void {
    this.#ended = true;
    for (const cleanup of this.#cleanups) cleanup();
    this.#cleanups.clear();
  }
}
