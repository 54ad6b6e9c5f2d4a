import { within, type FullClock } from '../base/clock.js';
import { keepLatest } from '../base/collections.js';
import { UNKNOWN_SCOPE } from '../contract/unknown-scope.js';
import type { Work } from './work.js';

/** For so long a process counts as busy with work whose end the host cannot see. */
const UNSEEN_WORK_MS = 5_000;
const QUESTION_WAIT_MS = 60_000;
const SCOPES_REMEMBERED = 1024;

/** Tells on whose behalf a process acts, where its wire cannot say. */
export class ServedScopes {
  /** Those that are not over. The latest last. */
  readonly #served = new Set<string>();
  readonly #busyUntil = new Map<string, number>();
  readonly #questions = new Set<{ readonly scope: string | undefined }>();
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

  /** It has answered a call, or is told the outcome of one. Most processes do nothing more about that. */
  noteOutcome(scope: string | undefined): void {
    if (this.#speaksLate) this.noteUnseenWork(scope);
  }

  /** A question of this scope's is open, until what it returns is called. */
  noteQuestion(scope: string | undefined): () => void {
    const question = { scope };
    this.#questions.add(question);
    return () => void this.#questions.delete(question);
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

  /**
   * The scope of a question that `guess` could not place. If every call of the other scopes waits for an answer
   * already, it is most likely the remaining one's. That is taken as certain once those have ended without it.
   */
  async askerAmong(pending: readonly Work[]): Promise<string> {
    const waitsForAnswer = (scope: string) =>
      pending.filter(({ call }) => call.scope === scope).length <=
      [...this.#questions].filter((question) => question.scope === scope).length;
    const scopes = new Set(pending.flatMap(({ call }) => call.scope ?? []));
    const [asker, ...rivals] = [...scopes].filter((scope) => !waitsForAnswer(scope));
    if (asker === undefined || rivals.length > 0) return UNKNOWN_SCOPE;
    if ([...this.#busyUntil.keys()].some((scope) => scope !== asker)) return UNKNOWN_SCOPE;

    const own = pending.filter(({ call }) => call.scope === asker);
    const others = pending.filter((work) => !own.includes(work));
    await within(QUESTION_WAIT_MS, Promise.race([endOf(own), endOf(others)]), this.clock);
    const isCertain =
      others.every((work) => work.isFinished && !work.failure) && own.some((work) => !work.isFinished);
    return isCertain && this.#served.has(asker) ? asker : UNKNOWN_SCOPE;
  }

  #forgetEnded(): void {
    const now = this.clock.now();
    for (const [scope, until] of this.#busyUntil) {
      if (until > now) return;
      this.#busyUntil.delete(scope);
    }
  }
}

function endOf(works: readonly Work[]): Promise<unknown> {
  const ends = works
    .filter((work) => !work.isFinished)
    .map((work) => new Promise<void>((resolve) => (work.onFinish ??= new Set()).add(resolve)));
  return Promise.all(ends);
}
