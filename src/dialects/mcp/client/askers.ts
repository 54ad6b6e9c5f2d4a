import { filter, firstValueFrom, merge, startWith, Subject } from 'rxjs';
import { after } from '../../../base/timer.js';
import { UNKNOWN_SCOPE } from '../../../contract/unknown-scope.js';
import type { Link } from '../../../ports/connector.js';
import type { Work } from '../../../ports/work.js';
import type { Cause } from './server-requests.js';

const LONGEST_WAIT_MS = 60_000;

/** Finds the scope for which a server asks. On stdio, the old era of MCP has no way to say it. */
export class Askers {
  readonly #changes$ = new Subject<void>();
  #unplaced = 0;

  constructor(private readonly link: Link) {}

  /** A call that asks cannot end before its answer. So among several scopes, it is that of the calls which remain. */
  async among(pending: readonly Work[]): Promise<Omit<Cause, 'signal'>> {
    const { scopes, clock } = this.link;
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
    for (const work of pending) work.onFinish?.delete(changed);

    const causes = remaining();
    const isCertain = causes.length > 0 && !wasGivenUp();
    return { scope: isCertain ? scopes.guess(causes) : UNKNOWN_SCOPE, causes, isGuess: true };
  }
}
