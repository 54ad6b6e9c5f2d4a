import { defer, finalize, from, map, switchMap, tap, type Observable } from 'rxjs';
import type { Sidecar } from '../actors/sidecar/sidecar.js';
import type { Route } from '../actors/sidecar/gate.js';
import type { ModelSource } from '../generations/models.js';
import type { Item, Peer, StreamHandle, StreamRequest, StreamSink } from '../ports/peer.js';
import { LONGEST_TIMER_MS } from '../base/clock.js';
import { PillionError } from '../base/errors.js';
import { invalidOptions } from '../base/options.js';
import { modelRequest, type Chunk } from '../contract/schemas/provider.js';
import { suggest } from '../base/suggest.js';
import { decode } from '../base/validate.js';
import { Work, type Call } from '../ports/work.js';
import { openHostStream } from './host-provider.js';
import { orderedChunks, type Demand } from './ordered-chunks.js';
import { asRefusal, reportInvoke, invocationOf } from './invocation.js';
import type { CallContext } from './context.js';
import type { Checked, Invoke } from './target.js';
import { definedFields } from '../base/collections.js';

/** A stream cannot do without its provider, and waits for a restart as long as a start may take. */
export function streamRouteOf({ sidecar, ref }: ModelSource, { settings }: CallContext): Route {
  if (!sidecar) return { steps: [], sidecars: [] };
  const step = { sidecar, what: `"${ref}"`, timeoutMs: settings.timeouts.startMs, required: true };
  return { steps: [step], sidecars: [sidecar] };
}

export function streamRequestOf(
  { model, ref }: ModelSource,
  request: unknown,
  effort: string | undefined,
): StreamRequest {
  const decoded = decode(modelRequest, request, 'request');
  const isOffered = effort === undefined || !model.efforts?.length || model.efforts.includes(effort);
  if (decoded.problem === undefined && isOffered)
    return { model, request: decoded.value, effort: effort ?? (model.defaultEffort || undefined) };
  throw new PillionError('INVALID_PAYLOAD', {
    message: `The request for "${ref}" is not valid: ${decoded.problem ?? `it has no effort "${effort}". ${suggest(effort ?? '', model.efforts ?? [])}`}`,
    hint: 'Pass { messages }, with tools and settings such as maxTokens as needed.',
  });
}

/** Where a stream comes from, and who hears of its end. */
interface Supplier<T> {
  /** As in `The stream from <name>`. */
  readonly name: string;
  readonly sidecar: Sidecar | undefined;
  readonly idleMs: number;
  readonly idleHint: string;
  /** How long it waits for a restart. */
  readonly patienceMs: number;
  /** It only waits for news, for as long as its reader likes. So it takes no turn, and `callMs` does not end it. */
  readonly isSubscription?: boolean;
  open(sink: StreamSink<T>, peer: Peer | undefined, work: Work): StreamHandle;
}

type Outcome = 'completed' | 'cancelled' | 'failed';

/** One model's stream on one generation. */
export function streamOn(
  context: CallContext,
  { ref, sidecar, provider }: ModelSource,
  request: StreamRequest,
  call: Call,
  demand: Demand,
): Observable<Chunk> {
  const { events, settings } = context;
  if (call.span) call.span.target = { id: ref, extension: sidecar?.id };
  const supplier: Supplier<Chunk> = {
    name: `"${ref}"`,
    sidecar,
    idleMs: settings.timeouts.streamIdleMs,
    patienceMs: settings.timeouts.startMs,
    idleHint: 'If the model needs longer to think, raise timeouts.streamIdleMs.',
    open: (sink, peer, work) =>
      provider
        ? openHostStream(provider, request, sink, call)
        : peer!.models!.openStream(request, sink, work),
  };
  return traced(chunksOf(context, supplier, call, demand), context, call, (began, outcome, error) =>
    events.emit({
      type: 'stream.finished',
      model: ref,
      generation: call.generation?.number ?? 0,
      durationMs: settings.clock.now() - began,
      outcome,
      chunks: call.progress!.chunks,
      ...definedFields({ extension: sidecar?.id, scope: call.scope, error: error?.toJSON() }),
    }),
  );
}

/** One operation's stream on one generation. */
export function invokeStreamOn(invoke: Invoke, input: unknown, demand: Demand): Observable<unknown> {
  const { context, target, call } = invoke;
  if (call.span) call.span.target = target.entry.listed;
  const open = (checked: Checked) => {
    try {
      target.hosted.kind.authorize?.(invocationOf(invoke, checked));
    } catch (thrown) {
      throw asRefusal(thrown, target);
    }
    const supplier: Supplier<Item> = {
      name: target.what,
      sidecar: target.sidecar,
      idleMs: target.timeoutMs,
      patienceMs: target.timeoutMs,
      isSubscription: target.spec.timeoutMs === LONGEST_TIMER_MS,
      idleHint: 'If it needs longer, pass timeoutMs.',
      open: (sink, peer, work) => peer!.contributions!.invokeStream!(checked.request, sink, work),
    };
    return chunksOf(context, supplier, call, demand);
  };
  const checkItem = ({ value }: Item) => {
    const item = target.checkOutput(value, 'item');
    if (!(item instanceof Promise)) return item;
    item.catch(() => {});
    throw invalidOptions(
      `The output schema of ${target.what} must not be asynchronous, or throw: it streams.`,
    );
  };
  const items$ = defer(async () => target.checkInput(input)).pipe(switchMap(open), map(checkItem));
  return traced(items$, context, call, (...ending) => reportInvoke(invoke, ...ending));
}

function chunksOf<T extends object>(
  context: CallContext,
  supplier: Supplier<T>,
  call: Call,
  demand: Demand,
): Observable<T> {
  const { clock } = context.settings;
  const { name, sidecar } = supplier;
  const limited = supplier.isSubscription ? undefined : sidecar;
  const idleMs = Math.min(supplier.idleMs, limited?.spec.limits.callMs ?? Infinity);
  const idleHint =
    idleMs < supplier.idleMs ? 'If it needs longer, raise its limits.callMs.' : supplier.idleHint;
  const extension = sidecar?.id;
  const idle = () =>
    new PillionError('STREAM_IDLE', {
      extension,
      message: `The stream from ${name} sent nothing for ${idleMs} ms.`,
      hint: `It was cancelled. ${idleHint}`,
    });

  const chunks$ = defer(() => {
    if (call.failure) throw call.failure;
    const peer = sidecar?.peerFor(true);
    if (sidecar && !peer) throw sidecar.downError();
    const work = sidecar?.begin(call, idleMs, idle) ?? new Work(call, idleMs, clock, idle);
    const open = (sink: StreamSink<T>) => supplier.open(sink, peer, work);
    return orderedChunks({ name, extension, work, open }, demand, clock).pipe(
      tap(() => sidecar?.stalls.noteProgress()),
      finalize(() => (sidecar ? sidecar.end(work) : work.finish())),
    );
  });

  const request = { what: name, timeoutMs: supplier.patienceMs, required: true };
  const whenUp = (up: Sidecar, then$: Observable<T>) =>
    defer(() => up.whenUp(request, call)).pipe(switchMap(() => then$));
  const onceUp = () => (sidecar?.isReturning ? whenUp(sidecar, chunks$) : chunks$);
  const turns = limited?.turns;
  if (!turns) return onceUp();
  const inTurn$ = defer(() => {
    const turn = turns.take({ what: name, timeoutMs: supplier.idleMs }, call);
    return from(turn.begun).pipe(switchMap(onceUp), finalize(turn.end));
  });
  // The wait for a turn has a deadline, which a wake must not use up.
  return limited.isDormant ? whenUp(limited, inTurn$) : inTurn$;
}

/** Counts even while nobody listens: a stream lasts long enough for a listener to arrive in its middle. */
function traced<T>(
  stream$: Observable<T>,
  { settings }: CallContext,
  call: Call,
  report: (began: number, outcome: Outcome, error?: PillionError) => void,
): Observable<T> {
  const progress = (call.progress = { began: settings.clock.now(), chunks: 0 });
  const finish = (outcome: Outcome, error?: PillionError) => report(progress.began, outcome, error);
  return stream$.pipe(
    tap({
      next: () => progress.chunks++,
      complete: () => finish('completed'),
      unsubscribe: () => finish('cancelled'),
      error: (error: PillionError) =>
        error.code === 'ABORTED' ? finish('cancelled') : finish('failed', error),
    }),
  );
}
