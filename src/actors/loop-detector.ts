import type { EventSink } from '../host/events.js';
import type { FullClock } from '../protocol/clock.js';
import { PillionError } from '../protocol/errors.js';
import { plainText } from '../protocol/plain-text.js';

/** What people edit gets far more benefit of the doubt than what programs write. */
const AUTHORED = /\.(?:[cm]?[jt]sx?|py|rb|go|rs|sh|md)$|^[^/]*(?:pillion|plugin|extension)\.(?:json|toml)$/;
const patience = {
  authored: { reloads: 25, withinMs: 2_000 },
  other: { reloads: 5, withinMs: 10_000 },
} as const;

interface Streak {
  readonly reloads: number;
  readonly at: number;
}

/** Finds the extension that keeps changing its own files, and so keeps reloading itself. */
export class LoopDetector {
  readonly #streaks = new Map<string, Streak>();
  /** The kind of file is ignored, not the name: a program may write a new one each time. */
  readonly #ignored = new Map<string, keyof typeof patience>();

  constructor(
    private readonly clock: FullClock,
    private readonly events: EventSink,
  ) {}

  ignores(extension: string, file: string): boolean {
    const kind = this.#ignored.get(extension);
    return kind === 'authored' || (kind === 'other' && !AUTHORED.test(file));
  }

  /** Notes that a change of these files has restarted the extension. */
  record(extension: string, files: ReadonlySet<string>): void {
    const kind = [...files].some((file) => AUTHORED.test(file)) ? 'authored' : 'other';
    const key = `${kind} ${extension}`;
    const at = this.clock.now();
    const before = this.#streaks.get(key);
    const goesOn = before && at - before.at <= patience[kind].withinMs;
    const streak = { at, reloads: goesOn ? before.reloads + 1 : 1 };
    this.#streaks.set(key, streak);
    if (kind === 'authored') {
      // Someone has edited it, perhaps to end the loop.
      this.#streaks.delete(`other ${extension}`);
      if (this.#ignored.get(extension) === 'other') this.#ignored.delete(extension);
    }
    if (streak.reloads < patience[kind].reloads || this.#ignored.has(extension)) return;

    this.#ignored.set(extension, kind);
    const names = plainText([...files].slice(0, 3).join(', '));
    this.events.warn(
      new PillionError('WATCH_FAILED', {
        extension,
        message: `"${extension}" seems to trigger its own reload: ${names} restarted it ${streak.reloads} times in a row. ${kind === 'other' ? 'Only its source files are' : 'It is not'} watched from now on.`,
        hint: 'Write such files elsewhere, or leave them out with `files` in the manifest. reload() resumes the watch.',
      }),
    );
  }

  reset(): void {
    this.#streaks.clear();
    this.#ignored.clear();
  }
}
