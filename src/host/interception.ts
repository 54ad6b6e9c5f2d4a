import type { PillionError } from '../protocol/errors.js';
import { Call } from '../protocol/work.js';
import { assertInvariant, runChain, type ChainListener, type Route, type Verdict } from '../streams/chain.js';
import type { LazyPayload } from '../streams/ruling.js';
import type { InterceptResult } from './api.js';
import type { HostEvent, StepTrace } from './events.js';
import type { Runtime } from './runtime.js';

/** One intercept on one generation: the chain, the slot's owner, then the observers. */
export async function interceptOn(
  runtime: Runtime,
  route: Route,
  payload: LazyPayload,
  call: Call,
  generation: number,
): Promise<InterceptResult> {
  const trace = runtime.events.observed ? new Trace(runtime, route, call, generation, payload) : undefined;
  let verdict: Verdict = { payload, outcome: 'continue', skipped: [] };
  try {
    if (route.steps.length > 0) verdict = await runChain(route, verdict, call, trace?.listener);
    assertInvariant(route, verdict);
    const isVetoed = verdict.outcome === 'block' && verdict.decider?.phase === 'slot';
    if (route.point.observers && !isVetoed) tellObservers(route, verdict.payload, call);
  } catch (error) {
    trace?.finish('failed', error as PillionError);
    throw error;
  }

  const { outcome, skipped, decider, reason } = verdict;
  // The host's own verdict is read from what the host passed: a replacement cannot change it.
  const hostVerdict = route.point.verdict?.(payload.value);
  trace?.finish(outcome, undefined, hostVerdict);
  const ok = outcome === 'continue' ? (hostVerdict ?? true) : outcome === 'allow';
  const result = { ok, outcome, payload: verdict.payload.value, generation, skipped };
  return decider ? { ...result, by: decider.sidecar.id, ...(reason !== undefined && { reason }) } : result;
}

export function tellObservers(
  { name, observers }: Route,
  payload: LazyPayload,
  { scope, meta, depth, generation }: Call,
): void {
  for (const { queue, timeoutMs } of observers) {
    if (!queue.wants(name)) continue;
    const call = new Call(scope, meta, depth);
    call.generation = generation;
    queue.add({ point: name, json: payload.json, timeoutMs, call });
  }
}

/** What the host passed in, and what each `replace` left, with the index of its step. */
export interface KeptPayloads {
  readonly before: LazyPayload;
  readonly replacements: { readonly step: number; readonly after: LazyPayload }[];
}

// Events never carry payloads. While an inspector asks for them, they wait here for as long as the event lives.
const keepers = new WeakMap<Runtime, number>();
const kept = new WeakMap<readonly StepTrace[], KeptPayloads>();

/** Until `stop()`, the payloads of an intercept can be looked up by its event's `steps`. */
export function keepPayloads(runtime: Runtime) {
  const count = (change: number) => void keepers.set(runtime, (keepers.get(runtime) ?? 0) + change);
  count(1);
  return { of: (steps: readonly StepTrace[]) => kept.get(steps), stop: () => count(-1) };
}

type FinishedEvent = Extract<HostEvent, { type: 'intercept.finished' }>;
type Finished = { -readonly [Field in keyof FinishedEvent as Exclude<Field, 'at'>]: FinishedEvent[Field] };

/** Collects an intercept's steps for `events$`. */
class Trace {
  readonly #steps: StepTrace[] = [];
  readonly #payloads: KeptPayloads | undefined;
  readonly #began: number;
  #stepBegan: number;

  constructor(
    private readonly runtime: Runtime,
    private readonly route: Route,
    private readonly call: Call,
    private readonly generation: number,
    before: LazyPayload,
  ) {
    if (keepers.get(runtime)) kept.set(this.#steps, (this.#payloads = { before, replacements: [] }));
    this.#began = this.#stepBegan = runtime.settings.clock.now();
  }

  readonly listener: ChainListener = ({ sidecar, phase }, result, after) => {
    if (result === 'replace') this.#payloads?.replacements.push({ step: this.#steps.length, after });
    const now = this.runtime.settings.clock.now();
    const durationMs = now - this.#stepBegan;
    this.#steps.push(
      typeof result === 'string'
        ? { extension: sidecar.id, phase, durationMs, decision: result }
        : { extension: sidecar.id, phase, durationMs, error: result.toJSON() },
    );
    this.#stepBegan = now;
  };

  finish(outcome: Verdict['outcome'] | 'failed', error?: PillionError, hostVerdict?: boolean): void {
    const { scope } = this.call;
    // Spreading the optional fields in would cost every observed call more than all the rest here.
    const event: Finished = {
      type: 'intercept.finished',
      point: this.route.name,
      generation: this.generation,
      durationMs: this.runtime.settings.clock.now() - this.#began,
      outcome,
      steps: this.#steps,
    };
    if (hostVerdict !== undefined) event.hostVerdict = hostVerdict;
    if (scope !== undefined) event.scope = scope;
    if (error) event.error = error.toJSON();
    this.runtime.events.emit(event);
  }
}
