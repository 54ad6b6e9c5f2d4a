import { from, lastValueFrom, mergeScan, of, takeWhile } from 'rxjs';
import type { Errand, Sidecar } from '../actors/sidecar.js';
import type { Subscription } from '../catalog/descriptor.js';
import type { HookPoint } from '../contract/hook-point.js';
import type { Ruling } from '../protocol/dialect.js';
import { PillionError, toPillionError, type ErrorCode } from '../protocol/errors.js';
import type { Validation } from '../protocol/validate.js';
import type { Call } from '../protocol/work.js';
import type { ObserverQueue } from './observer-queue.js';
import { applyReplacement, LazyPayload } from './ruling.js';

/** One extension's turn at a hook point. */
export interface Step extends Errand {
  readonly sidecar: Sidecar;
  /** The slot's owner has the last word, even after an `allow` or a `deny`. */
  readonly phase: 'chain' | 'slot';
  readonly subscription?: Subscription;
}

/** Who is asked at a hook point, in order, and who is told. */
export interface Route {
  readonly name: string;
  readonly point: HookPoint;
  readonly steps: readonly Step[];
  readonly observers: readonly { readonly queue: ObserverQueue; readonly timeoutMs: number }[];
  /** All of those. */
  readonly sidecars: readonly Sidecar[];
}

export interface Skip {
  readonly extension: string;
  readonly code: ErrorCode;
}

/** Where a chain stands. */
export interface Verdict {
  readonly payload: LazyPayload;
  readonly outcome: 'continue' | 'block' | 'allow' | 'deny';
  readonly skipped: readonly Skip[];
  /** The step that decided the outcome. */
  readonly decider?: Step;
  readonly reason?: string;
  /** While the payload breaks the point's invariant: how, and since whose step. */
  readonly breach?: { readonly problem: string; readonly step: Step };
}

/** Hears of each step as it ends, with the payload that it leaves. */
export type ChainListener = (
  step: Step,
  result: Ruling['decision'] | PillionError,
  payload: LazyPayload,
) => void;

/** Asks each step in turn. Rejects when a required one fails: a call never passes it unchecked. */
export function runChain(
  route: Route,
  start: Verdict,
  call: Call,
  listener?: ChainListener,
): Promise<Verdict> {
  // Most points have one subscriber. There is nothing to put in order then, and a pipeline would cost a fifth of the call.
  if (route.steps.length === 1) return take(route.steps[0] as Step, route, start, start, call, listener);
  const isDue = (verdict: Verdict, step: Step) => verdict.outcome === 'continue' || step.phase === 'slot';
  return lastValueFrom(
    from(route.steps).pipe(
      mergeScan(
        (verdict, step) =>
          isDue(verdict, step) ? take(step, route, start, verdict, call, listener) : of(verdict),
        start,
        1,
      ),
      takeWhile((verdict) => verdict.outcome !== 'block', true),
    ),
    { defaultValue: start },
  );
}

async function take(
  step: Step,
  route: Route,
  start: Verdict,
  verdict: Verdict,
  call: Call,
  listener?: ChainListener,
): Promise<Verdict> {
  const { sidecar } = step;
  try {
    const ruling = await sidecar.ask(step, call, (session, work) =>
      session.intercept(
        route.name,
        (step.subscription?.getsOriginal ? start : verdict).payload,
        work,
        step.subscription,
      ),
    );
    const { decision, reason } = ruling;
    let next = verdict;
    if (decision !== 'continue') assertTaken(decision, step, route);
    if (decision === 'replace') {
      const checked = applyReplacement(route.point, verdict.payload.value, ruling);
      const payload = replacedBy(checked instanceof Promise ? await checked : checked, step, route);
      const problem = route.point.invariant?.(start.payload.value, payload.value);
      next = { ...verdict, payload };
      if (problem !== verdict.breach?.problem)
        next = { ...next, breach: problem ? { problem, step } : undefined };
    } else if (decision !== 'continue') next = { ...verdict, outcome: decision, decider: step, reason };
    listener?.(step, decision, next.payload);
    return next;
  } catch (thrown) {
    const error = toPillionError(thrown, 'INVALID_REPLACEMENT', {
      extension: sidecar.id,
      doing: `The answer of "${sidecar.id}" to "${route.name}" could not be applied`,
      hint: "The hook point's fold or schema threw on it.",
    });
    listener?.(step, error, verdict.payload);
    // Only an optional extension's own fault is passed over: not the caller's, and not the host's doing.
    if (
      step.required ||
      error === call.failure ||
      error === sidecar.withdrawal ||
      error.code === 'INVALID_PAYLOAD'
    )
      throw error;
    // That a sidecar is down was reported when it went down.
    if (error.code !== 'EXTENSION_DOWN' && error.code !== 'EXTENSION_UNHEALTHY') sidecar.warn(error);
    return { ...verdict, skipped: [...verdict.skipped, { extension: sidecar.id, code: error.code }] };
  }
}

/** Throws if the chain has left the payload in a state that its point does not allow. */
export function assertInvariant({ name }: Route, { breach }: Verdict): void {
  if (!breach) return;
  const { sidecar } = breach.step;
  throw new PillionError('INVALID_REPLACEMENT', {
    extension: sidecar.id,
    message: `"${sidecar.id}" made a change that "${name}" does not allow: ${sidecar.clean(breach.problem)}`,
    hint: 'Correct the named field. An object in a patch replaces the old one whole, so give back what is to stay.',
  });
}

function assertTaken(
  decision: Exclude<Ruling['decision'], 'continue'>,
  step: Step,
  { name, point }: Route,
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

function replacedBy(result: Validation<unknown>, { sidecar }: Step, { name }: Route): LazyPayload {
  if (result.problem === undefined) return new LazyPayload(name, result.value);
  throw new PillionError('INVALID_REPLACEMENT', {
    extension: sidecar.id,
    message: `"${sidecar.id}" gave an invalid replacement at "${name}": ${sidecar.clean(result.problem)}`,
    hint: 'Give the whole payload with no unknown fields, or a patch of the fields to change.',
  });
}
