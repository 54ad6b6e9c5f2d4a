import { Subject } from 'rxjs';
import { PillionError } from '../../base/errors.js';
import type { RequestOptions } from './sidecar.js';

const TIMEOUTS_UNTIL_STALLED = 3;

/** Tells when a sidecar keeps timing out on the same request. */
export class StallDetector {
  readonly stalled$ = new Subject<PillionError>();
  /** Only an answer clears a count. After a restart, one more timeout is enough. */
  readonly #timeoutsInARow = new Map<string, number>();

  noteAnswer({ what }: RequestOptions): void {
    this.#timeoutsInARow.delete(what);
  }

  noteFailure(extension: string, { what, isCallersDeadline }: RequestOptions, error: unknown): void {
    if (!(error instanceof PillionError) || error.code !== 'CALL_TIMEOUT' || isCallersDeadline) return;
    const count = (this.#timeoutsInARow.get(what) ?? 0) + 1;
    this.#timeoutsInARow.set(what, count);
    if (count < TIMEOUTS_UNTIL_STALLED) return;
    const message = `"${extension}" timed out on ${what} ${count} times in a row.`;
    this.stalled$.next(new PillionError('EXTENSION_UNHEALTHY', { extension, message, hint: error.hint }));
  }
}
