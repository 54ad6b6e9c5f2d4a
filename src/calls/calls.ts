import { defer, Observable, of, switchMap, tap } from 'rxjs';
import type { Contribution } from '../contract/kind.js';
import { admit, assertNotVacating, isClear, isVacating } from './admission.js';
import { type Participants, ownerFor, type Route } from '../generations/route.js';
import type { Generation } from '../generations/generation.js';
import type { Hold } from '../generations/holds.js';
import type { ListedModel } from '../generations/models.js';
import { abortError, PillionError, toPillionError } from '../base/errors.js';
import type { Progress } from '../contract/schemas/contributions.js';
import { validate, type Validation } from '../base/validate.js';
import { Call, type Work } from '../ports/work.js';
import { ModelStream } from './model-stream.js';
import { observerLimits } from '../actors/sidecar/observer-queue.js';
import type { Demand } from './ordered-chunks.js';
import { invalidPayload, LazyPayload } from './payload.js';
import type {
  CallOptions,
  InterceptOptions,
  InterceptResult,
  InvokeOptions,
  StreamOptions,
} from '../contract/calls.js';
import { abortOn, checkCallOptions, type CallMethod } from './call-options.js';
import { Interception, tellObservers } from './interception.js';
import { invokeOn } from './invocation.js';
import { publishOn } from './publishing.js';
import type { CallContext } from './context.js';
import { invokeStreamOn, participantsOf, orderOf, streamOn } from './streaming.js';
import { Target } from './target.js';

/** Where calls come from: the host itself, a pin, or a service handler. */
export interface Origin {
  readonly scope?: string;
  readonly meta?: unknown;
  /** Above 0, calls are part of one that is already in flight. */
  readonly depth: number;
  readonly outer?: readonly Work[];
  /** The generation that calls must use, if not the active one. Throws when the origin can no longer be used. */
  generation(): Generation | undefined;
  /** Offered the generation that a call would take. It answers with the one that it is tied to from now on. */
  took?(generation: Generation): { readonly generation: Generation };
}

/** Gives each call one generation, and holds that until the call's end. */
export class Calls {
  constructor(
    private readonly context: CallContext,
    private readonly origin: Origin,
  ) {}

  async intercept(point: string, value: unknown, options?: InterceptOptions): Promise<InterceptResult> {
    const { context } = this;
    const checked = validate(this.#current().route(point).point.payload, value, 'payload');
    const early = checked instanceof Promise ? undefined : payloadOf(point, checked);
    const call = this.#begin('intercept', options);
    const unlisten = abortOn(call, options?.signal);
    let hold: Hold | undefined;
    try {
      const taking = this.#take('call', point, call, (generation) =>
        withOwner(generation.route(point), early?.value),
      );
      hold = taking instanceof Promise ? await taking : taking;
      const { generation } = hold;
      // A schema that waits does so under the hold: the call is in flight, whatever becomes of its pin.
      const payload = early ?? payloadOf(point, await checked);
      if (call.failure) throw call.failure;
      return await new Interception(context, generation, generation.route(point), payload, call).run();
    } finally {
      unlisten?.();
      if (hold) context.holds.release(hold);
    }
  }

  emit(point: string, value: unknown, options?: InterceptOptions): void {
    const { context } = this;
    const generation = this.#current();
    const route = generation.route(point);
    const checked = validate(route.point.payload, value, 'payload');
    const call = this.#begin('emit', options);
    const isPinned = this.origin.generation() !== undefined;
    if (!(checked instanceof Promise) && (isPinned || !isVacating(context.holds, route.sidecars))) {
      call.generation = generation;
      return tellObservers(route, payloadOf(point, checked), call);
    }

    // It has to wait, for its schema or for a stop-first successor, and the host does not wait with it.
    const early = checked instanceof Promise ? undefined : payloadOf(point, checked);
    if (context.deferredEmits.size >= observerLimits.queued)
      return context.events.warn(tooManyDeferred(point));
    const tell = async () => {
      const hold = await this.#take('call', point, call, (it) => ({
        steps: [],
        sidecars: it.route(point).sidecars,
      }));
      try {
        tellObservers(hold.generation.route(point), early ?? payloadOf(point, await checked), call);
      } finally {
        context.holds.release(hold);
      }
    };
    context.defer(tell());
  }

  publish(kind: string, payload: unknown, options?: CallOptions): number {
    // A released pin throws here.
    this.origin.generation();
    return publishOn(this.context, kind, payload, this.#begin('publish', options));
  }

  stream(model: string, request: unknown, options?: StreamOptions): ModelStream {
    const { context } = this;
    return this.#stream(
      'stream',
      model,
      options,
      (generation) => participantsOf(generation.models.find(model), context),
      (generation, call, demand) => {
        const source = generation.models.find(model);
        return streamOn(context, source, orderOf(source, request, options?.effort), call, demand);
      },
    );
  }

  list(kind: string): ListedModel[] | Contribution[] {
    const generation = this.#current();
    this.origin.took?.(generation);
    return kind === 'models' ? generation.models.list() : generation.contributions(kind).list();
  }

  find(kind: string, id: string): Contribution | undefined {
    const generation = this.#current();
    this.origin.took?.(generation);
    return generation.contributions(kind).get(id)?.listed;
  }

  invoke(
    kind: string,
    id: string,
    input: unknown,
    options?: InvokeOptions,
  ): Promise<unknown> | ModelStream<unknown> {
    const { context } = this;
    const { operations, defaultOperation = '' } = context.settings.kinds[kind] ?? {};
    const operation = options?.operation ?? defaultOperation;
    if (!operations?.[operation]?.streams) return this.#invoke(kind, id, input, options);
    const targetIn = (generation: Generation) => Target.find(context, generation, kind, id, options);
    return this.#stream('invoke', `${kind}/${id}`, options, targetIn, (generation, call, demand) =>
      invokeStreamOn(context, targetIn(generation), input, call, options, demand),
    );
  }

  async #invoke(
    kind: string,
    id: string,
    input: unknown,
    options: InvokeOptions | undefined,
  ): Promise<unknown> {
    const { context } = this;
    const call = this.#begin('invoke', options);
    const unlisten = abortOn(call, options?.signal);
    const targetIn = (generation: Generation) => Target.find(context, generation, kind, id, options);
    let hold: Hold | undefined;
    try {
      const taking = this.#take('call', `${kind}/${id}`, call, targetIn);
      hold = taking instanceof Promise ? await taking : taking;
      return await invokeOn(context, targetIn(hold.generation), input, call, options);
    } finally {
      unlisten?.();
      if (hold) context.holds.release(hold);
    }
  }

  #stream<T>(
    method: CallMethod,
    name: string,
    options: CallOptions | undefined,
    participantsIn: (generation: Generation) => Participants,
    open: (generation: Generation, call: Call, demand: Demand) => Observable<T>,
  ): ModelStream<T> {
    const { holds } = this.context;
    return new ModelStream(
      (demand) =>
        new Observable<T>((subscriber) => {
          const call = this.#begin(method, options);
          const unlisten = abortOn(call, options?.signal);
          subscriber.add(unlisten);
          const taking = this.#take('stream', name, call, participantsIn);
          // Released even if the reader has gone by the time that it is taken; and last, since that may stop the sidecar.
          const held = (hold: Hold) => (subscriber.add(() => holds.release(hold)), hold);
          const hold$ = defer(() => (taking instanceof Promise ? taking.then(held) : of(held(taking))));
          const chunks$ = hold$.pipe(switchMap(({ generation }) => open(generation, call, demand)));
          // A reader that leaves also ends any wait.
          const leave = () => call.abort(cancelled(name));
          return chunks$.pipe(tap({ unsubscribe: leave })).subscribe(subscriber);
        }),
      options?.signal,
    );
  }

  #current(): Generation {
    const active = this.context.activeGeneration();
    return this.origin.generation() ?? active;
  }

  #begin(method: CallMethod, options: InvokeOptions | undefined): Call {
    checkCallOptions(method, options);
    const { origin } = this;
    const { scope = origin.scope, meta = origin.meta, signal, callId, onProgress } = options ?? {};
    if (signal?.aborted) throw abortError(signal);
    const call = new Call(scope, meta, origin.depth);
    if (origin.outer) call.outer = origin.outer;
    call.callId = callId;
    call.onProgress = onProgress && contained(onProgress, this.context);
    return call;
  }

  #take(
    kind: Hold['kind'],
    name: string,
    call: Call,
    participantsIn: (generation: Generation) => Participants,
  ): Hold | Promise<Hold> {
    const { holds, settings } = this.context;
    const take = (offered: Generation) => {
      // A pin may have been released while the call waited, and the call is still its to finish.
      const generation = this.origin.took?.(offered).generation ?? offered;
      call.generation = generation;
      return holds.take({ kind, name, generation, call, sidecars: participantsIn(generation).sidecars });
    };

    const generation = this.#current();
    const participants = participantsIn(generation);
    if (this.origin.generation()) {
      if (this.origin.depth === 0) assertNotVacating(holds, participants);
      return take(generation);
    }
    const mustWait =
      !isClear(holds, participants) || (this.origin.took !== undefined && holds.vacating.size > 0);
    if (!mustWait) return take(generation);
    // A pin that has no generation yet waits out a whole handover: its later calls may need the successor.
    const widened = (it: Generation) =>
      this.origin.took ? { ...participantsIn(it), sidecars: [...holds.vacating] } : participantsIn(it);
    return admit(holds, widened, call, settings.clock, take);
  }
}

function withOwner(route: Route, payload: unknown): Participants {
  const owner = payload === undefined ? undefined : ownerFor(route, payload);
  return owner ? { steps: [...route.steps, owner], sidecars: [...route.sidecars, owner.sidecar] } : route;
}

/** It is called as a pipe is read, which a throw would break off. The first is reported. */
function contained(onProgress: (progress: Progress) => unknown, { events }: CallContext): Call['onProgress'] {
  let hasThrown = false;
  return (progress) => {
    new Promise((resolve) => resolve(onProgress(progress))).catch((thrown: unknown) => {
      const facts = { doing: "The caller's `onProgress` threw", hint: 'Catch its errors. The call goes on.' };
      if (!hasThrown) events.warn(toPillionError(thrown, 'INVALID_OPTIONS', facts));
      hasThrown = true;
    });
  };
}

function payloadOf(point: string, checked: Validation<unknown>): LazyPayload {
  if (checked.problem !== undefined) throw invalidPayload(point, checked.problem);
  return new LazyPayload(point, checked.value);
}

function tooManyDeferred(point: string): PillionError {
  return new PillionError('OBSERVATIONS_DROPPED', {
    message: `An observation of "${point}" was dropped: ${observerLimits.queued} are already waiting.`,
    hint: 'They wait for an asynchronous schema, or for the successor of a stop-first extension.',
  });
}

function cancelled(name: string): PillionError {
  return new PillionError('ABORTED', {
    message: `The stream from "${name}" was cancelled.`,
    hint: 'Its reader has stopped reading.',
  });
}
