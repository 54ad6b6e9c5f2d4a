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
    const waiting = new Set(this.#ended ? [] : this.request.causes);
    // A set's iterator also visits what is added, so this reaches the outermost call.
    for (const { call } of waiting) for (const outer of call.outer) waiting.add(outer);
    const resume = () => {
      if (this.#cleanups.delete(resume)) for (const work of waiting) work.resume();
    };
    for (const work of waiting) work.pause();
    this.#cleanups.add(resume);
    return resume;
  }

  end(): void {
    this.#ended = true;
    for (const cleanup of this.#cleanups) cleanup();
    this.#cleanups.clear();
  }
}
