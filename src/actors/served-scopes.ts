import type { FullClock } from '../protocol/clock.js';
import { keepLatest } from '../protocol/collections.js';
import { UNKNOWN_SCOPE } from '../protocol/unknown-scope.js';
import type { Work } from '../protocol/work.js';

/** For so long a process counts as busy with work whose end the host cannot see. */
const UNSEEN_WORK_MS = 5_000;
const SCOPES_REMEMBERED = 1024;

/** Tells on whose behalf a process acts, where its wire cannot say. */
export class ServedScopes {
  /** Those that are not over. The latest last. */
  readonly #served = new Set<string>();
  readonly #busyUntil = new Map<string, number>();
  #hasServed = false;
  /** It has spoken while no call was pending, so an answer is not the end of its work. */
  #speaksLate = false;

  constructor(private readonly clock: FullClock) {}

  /** It has been sent something of this scope's, and may speak of it at any later time. */
  note(scope: string | undefined): void {
    if (scope === undefined) return;
    this.#hasServed = true;
    this.#served.delete(scope);
    keepLatest(this.#served.add(scope), SCOPES_REMEMBERED);
  }

  /** It has work that it will not report the end of: a notification, or a call that the host gave up. */
  noteUnseenWork(scope: string | undefined): void {
    if (scope === undefined) return;
    this.#forgetEnded();
    this.#busyUntil.delete(scope);
    this.#busyUntil.set(scope, this.clock.now() + UNSEEN_WORK_MS);
  }

  /** It is told the outcome of a call that it has answered. Most processes do nothing about that. */
  noteOutcome(scope: string | undefined): void {
    if (this.#speaksLate) this.noteUnseenWork(scope);
  }

  drop(scope: string): void {
    this.#served.delete(scope);
  }

  /** The one scope that it is busy with or, when it is idle, that it has served. With several, none is chosen. */
  guess(pending: readonly Work[]): string | undefined {
    if (!this.#hasServed) return undefined;
    this.#speaksLate ||= pending.length === 0;
    this.#forgetEnded();
    const busy = [...pending.flatMap(({ call }) => call.scope ?? []), ...this.#busyUntil.keys()];
    if (pending.length > 0 && busy.length === 0) return undefined;
    const [only, ...others] = new Set(pending.length > 0 ? busy : [...busy, ...this.#served]);
    return only !== undefined && others.length === 0 ? only : UNKNOWN_SCOPE;
  }

  #forgetEnded(): void {
    const now = this.clock.now();
    for (const [scope, until] of this.#busyUntil) {
      if (until > now) return;
      this.#busyUntil.delete(scope);
    }
  }
}
