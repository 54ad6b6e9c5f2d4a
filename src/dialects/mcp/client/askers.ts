import { filter, firstValueFrom, merge, startWith, Subject } from 'rxjs';
import { keepLatest } from '../../../base/collections.js';
import { after } from '../../../base/timer.js';
import { UNKNOWN_SCOPE } from '../../../contract/unknown-scope.js';
import type { Link } from '../../../ports/connector.js';
import type { Work } from '../../../ports/work.js';
import type { Cause } from './server-requests.js';

const LONGEST_WAIT_MS = 60_000;
/** For so long, a call that may ask is the only one to begin. */
const HEAD_START_MS = 500;
/** A tool takes turns until so many of its calls in a row have asked nothing. */
const QUIET_CALLS = { atFirst: 1, afterAsking: 8 };
const TOOLS_REMEMBERED = 10_000;

/** Finds the scope for which a server asks. On stdio, the old era of MCP has no way to say it. */
export class Askers {
  readonly #changes$ = new Subject<void>();
  /** By tool: how many more of its calls take turns. */
  readonly #turnsLeft = new Map<string, number>();
  readonly #tools = new WeakMap<Work, string>();
  /** The calls that have a head start. All are of one scope. */
  readonly #leading = new Set<Work>();
  #unplaced = 0;

  constructor(private readonly link: Link) {}

  /**
   * Questions that come at once cannot be told apart, so calls that may ask begin one scope at a time.
   * Gives a promise if this one has to wait.
   */
  takeTurn(tool: string, work: Work): Promise<void> | undefined {
    this.#tools.set(work, tool);
    if (!this.#mayBegin(tool, work)) return this.#waitForTurn(tool, work);
    this.#lead(tool, work);
    return undefined;
  }

  /** A call that asks cannot end before its answer. So among several scopes, it is that of the calls which remain. */
  async among(pending: readonly Work[]): Promise<Omit<Cause, 'signal'>> {
    const { scopes, clock } = this.link;
    this.#noteQuestion(pending);
    const scope = scopes.guess(pending);
    if (scope !== UNKNOWN_SCOPE) return { scope, causes: pending, isGuess: true };

    const remaining = () => pending.filter((work) => !work.isFinished);
    const wasGivenUp = () => pending.some((work) => work.failure);
    // With a question for each scope that is left, no more of them will end.
    const isDecided = () =>
      wasGivenUp() || new Set(remaining().map(({ call }) => call.scope)).size <= this.#unplaced;
    const changed = () => this.#changes$.next();
    for (const work of pending) (work.onFinish ??= new Set()).add(changed);
    this.#unplaced++;
    changed();
    const decided$ = this.#changes$.pipe(startWith(undefined), filter(isDecided));
    await firstValueFrom(merge(decided$, after(LONGEST_WAIT_MS, clock)));
    this.#unplaced--;
    changed();
    for (const work of pending) work.onFinish?.delete(changed);

    const causes = remaining();
    const isCertain = causes.length > 0 && !wasGivenUp();
    return { scope: isCertain ? scopes.guess(causes) : UNKNOWN_SCOPE, causes, isGuess: true };
  }

  #turnsOf(tool: string): number {
    return this.#turnsLeft.get(tool) ?? QUIET_CALLS.atFirst;
  }

  #mayBegin(tool: string, work: Work): boolean {
    const turns = this.#turnsOf(tool);
    if (turns === 0 || work.isFinished) return true;
    // One more question would spoil it for the one that waits for its scope.
    if (this.#unplaced > 0 && turns > QUIET_CALLS.atFirst) return false;
    const [leader] = this.#leading;
    return !leader || leader.call.scope === work.call.scope;
  }

  async #waitForTurn(tool: string, work: Work): Promise<void> {
    const changed = () => this.#changes$.next();
    (work.onFinish ??= new Set()).add(changed);
    work.pause();
    let isOverdue = false;
    const timer = after(LONGEST_WAIT_MS, this.link.clock).subscribe(() => ((isOverdue = true), changed()));
    // Several wake at one change, and the first of them takes the lead.
    while (!isOverdue && !this.#mayBegin(tool, work)) await firstValueFrom(this.#changes$);
    timer.unsubscribe();
    work.resume();
    work.onFinish.delete(changed);
    if (!isOverdue) this.#lead(tool, work);
  }

  #lead(tool: string, work: Work): void {
    if (this.#turnsOf(tool) === 0 || work.isFinished) return;
    this.#leading.add(work);
    const endQuietly = () => {
      timer.unsubscribe();
      if (!this.#leading.delete(work)) return;
      this.#setTurns(tool, Math.max(this.#turnsOf(tool) - 1, 0));
      this.#changes$.next();
    };
    const timer = after(HEAD_START_MS, this.link.clock).subscribe(endQuietly);
    (work.onFinish ??= new Set()).add(endQuietly);
  }

  #noteQuestion(pending: readonly Work[]): void {
    for (const work of this.#leading.size > 0 ? this.#leading : pending) {
      const tool = this.#tools.get(work);
      if (tool !== undefined) this.#setTurns(tool, QUIET_CALLS.afterAsking);
    }
    this.#leading.clear();
    this.#changes$.next();
  }

  #setTurns(tool: string, turns: number): void {
    keepLatest(this.#turnsLeft.set(tool, turns), TOOLS_REMEMBERED);
  }
}
