import type { FullClock } from '../../base/clock.js';
import { PillionError } from '../../base/errors.js';
import { plainText } from '../../base/plain-text.js';
import type { EventSink } from '../../ports/events.js';

export interface Change {
  readonly extension: string;
  readonly file: string;
  /** As when a process writes while it starts. */
  readonly isDuringReload: boolean;
}

/** Code, manifests, and the folder itself. */
const SOURCE = /\.(?:[cm]?[jt]sx?|py|rb|go|rs|sh|md)$|^[^/]*(?:pillion|plugin|extension)\.(?:json|toml)$|^$/;
const isEdit = ({ file, isDuringReload }: Change) => !isDuringReload && SOURCE.test(file);
const limitsOf = (change: Change) =>
  isEdit(change) ? { restarts: 300, pauseMs: 2_000 } : { restarts: 12, pauseMs: 10_000 };
/** Edits are counted apart, so that one which ends a loop does not wait with it. */
export const seriesOf = (change: Change) => `${isEdit(change)} ${change.extension}`;

const FIRST_DELAY_MS = 2_000;
const LONGEST_DELAY_MS = 3_600_000;

/**
 * Slows down an extension that may be reloading itself: after too many restarts with no pause, each waits twice as long
 * as the last. No system says who wrote a file, so no change is ever ignored.
 */
export class LoopDetector {
  readonly #series = new Map<string, { restarts: number; reloadedAt: number; activeAt: number }>();

  constructor(
    private readonly clock: FullClock,
    private readonly events: EventSink,
  ) {}

  /** How long this change waits for its reload. */
  delayOf(change: Change): number {
    const series = this.#series.get(seriesOf(change));
    if (!series) return 0;
    const { restarts, pauseMs } = limitsOf(change);
    const now = this.clock.now();
    if (now - series.activeAt > pauseMs) series.restarts = 0;
    series.activeAt = now;
    if (series.restarts < restarts) return 0;
    const delay = Math.min(FIRST_DELAY_MS * 2 ** (series.restarts - restarts), LONGEST_DELAY_MS);
    return Math.max(0, series.reloadedAt + delay - now);
  }

  /** Call it as the reload for a change begins. `restarted` gives the extensions that it started, or tried to. */
  async record(change: Change, restarted: Promise<readonly string[]>): Promise<void> {
    const { extension, file } = change;
    // Someone has edited it, perhaps to end the loop.
    if (isEdit(change)) this.#series.delete(seriesOf({ ...change, isDuringReload: true }));
    const now = this.clock.now();
    const series = Object.assign(this.#series.get(seriesOf(change)) ?? { restarts: 0 }, {
      reloadedAt: now,
      activeAt: now,
    });
    this.#series.set(seriesOf(change), series);
    if (!(await restarted).includes(extension)) return;
    series.activeAt = this.clock.now();
    if (++series.restarts !== limitsOf(change).restarts) return;
    this.events.warn(
      new PillionError('WATCH_FAILED', {
        extension,
        message: `"${extension}" seems to trigger its own reload: files such as ${plainText(file)} restarted it ${series.restarts} times in a row. Each further restart waits twice as long as the last.`,
        hint: 'Write such files elsewhere, or leave them out with `files` in the manifest. reload() ends the wait.',
      }),
    );
  }

  reset(): void {
    this.#series.clear();
  }
}
