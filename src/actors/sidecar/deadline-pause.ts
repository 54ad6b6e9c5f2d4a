import { pauseNested, type Work } from '../../ports/work.js';

/**
 * Stops the deadlines of all of a sidecar's work, also of what begins meanwhile. It is for waits that
 * the host causes, and behind which the sidecar queues other calls: the host cannot see which.
 */
export class DeadlinePause {
  readonly #reasons = new Set<object>();
  readonly #resumes = new Map<Work, () => void>();

  constructor(private readonly works: ReadonlySet<Work>) {}

  /** Lasts until what it returns is called. */
  begin(): () => void {
    const reason = {};
    if (this.#reasons.add(reason).size === 1) for (const work of this.works) this.add(work);
    return () => {
      this.#reasons.delete(reason);
      if (this.#reasons.size === 0) for (const work of this.#resumes.keys()) this.remove(work);
    };
  }

  add(work: Work): void {
    if (this.#reasons.size > 0) this.#resumes.set(work, pauseNested([work]));
  }

  remove(work: Work): void {
    if (this.#resumes.size === 0) return;
    this.#resumes.get(work)?.();
    this.#resumes.delete(work);
  }
}
