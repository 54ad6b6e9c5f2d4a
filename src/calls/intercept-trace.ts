import type { PillionError } from '../base/errors.js';
import type { Step } from '../generations/route.js';
import type { Span } from '../ports/spans.js';
import type { Call } from '../ports/work.js';
import type { ChainListener, Verdict } from './chain.js';
import type { LazyPayload } from './payload.js';
import type { StepTrace } from '../ports/events.js';
import type { CallContext } from './context.js';
import { definedFields } from '../base/collections.js';

/** Tells of one round at a hook point: its steps as spans, and the whole as an event. */
export class Trace implements ChainListener {
  readonly #steps: StepTrace[] = [];
  readonly #began: number;
  readonly #span: Span | undefined;
  #stepSpan: Span | undefined;
  #stepBegan: number;

  constructor(
    private readonly context: CallContext,
    private readonly point: string,
    private readonly call: Call,
    private readonly generation: number,
    before: LazyPayload,
    recheck: boolean,
  ) {
    this.#span = call.span?.begin({ type: 'round', point, recheck, input: before.value });
    this.#began = this.#stepBegan = context.settings.clock.now();
  }

  asking({ sidecar, phase }: Step, recheck: boolean): void {
    const { point } = this;
    this.#stepSpan = this.#span?.begin({
      type: 'hook',
      point,
      extension: sidecar.id,
      phase,
      recheck,
      sidecar,
    });
  }

  readonly answered: ChainListener['answered'] = (step, result, after, reason) => {
    const span =
      this.#stepSpan ?? this.#span?.begin({ type: 'hook', point: this.point, recheck: false, ...step });
    this.#stepSpan = undefined;
    span?.end(
      typeof result === 'string'
        ? { decision: result, reason, output: result === 'replace' ? after.value : undefined }
        : { error: result },
    );
    const now = this.context.settings.clock.now();
    const durationMs = now - this.#stepBegan;
    this.#steps.push(
      typeof result === 'string'
        ? { ...step, durationMs, decision: result }
        : { ...step, durationMs, error: result.toJSON() },
    );
    this.#stepBegan = now;
  };

  finish(outcome: Verdict['outcome'] | 'failed', error?: PillionError, hostVerdict?: boolean): void {
    this.#span?.end(outcome === 'failed' ? { error } : { decision: outcome });
    const { scope, callId } = this.call;
    this.context.events.emit({
      type: 'intercept.finished',
      point: this.point,
      generation: this.generation,
      durationMs: this.context.settings.clock.now() - this.#began,
      outcome,
      steps: this.#steps,
      ...definedFields({ hostVerdict, scope, callId, error: error?.toJSON() }),
    });
  }
}
