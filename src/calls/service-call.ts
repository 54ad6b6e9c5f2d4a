import type { DeadlinePause } from '../actors/sidecar/deadline-pause.js';
import type { ServiceRequest } from '../ports/connector.js';
import { both, pauseNested } from '../ports/work.js';

/** Ties one service call to the work that caused it: it can pause that work's deadline, and hears when it is given up. */
export class ServiceCall {
  #controller: AbortController | undefined;
  readonly #cleanups = new Set<() => void>();
  /** A handler may keep its context. What it does with it later must leave nothing behind. */
  #ended = false;

  constructor(
    private readonly request: ServiceRequest,
    private readonly deadlinePause: DeadlinePause,
  ) {}

  get signal(): AbortSignal {
    if (this.#controller) return this.#controller.signal;
    const controller = (this.#controller = new AbortController());
    const { signal: connection, causes } = this.request;
    // A plain peer cannot name the cause, so all that it had pending must have ended, and some of it badly.
    const check = () => {
      const failure = causes.find((work) => work.failure)?.failure;
      if (connection.aborted) controller.abort(connection.reason);
      else if (failure && causes.every(({ isFinished }) => isFinished)) controller.abort(failure);
    };
    if (!this.#ended) {
      connection.addEventListener('abort', check);
      for (const work of causes) (work.onFinish ??= new Set()).add(check);
      this.#cleanups.add(() => {
        connection.removeEventListener('abort', check);
        for (const work of causes) work.onFinish?.delete(check);
      });
    }
    check();
    return controller.signal;
  }

  pauseDeadline(): () => void {
    const { causes, isGuess } = this.request;
    if (this.#ended || causes.length === 0) return () => {};
    // A plain peer may well serve one call at a time, so those that come meanwhile wait for the same person.
    const resume = isGuess ? both(pauseNested(causes), this.deadlinePause.begin()) : pauseNested(causes);
    this.#cleanups.add(resume);
    return () => {
      this.#cleanups.delete(resume);
      resume();
    };
  }

  end(): void {
    this.#ended = true;
    for (const cleanup of this.#cleanups) cleanup();
    this.#cleanups.clear();
  }
}
