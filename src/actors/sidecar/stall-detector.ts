import { Subject } from 'rxjs';
import { PillionError } from '../../base/errors.js';
import type { Work } from '../../ports/work.js';

const TIMEOUTS_UNTIL_STALLED = 3;

/**
 * Tells a sidecar that hangs from one that is busy. A busy one makes progress on something, or is silent because of
 * work that is still within its deadline. Its moments are counts of what has happened, so that no two are equal.
 */
export class StallDetector {
  readonly stalled$ = new Subject<PillionError>();
  readonly progress$ = new Subject<void>();
  /** Speaks when its last work has ended. */
  readonly idle$ = new Subject<void>();

  /** The moment at which each began, oldest first. */
  readonly #inFlight = new Map<Work, number>();
  #moment = 0;
  #progressAt = 0;
  #countedAt = 0;
  /** When the first of the calls began that have timed out since the last progress. */
  #silentSince: number | undefined;
  /** Only progress clears it. After a restart, one more timeout is enough. */
  #timeouts = 0;

  get isBusy(): boolean {
    return this.#inFlight.size > 0;
  }

  now(): number {
    return ++this.#moment;
  }

  add(work: Work): void {
    this.#inFlight.set(work, this.now());
  }

  remove(work: Work): void {
    if (this.#inFlight.delete(work) && !this.isBusy) this.idle$.next();
  }

  /** It has answered something other than a probe, however late, or sent a chunk. */
  noteProgress(): void {
    this.#progressAt = this.now();
    this.#silentSince = undefined;
    this.#timeouts = 0;
    this.progress$.next();
  }

  hasProgressedSince(moment: number): boolean {
    return this.#progressAt > moment;
  }

  /** Such work may be what blocks the process. Later work is no excuse, or steady calls would cover a hang for good. */
  hasWorkFromBefore(moment: number): boolean {
    const [oldest = moment] = this.#inFlight.values();
    return oldest < moment;
  }

  /** @param began A moment from before its work was added. */
  noteTimeout(what: string, began: number, { extension, hint }: PillionError): void {
    // Calls that were in flight together show one silence, and count once.
    if (this.hasProgressedSince(began) || began < this.#countedAt) return;
    if (this.hasWorkFromBefore((this.#silentSince ??= began))) return;
    this.#countedAt = this.now();
    if (++this.#timeouts < TIMEOUTS_UNTIL_STALLED) return;
    const message = `"${extension}" timed out ${this.#timeouts} times in a row, last on ${what}, and answered nothing else.`;
    this.stalled$.next(new PillionError('EXTENSION_UNHEALTHY', { extension, message, hint }));
  }
}
