import type { EventSink } from '../../ports/events.js';
import type { FullClock } from '../../base/clock.js';
import { PillionError } from '../../base/errors.js';
import { plainText } from '../../base/plain-text.js';

/** The changes in one folder that led to one reload. */
export interface Burst {
  readonly files: Set<string>;
  /** As when a process writes while it starts. Whoever waits for a reload before saving again never does. */
  readonly beganDuringReload: boolean;
}

type Kind = 'source' | 'data';

/** Code, manifests, and the folder itself. */
const SOURCE = /\.(?:[cm]?[jt]sx?|py|rb|go|rs|sh|md)$|^[^/]*(?:pillion|plugin|extension)\.(?:json|toml)$|^$/;
const kindOf = (file: string): Kind => (SOURCE.test(file) ? 'source' : 'data');

// No system says who wrote a file. So each reload in a row adds to a suspicion, the more the less it looks like an edit.
const CERTAIN = 300;
const SUSPICION = {
  data: { duringReload: CERTAIN / 5, between: CERTAIN / 12 },
  source: { duringReload: CERTAIN / 25, between: 1 },
};
/** A pause of this length ends a row. */
const PAUSE_MS: Record<Kind, number> = { source: 2_000, data: 10_000 };

interface Row {
  reloads: number;
  suspicion: number;
  lastAt: number;
}

/**
 * Finds the extension that keeps changing its own files, and so keeps reloading itself. It then ignores
 * that kind of file, not the name: a program may write a new one each time.
 */
export class LoopDetector {
  readonly #rows = new Map<string, Row>();

  constructor(
    private readonly clock: FullClock,
    private readonly events: EventSink,
  ) {}

  /** Whether this change should cause a reload. One after a pause always does: no restart can have caused it. */
  admits(extension: string, file: string): boolean {
    const kind = kindOf(file);
    const row = this.#rows.get(`${kind} ${extension}`);
    if (!row) return true;
    const now = this.clock.now();
    if (now - row.lastAt > PAUSE_MS[kind]) return this.#rows.delete(`${kind} ${extension}`);
    row.lastAt = now;
    return row.suspicion < CERTAIN;
  }

  /** Notes that these changes have restarted the extension. */
  record(extension: string, { files, beganDuringReload }: Burst): void {
    const kind = [...files].some((file) => kindOf(file) === 'source') ? 'source' : 'data';
    // Someone has edited it, perhaps to end the loop.
    if (kind === 'source') this.#rows.delete(`data ${extension}`);
    const row = this.#rows.get(`${kind} ${extension}`) ?? { reloads: 0, suspicion: 0, lastAt: 0 };
    this.#rows.set(`${kind} ${extension}`, row);
    row.lastAt = this.clock.now();
    if (row.suspicion >= CERTAIN) return;
    row.reloads++;
    row.suspicion += SUSPICION[kind][beganDuringReload ? 'duringReload' : 'between'];
    if (row.suspicion < CERTAIN) return;

    const names = plainText([...files].slice(0, 3).join(', '));
    this.events.warn(
      new PillionError('WATCH_FAILED', {
        extension,
        message: `"${extension}" seems to trigger its own reload: ${names} restarted it ${row.reloads} times in a row. Its ${kind} files are ignored until they have rested for ${PAUSE_MS[kind] / 1000} seconds.`,
        hint: 'Write such files elsewhere, or leave them out with `files` in the manifest. reload() resumes the watch at once.',
      }),
    );
  }

  reset(): void {
    this.#rows.clear();
  }
}
