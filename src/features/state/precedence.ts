import { filter, firstValueFrom, race, Subject, timer } from 'rxjs';
import type { Writer } from './write-queue.js';

// On the system's clock: the waits are for a pipe.
const NEXT_WRITE_MS = 200;
const LONGEST_WAIT_MS = 2_000;

/**
 * Lets the writes of a replaced schema version go before its successor's. So the calls that were in flight at a
 * migration end on state that nobody else has changed, and an update that must start over is not overtaken again.
 */
export class Precedence {
  readonly #writes = new Set<{ readonly version: number }>();
  readonly #ended$ = new Subject<void>();
  /** By version: ends the wait for its next write. */
  readonly #expected = new Map<number, () => void>();
  #newestWritten = 0;

  /** What it returns ends the write. For a replaced version, say whether the write has gone through. */
  begin(version: number): (replaced?: { readonly swapped: boolean }) => void {
    const write = { version };
    this.#writes.add(write);
    this.#expected.get(version)?.();
    const end = () => {
      this.#writes.delete(write);
      this.#ended$.next();
    };
    return (replaced) => {
      this.#newestWritten = Math.max(this.#newestWritten, version);
      if (!replaced || (replaced.swapped && this.#newestWritten > version)) return end();
      this.#expected.get(version)?.();
      const giveUp = () => {
        clearTimeout(timeout);
        this.#expected.delete(version);
        end();
      };
      const timeout = setTimeout(giveUp, NEXT_WRITE_MS).unref();
      this.#expected.set(version, giveUp);
    };
  }

  /** Resolves when the serving version may write. Nothing, if it may now. */
  turnOf(version: number, { waiting }: Writer): Promise<unknown> | undefined {
    const isClear = () => [...this.#writes].every((write) => write.version === version);
    if (isClear()) return undefined;
    const endWait = waiting?.();
    return firstValueFrom(race(this.#ended$.pipe(filter(isClear)), timer(LONGEST_WAIT_MS))).finally(endWait);
  }
}
