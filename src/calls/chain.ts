import type { Skip } from '../contract/calls.js';
import { EMPTY, from, lastValueFrom, mergeScan, takeWhile } from 'rxjs';
import type { HookResult, Payload } from '../ports/peer.js';
import { PillionError, toPillionError } from '../base/errors.js';
import type { Call } from '../ports/work.js';
import type { HookRoute, Step } from '../generations/route.js';
import { applyReplacement, LazyPayload } from './payload.js';

/** A guard has let this form of the payload through. */
export interface Approval {
  readonly step: Step;
  readonly payload: Payload;
  /** It answered `allow`, which holds for this form alone. */
  readonly allows: boolean;
  readonly hasReplaced?: boolean;
}

/** Where a chain stands. */
export interface Verdict {
  readonly payload: LazyPayload;
  readonly outcome: 'continue' | 'block' | 'allow' | 'deny';
  /** A guard has refused by a field of the payload. */
  readonly isVetoed?: boolean;
  readonly skipped: readonly Skip[];
  readonly approvals: readonly Approval[];
  /** The step that decided the outcome. */
  readonly decider?: Step;
  readonly reason?: string;
  /** While the payload breaks the point's invariant: how, and since whose step. */
  readonly breach?: { readonly problem: string; readonly step: Step };
}

export interface ChainListener {
  /** Not called for one that is absent. */
  asking(step: Step, recheck: boolean): void;
  /** Hears of each step as it ends, with the payload that it leaves. */
  answered(
    step: { readonly extension: string; readonly phase: Step['phase']; readonly recheck?: true },
    result: HookResult['decision'] | PillionError,
    payload: LazyPayload,
    reason?: string,
  ): void;
}

export function isRefused({ outcome, isVetoed }: Verdict): boolean {
  return outcome === 'block' || outcome === 'deny' || isVetoed === true;
}

/** One call's way along one route. Its methods reject when a required step fails: a call never passes it unchecked. */
export class Chain {
  /** Those whose replacement counts although they are asked again. */
  #mayReplace: readonly Step[] = [];

  /** @param original The payload as the host passed it. */
  constructor(
    private readonly route: Pick<HookRoute, 'name' | 'point' | 'isGuard'>,
    private readonly original: LazyPayload,
    private readonly call: Call,
    private readonly listener?: ChainListener,
  ) {}

  /** Resolves when these have started, and rejects when one has not within its time. */
  async waitFor(steps: readonly Step[]): Promise<void> {
    for (const step of steps) {
      await step.sidecar.whenUp(step, this.call).catch((error: PillionError) => {
        // One that has failed is absent from the route that is made next, if it is a guard at all.
        if (!step.sidecar.isJoining && error !== this.call.failure) return;
        this.listener?.answered({ extension: step.sidecar.id, phase: step.phase }, error, this.original);
        throw error;
      });
    }
  }

  /** Throws if one that the call cannot do without is absent. */
  begin(absent: HookRoute['absent']): Verdict {
    const skipped = absent.map(({ extension, required, error }): Skip => {
      const absence = error();
      this.listener?.answered({ extension, phase: 'chain' }, absence, this.original);
      if (required) throw absence;
      return { extension, code: absence.code };
    });
    return { payload: this.original, outcome: 'continue', skipped, approvals: [], breach: undefined };
  }

  /** Asks each step in turn, until one blocks, a required one fails, or the call is aborted. An `allow` ends no chain. */
  ask(steps: readonly Step[], start: Verdict, recheck = false): Promise<Verdict> {
    const ask = (verdict: Verdict, step: Step) => {
      // After a `deny` only a slot's owner is asked, and only in the first round.
      if (verdict.outcome === 'deny' && (step.phase !== 'slot' || recheck)) return EMPTY;
      return this.#askSidecar(step, verdict, recheck).catch((thrown: unknown) =>
        this.#passOver(step, verdict, recheck, this.call.failure ?? thrown),
      );
    };
    const verdicts$ = from(steps).pipe(
      mergeScan(ask, start, 1),
      takeWhile(({ outcome, isVetoed }) => outcome !== 'block' && !isVetoed, true),
    );
    return lastValueFrom(verdicts$, { defaultValue: start });
  }

  /** Asks those guards again that passed another form than `payload`. Only a refusal counts. */
  async recheck(first: Verdict, payload: LazyPayload): Promise<Verdict> {
    const isStale = (approval: Approval) =>
      approval.payload !== payload && approval.payload.json !== payload.json;
    const stale = first.approvals.filter(isStale);
    if (stale.length === 0 || isRefused(first)) return first;
    const start = { ...first, payload, approvals: first.approvals.filter((it) => !stale.includes(it)) };
    const verdict = await this.ask(
      stale.map(({ step }) => step),
      start,
      true,
    );
    if (verdict.outcome !== 'allow') return verdict;
    const allowers = first.approvals.filter(({ allows }) => allows).map(({ step }) => step);
    const decider = verdict.approvals.find(({ step, allows }) => allows && allowers.includes(step))?.step;
    const reason = decider === verdict.decider ? verdict.reason : undefined;
    return { ...verdict, outcome: decider ? 'allow' : 'continue', decider, reason };
  }

  /** Asks the guards of `first` about the same call by another name. Nobody gets to change it twice. */
  askRenamed({ approvals }: Verdict): Promise<Verdict> {
    this.#mayReplace = approvals.filter(({ hasReplaced }) => !hasReplaced).map(({ step }) => step);
    const steps = approvals.map(({ step }) => step);
    return this.ask(steps, this.begin([]), true);
  }

  async #askSidecar(step: Step, verdict: Verdict, recheck: boolean): Promise<Verdict> {
    const { route, call, original } = this;
    const { sidecar, subscription, required } = step;
    this.listener?.asking(step, recheck);
    const answer = await sidecar.ask(step, call, (peer, work) =>
      peer.hooks!.intercept(route.name, verdict.payload, work, { subscription, required, recheck, original }),
    );
    const { decision, shown = verdict.payload } = answer;
    if (decision !== 'continue') assertTaken(decision, step, route);
    const onlyRefusalCounts = recheck && !this.#mayReplace.includes(step);
    const isApplied = decision === 'replace' && (!onlyRefusalCounts || route.point.veto !== undefined);
    let next = isApplied
      ? await this.#replace(answer, step, verdict)
      : decide(answer, step, verdict, recheck);
    if (onlyRefusalCounts && !isRefused(next)) next = verdict;
    if (call.failure) throw call.failure;
    this.#tell(
      step,
      recheck,
      decision === 'replace' && next === verdict ? 'continue' : decision,
      next,
      answer.reason,
    );
    if (!route.isGuard || isRefused(next)) return next;
    // Its own change is no news to it, unless that was made to a form which it has not seen.
    const payload = shown === verdict.payload ? next.payload : shown;
    const hasReplaced = isApplied && next.payload.json !== verdict.payload.json;
    const approval = { step, payload, allows: decision === 'allow', hasReplaced };
    return { ...next, approvals: [...next.approvals, approval] };
  }

  /** Only an optional extension's own fault is passed over: not the caller's, and not the host's doing. */
  #passOver(step: Step, verdict: Verdict, recheck: boolean, thrown: unknown): Verdict {
    const { sidecar, required } = step;
    const error = toPillionError(thrown, 'INVALID_REPLACEMENT', {
      extension: sidecar.id,
      doing: `The answer of "${sidecar.id}" to "${this.route.name}" could not be applied`,
      hint: "The hook point's fold or schema threw on it.",
    });
    this.#tell(step, recheck, error, verdict);
    const isOthers =
      error === this.call.failure || error === sidecar.withdrawal || error.code === 'INVALID_PAYLOAD';
    if (required || isOthers) throw error;
    // That a sidecar is down was reported when it went down.
    if (error.code !== 'EXTENSION_DOWN' && error.code !== 'EXTENSION_UNHEALTHY') sidecar.warn(error);
    return { ...verdict, skipped: [...verdict.skipped, { extension: sidecar.id, code: error.code }] };
  }

  #tell(
    { sidecar, phase }: Step,
    recheck: boolean,
    result: HookResult['decision'] | PillionError,
    { payload }: Verdict,
    reason?: string,
  ): void {
    this.listener?.answered(
      { extension: sidecar.id, phase, ...(recheck && { recheck }) },
      result,
      payload,
      reason,
    );
  }

  async #replace(answer: HookResult, step: Step, verdict: Verdict): Promise<Verdict> {
    const { name, point } = this.route;
    const checked = await applyReplacement(point, verdict.payload.value, answer, this.call);
    if (checked.problem !== undefined) {
      const { sidecar } = step;
      throw new PillionError('INVALID_REPLACEMENT', {
        extension: sidecar.id,
        message: `"${sidecar.id}" gave an invalid replacement at "${name}": ${sidecar.clean(checked.problem)}`,
        hint: 'Give the whole payload with no unknown fields, or a patch of the fields to change.',
      });
    }
    const payload = new LazyPayload(name, checked.value);
    const problem = point.invariant?.(this.original.value, payload.value);
    const breach =
      problem === verdict.breach?.problem ? verdict.breach : problem ? { problem, step } : undefined;
    const next = { ...verdict, payload, breach };
    return point.veto?.(payload.value) ? { ...next, isVetoed: true, decider: step } : next;
  }
}

/** A refusal stands over any `allow`, and of those the first is the decider. */
function decide({ decision, reason }: HookResult, step: Step, verdict: Verdict, recheck: boolean): Verdict {
  if (decision === 'continue' || decision === 'replace') return verdict;
  if (decision === 'allow' && (recheck || verdict.outcome === 'allow')) return verdict;
  return { ...verdict, outcome: decision, decider: step, reason };
}

/** Throws if the chain has left the payload in a state that its point does not allow. */
export function assertInvariant({ name }: HookRoute, { breach }: Verdict): void {
  if (!breach) return;
  const { sidecar } = breach.step;
  throw new PillionError('INVALID_REPLACEMENT', {
    extension: sidecar.id,
    message: `"${sidecar.id}" made a change that "${name}" does not allow: ${sidecar.clean(breach.problem)}`,
    hint: 'Correct the named field. An object in a patch replaces the old one whole, so give back what is to stay.',
  });
}

function assertTaken(
  decision: Exclude<HookResult['decision'], 'continue'>,
  step: Step,
  { name, point }: Pick<HookRoute, 'name' | 'point'>,
): void {
  const isOwner = step.phase === 'slot';
  const isTaken = (it: typeof decision) =>
    point.decisions.includes(it) && !(isOwner && (it === 'allow' || it === 'deny'));
  if (isTaken(decision)) return;
  throw new PillionError('INVALID_DECISION', {
    extension: step.sidecar.id,
    message: `"${step.sidecar.id}" answered "${decision}" to "${name}", which does not take that${isOwner ? " from its slot's owner" : ''}.`,
    hint: `Answer one of: ${['continue', ...point.decisions.filter(isTaken)].join(', ')}.`,
  });
}
