import type { Generation } from '../generations/generation.js';
import type { PillionError } from '../base/errors.js';
import { Call } from '../ports/work.js';
import { assertInvariant, Chain, isRefused, type Verdict } from './chain.js';
import { ownerFor, type HookRoute, type Step } from '../generations/route.js';
import { LazyPayload } from './payload.js';
import type { InterceptResult, Skip } from '../contract/calls.js';
import { Trace } from './intercept-trace.js';
import type { CallContext } from './context.js';
import { observes } from './deliveries.js';

/** One call at one hook point, on one generation. */
export class Interception {
  #verdict: Verdict | undefined;

  /** @param given The payload as the host passed it. */
  constructor(
    private readonly context: CallContext,
    private readonly generation: Generation,
    private route: HookRoute,
    private readonly given: LazyPayload,
    private readonly call: Call,
  ) {}

  /** The chain, the slot's owner, the guards again if the payload has changed, and then the observers. */
  async run(): Promise<InterceptResult> {
    const { given } = this;
    const result = await this.#round(given, async (chain) => {
      let verdict = await this.#askAll(chain);
      if (ownerFor(this.route, verdict.payload.value)) verdict = await this.#askOwners(chain, verdict);
      const isRechecked = this.route.isGuard && verdict.payload !== given;
      return this.#tell(isRechecked ? await chain.recheck(verdict, verdict.payload) : verdict);
    });
    const { follows } = this.route.point;
    const isChanged = result.ok && result.payload !== given.value;
    return follows && isChanged ? this.#recheckEarlierPoint(result, follows) : result;
  }

  /** For a caller that leads a call through several points, asks its owner itself, and ends with `recheck`. */
  runFirstRound(): Promise<InterceptResult> {
    return this.#round(this.given, async (chain) => this.#tell(await this.#askAll(chain)));
  }

  /** In place of a first round, for a call that has had `first` under another name. */
  runRenamed(first: Interception): Promise<InterceptResult> {
    return this.#round(this.given, (chain) => chain.askRenamed(first.#verdict as Verdict), true);
  }

  /** Asks again those guards that have passed another form than this. */
  async recheck(final: LazyPayload): Promise<InterceptResult> {
    const first = this.#verdict as Verdict;
    if (first.approvals.every(({ payload }) => payload.json === final.json))
      return this.#resultOf(first, this.route.point.verdict?.(final.value));
    return this.#round(final, (chain) => chain.recheck(first, final), true);
  }

  #askAll(chain: Chain): Promise<Verdict> {
    const ask = (route: HookRoute) => chain.ask(route.steps, chain.begin(route.absent));
    const { starting, name } = this.route;
    if (starting.length === 0) return ask(this.route);
    // Only a pinned call finds guards that are starting: any other has waited for the generation that has them.
    return chain.waitFor(starting).then(() => ask((this.route = this.generation.route(name))));
  }

  /** An owner may change the payload to one that falls under another's slot. */
  async #askOwners(chain: Chain, start: Verdict): Promise<Verdict> {
    const asked: Step[] = [];
    let verdict = start;
    for (;;) {
      const owner = ownerFor(this.route, verdict.payload.value);
      if (!owner || asked.includes(owner) || isRefused(verdict)) return verdict;
      asked.push(owner);
      verdict = await chain.ask([owner], verdict);
    }
  }

  /** A host that passes the points one by one has had the earlier guards' word on a form that no longer holds. */
  async #recheckEarlierPoint(
    result: InterceptResult,
    follows: NonNullable<HookRoute['point']['follows']>,
  ): Promise<InterceptResult> {
    const { context, generation, call } = this;
    if (!Object.hasOwn(context.settings.hooks, follows.point)) return result;
    const [passed, final] = [this.given.value, result.payload].map(
      (payload) => new LazyPayload(follows.point, follows.payload(payload)),
    ) as [LazyPayload, LazyPayload];
    const route = generation.route(follows.point);
    const steps = [...route.steps, ...[ownerFor(route, final.value) ?? []].flat()];
    if (!route.isGuard || steps.length + route.absent.length === 0 || passed.json === final.json)
      return result;
    const approvals = steps.map((step) => ({ step, payload: passed, allows: false }));
    const again = await new Interception(context, generation, route, passed, call).#round(
      final,
      (chain) => chain.recheck({ ...chain.begin(route.absent), approvals }, final),
      true,
    );
    const skipped = [...result.skipped, ...again.skipped];
    return again.ok ? { ...result, skipped } : { ...again, payload: result.payload, skipped };
  }

  #tell(verdict: Verdict): Verdict {
    const { route } = this;
    assertInvariant(route, verdict);
    const isOwnersBlock = verdict.outcome === 'block' && verdict.decider?.phase === 'slot';
    if (route.point.observers && !isOwnersBlock)
      tellObservers(this.context, route, verdict.payload, this.call);
    return verdict;
  }

  /** Each round is one `intercept.finished`. */
  async #round(
    payload: LazyPayload,
    decide: (chain: Chain) => Promise<Verdict>,
    recheck = false,
  ): Promise<InterceptResult> {
    const { context, route, call, generation } = this;
    const trace =
      context.events.observed || call.span
        ? new Trace(context, route.name, call, generation.number, payload, recheck)
        : undefined;
    try {
      const verdict = (this.#verdict = await decide(new Chain(route, payload, call, trace)));
      // The host's own verdict is read from what the host passed: a replacement cannot change it.
      const hostVerdict = route.point.verdict?.(payload.value);
      trace?.finish(verdict.isVetoed ? 'block' : verdict.outcome, undefined, hostVerdict);
      return this.#resultOf(verdict, hostVerdict);
    } catch (error) {
      trace?.finish('failed', error as PillionError);
      throw error;
    }
  }

  #resultOf(verdict: Verdict, hostVerdict = true): InterceptResult {
    const { outcome, skipped, decider, reason } = verdict;
    const ok = !isRefused(verdict) && (hostVerdict || outcome === 'allow');
    const result = {
      ok,
      outcome,
      payload: verdict.payload.value,
      generation: this.generation.number,
      skipped,
    };
    return decider ? { ...result, by: decider.sidecar.id, ...(reason !== undefined && { reason }) } : result;
  }
}

/** Adds those that one of a call's points has passed over to those of the others. */
export function addSkips(known: Skip[], { skipped }: InterceptResult): void {
  for (const skip of skipped)
    if (!known.some(({ extension, code }) => extension === skip.extension && code === skip.code))
      known.push(skip);
}

export function tellObservers(
  { deliveries }: CallContext,
  { name, observers }: HookRoute,
  payload: LazyPayload,
  { scope, meta, depth, generation, callId, span }: Call,
): void {
  for (const { sidecar, timeoutMs } of observers) {
    if (!observes(sidecar, name)) continue;
    const call = new Call(scope, meta, depth);
    call.generation = generation;
    call.callId = callId;
    call.span = span;
    deliveries.observe({ sidecar, point: name, json: payload.json, timeoutMs, call });
  }
}
