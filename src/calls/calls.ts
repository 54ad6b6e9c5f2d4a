import { AsyncLocalStorage } from 'node:async_hooks';
import { defer, from, isObservable, Observable, switchAll, tap } from 'rxjs';
import type { Contribution } from '../contract/kind.js';
import { isClear, type Route } from '../actors/sidecar/gate.js';
import { replacedFirst } from '../actors/sidecar/sidecar-errors.js';
import { admit } from './admission.js';
import { ownerFor, type HookRoute } from '../generations/route.js';
import type { Generation } from '../generations/generation.js';
import type { Hold } from '../generations/holds.js';
import type { ListedModel } from '../generations/models.js';
import { abortError, attempt, PillionError, toPillionError } from '../base/errors.js';
import type { Progress } from '../contract/schemas/contributions.js';
import { validate } from '../base/validate.js';
import type { Span, SpanEnd, SpanStart } from '../ports/spans.js';
import { Call, type Work } from '../ports/work.js';
import { ModelStream } from './model-stream.js';
import type { Demand } from './ordered-chunks.js';
import { ownContribution, type OwnInvokeOptions } from './own-contribution.js';
import { payloadOf } from './payload.js';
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
import { invokeStreamOn, streamRouteOf, streamRequestOf, streamOn } from './streaming.js';
import { Target } from './target.js';
import type { HostCalls } from './api.js';
import type { HookPoints } from '../contract/hook-point.js';

/** Observations that wait for an asynchronous schema. */
const MOST_DEFERRED = 65_536;

type CallStart = Omit<Extract<SpanStart, { type: 'call' }>, 'type' | 'scope' | 'callId' | 'depth'>;

/** Where calls come from: the host itself, a pin, or a service handler. */
export interface Origin {
  readonly scope?: string;
  readonly meta?: unknown;
  /** Above 0, calls are part of one that is already in flight. */
  readonly depth: number;
  readonly outer?: readonly Work[];
  /** That of the call which these are part of. */
  readonly span?: Span;
  /** The generation that calls must use, if not the active one. Throws when the origin can no longer be used. */
  generation(): Generation | undefined;
  /** Offered the generation that a call would take. It answers with the one that it is tied to from now on. */
  took?(generation: Generation): { readonly generation: Generation };
}

/** The calls of a host, a pin or a handler. Each takes one generation, and holds that until its end. */
export function callsFrom(context: CallContext, origin: Origin): HostCalls<HookPoints> {
  const { holds, settings, spans } = context;

  async function intercept(
    point: string,
    value: unknown,
    options?: InterceptOptions,
  ): Promise<InterceptResult> {
    const checked = validate(current().route(point).point.payload, value, 'payload');
    const known = checked instanceof Promise ? undefined : payloadOf(point, checked);
    const call = createCall('intercept', options);
    if (spans.active) follow(call, { method: 'intercept', name: point, input: value });
    const asked = (generation: Generation) => withOwner(generation.route(point), known?.value);
    return await underHold(point, call, options?.signal, asked, async (generation) => {
      // A schema that waits does so under the hold: the call is in flight, whatever becomes of its pin.
      const payload = known ?? payloadOf(point, await checked);
      if (call.failure) throw call.failure;
      return await new Interception(context, generation, generation.route(point), payload, call).run();
    });
  }

  function emit(point: string, value: unknown, options?: InterceptOptions): void {
    const generation = current();
    const route = generation.route(point);
    const checked = validate(route.point.payload, value, 'payload');
    const call = createCall('emit', options);
    const known = checked instanceof Promise ? undefined : payloadOf(point, checked);
    // The host does not wait for those who are told, and neither does its span.
    if (spans.active)
      follow(call, { method: 'emit', name: point, input: value }).end({ generation: generation.number });
    if (known) {
      call.generation = generation;
      return tellObservers(context, route, known, call);
    }

    // It has to wait for its schema, and the host does not wait with it.
    if (context.deferredEmits.size >= MOST_DEFERRED) return context.events.warn(tooManyDeferred(point));
    const told = () => ({ steps: [], sidecars: [] });
    const tell = async (it: Generation) =>
      tellObservers(context, it.route(point), payloadOf(point, await checked), call);
    context.defer(underHold(point, call, undefined, told, tell));
  }

  function publish(kind: string, payload: unknown, options?: CallOptions): number {
    // A released pin throws here.
    origin.generation();
    const call = createCall('publish', options);
    if (!spans.active) return publishOn(context, kind, payload, call);
    const span = follow(call, { method: 'publish', name: kind, input: payload });
    const generation = holds.active?.number;
    try {
      const output = publishOn(context, kind, payload, call);
      span.end({ output, generation });
      return output;
    } catch (error) {
      span.end({ error: error as PillionError, generation });
      throw error;
    }
  }

  function stream(model: string, request: unknown, options?: StreamOptions): ModelStream {
    return openStream(
      { method: 'stream', name: model, input: request },
      model,
      options,
      (generation) => streamRouteOf(generation.models.find(model), context),
      (generation, call, demand) => {
        const source = generation.models.find(model);
        return streamOn(context, source, streamRequestOf(source, request, options?.effort), call, demand);
      },
    );
  }

  function list(kind: string): ListedModel[] | Contribution[] {
    const generation = current();
    origin.took?.(generation);
    return kind === 'models' ? generation.models.list() : generation.contributions(kind).list();
  }

  function find(kind: string, id: string): Contribution | undefined {
    const generation = current();
    origin.took?.(generation);
    return generation.contributions(kind).get(id)?.listed;
  }

  function invoke(
    kind: string,
    id: string,
    input: unknown,
    options?: InvokeOptions,
  ): Promise<unknown> | ModelStream<unknown> {
    const { operations, defaultOperation = '', lifecycle } = settings.kinds[kind] ?? {};
    const operation = options?.operation ?? defaultOperation;
    const needsItRunning = lifecycle && ![lifecycle.start, lifecycle.stop, 'status'].includes(operation);
    // A released pin is refused further down, as any other call of its is.
    if (needsItRunning && attempt(() => runsInActive(kind, String(id), lifecycle.start))) {
      const unpinned = callsFrom(context, { ...origin, generation: () => undefined, took: undefined });
      return unpinned.invoke(kind as never, id, input as never, options) as never;
    }
    const name = `${kind}/${id}`;
    const own = (options as OwnInvokeOptions | undefined)?.[ownContribution];
    const targetIn = (generation: Generation) => {
      const table = generation.contributions(kind);
      return new Target(context, generation, own ? table.entryFor(own) : table.find(String(id)), options);
    };
    if (operations?.[operation]?.streams) {
      const start = { method: 'invoke', kind, name: id, operation, input } as const;
      return openStream(start, name, options, targetIn, (generation, call, demand) =>
        invokeStreamOn({ context, target: targetIn(generation), call, options, skipped: [] }, input, demand),
      );
    }
    return (async () => {
      const call = createCall('invoke', options);
      if (spans.active) follow(call, { method: 'invoke', kind, name: id, operation, input });
      return await underHold(name, call, options?.signal, targetIn, (generation) =>
        invokeOn({ context, target: targetIn(generation), call, options, skipped: [] }, input),
      );
    })();
  }

  /** What starts and stops runs only in the active generation, so the calls of an older one must go there. */
  function runsInActive(kind: string, id: string, start: string): boolean {
    const { sidecar, listed } = origin.generation()?.contributions(kind).get(id) ?? {};
    // A handover waits for the calls in flight, so one that is part of such a call cannot wait for it.
    const hasLeft = sidecar?.isSuperseded || (sidecar?.gate.isClosed && origin.depth === 0);
    if (!hasLeft || !listed?.operations.includes(start)) return false;
    return holds.active?.contributions(kind).get(id)?.listed.extension === listed.extension;
  }

  /** Runs a call under a hold on its generation, and under its caller's signal. */
  async function underHold<T>(
    name: string,
    call: Call,
    signal: AbortSignal | undefined,
    routeIn: (generation: Generation) => Route,
    run: (generation: Generation) => Promise<T>,
  ): Promise<T> {
    const unlisten = abortOn(call, signal);
    const { span } = call;
    let hold: Hold | undefined;
    try {
      const output = await takeHold('call', name, call, routeIn, (taken) => run((hold = taken).generation));
      span?.end({ output, generation: call.generation?.number });
      return output;
    } catch (error) {
      span?.end({ error: error as PillionError, generation: call.generation?.number });
      throw error;
    } finally {
      unlisten?.();
      if (hold) holds.release(hold);
    }
  }

  function openStream<T>(
    start: CallStart,
    name: string,
    options: CallOptions | undefined,
    routeIn: (generation: Generation) => Route,
    open: (generation: Generation, call: Call, demand: Demand) => Observable<T>,
  ): ModelStream<T> {
    // It begins when it is read, which may be far from where it was asked for.
    const asCaller = spans.active && AsyncLocalStorage.snapshot();
    return new ModelStream(
      (demand) =>
        new Observable<T>((subscriber) => {
          const call = createCall(start.method, options);
          if (asCaller) asCaller(follow, call, start);
          subscriber.add(abortOn(call, options?.signal));
          const begin = (hold: Hold) => {
            // Released even if the reader has gone by now; and last, since that may stop the sidecar.
            subscriber.add(() => holds.release(hold));
            return defer(() => open(hold.generation, call, demand));
          };
          const chunks$ = defer(() => {
            const begun = takeHold('stream', name, call, routeIn, begin);
            return isObservable(begun) ? begun : from(begun).pipe(switchAll());
          });
          // A reader that leaves also ends any wait.
          const read$ = chunks$.pipe(tap({ unsubscribe: () => call.abort(cancelled(name)) }));
          return (call.span ? followed(read$, call, call.span) : read$).subscribe(subscriber);
        }),
      options?.signal,
    );
  }

  function current(): Generation {
    const active = context.activeGeneration();
    return origin.generation() ?? active;
  }

  function createCall(method: CallMethod, options: InvokeOptions | undefined): Call {
    checkCallOptions(method, options);
    const { scope = origin.scope, meta = origin.meta, signal, callId, onProgress } = options ?? {};
    if (signal?.aborted) throw abortError(signal);
    const call = new Call(scope, meta, origin.depth);
    if (origin.outer) call.outer = origin.outer;
    call.callId = callId;
    call.onProgress = onProgress && contained(onProgress, context);
    return call;
  }

  function follow(call: Call, start: CallStart): Span {
    const { scope, callId, depth } = call;
    return spans.begin(call, { type: 'call', ...start, scope, callId, depth }, origin.span);
  }

  /** Calls `begin` with a hold: at once, unless a sidecar that the call needs is being restarted or handed over. */
  function takeHold<T>(
    kind: Hold['kind'],
    name: string,
    call: Call,
    routeIn: (generation: Generation) => Route,
    begin: (hold: Hold) => T,
  ): T | Promise<T> {
    const take = (offered: Generation) => {
      // A pin may have been released while the call waited, and the call is still its to finish.
      const generation = origin.took?.(offered).generation ?? offered;
      call.generation = generation;
      return begin(holds.take({ kind, name, generation, call, sidecars: routeIn(generation).sidecars }));
    };

    const generation = current();
    const route = routeIn(generation);
    if (origin.generation()) {
      // A pinned call cannot move to a successor, so it does not wait for one.
      const closed = route.steps.find(({ sidecar }) => sidecar.gate.isClosed);
      if (closed && origin.depth === 0) throw replacedFirst(closed.sidecar.id);
      return take(generation);
    }
    const mustWait = !isClear(route) || (origin.took !== undefined && holds.vacating.size > 0);
    if (!mustWait) return take(generation);
    // A pin that has no generation yet waits out a whole handover: its later calls may need the successor.
    const widened = (it: Generation) =>
      origin.took ? { ...routeIn(it), sidecars: [...holds.vacating] } : routeIn(it);
    return admit(holds, widened, call, settings.clock, take);
  }

  return { intercept, emit, publish, stream, list, find, invoke } as HostCalls<HookPoints>;
}

function followed<T>(items$: Observable<T>, call: Call, span: Span): Observable<T> {
  const end = (error?: SpanEnd['error']) => span.end({ error, generation: call.generation?.number });
  return items$.pipe(
    tap({ next: (item) => span.item(item), error: end, complete: end, finalize: () => end(call.failure) }),
  );
}

function withOwner(route: HookRoute, payload: unknown): Route {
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

function tooManyDeferred(point: string): PillionError {
  return new PillionError('OBSERVATIONS_DROPPED', {
    message: `An observation of "${point}" was dropped: ${MOST_DEFERRED} are already waiting.`,
    hint: 'They wait for an asynchronous schema.',
  });
}

function cancelled(name: string): PillionError {
  return new PillionError('ABORTED', {
    message: `The stream from "${name}" was cancelled.`,
    hint: 'Its reader has stopped reading.',
  });
}
