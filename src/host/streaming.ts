import { defer, finalize, of, switchMap, tap, type Observable } from 'rxjs';
import type { Itinerary } from '../generations/admission.js';
import type { ModelSource } from '../generations/models.js';
import type { StreamOrder, StreamSink } from '../protocol/dialect.js';
import { PillionError } from '../protocol/errors.js';
import { modelRequest, type Chunk } from '../protocol/schemas/provider.js';
import { suggest } from '../protocol/suggest.js';
import { decode } from '../protocol/validate.js';
import { Work, type Call } from '../protocol/work.js';
import { openHostStream } from '../streams/host-provider.js';
import { orderedChunks, type Demand } from '../streams/ordered-chunks.js';
import type { Runtime } from './runtime.js';

/** A stream cannot do without its provider, and waits for a restart as long as a start may take. */
export function itineraryOf({ sidecar, ref }: ModelSource, { settings }: Runtime): Itinerary {
  const steps = sidecar
    ? [{ sidecar, what: `"${ref}"`, timeoutMs: settings.timeouts.startMs, required: true }]
    : [];
  return { steps, sidecars: sidecar ? [sidecar] : [] };
}

export function orderOf(
  { model, ref }: ModelSource,
  request: unknown,
  effort: string | undefined,
): StreamOrder {
  const decoded = decode(modelRequest, request, 'request');
  const isOffered = effort === undefined || !model.efforts?.length || model.efforts.includes(effort);
  if (decoded.problem === undefined && isOffered)
    return { model, request: decoded.value, effort: effort ?? (model.defaultEffort || undefined) };
  throw new PillionError('INVALID_PAYLOAD', {
    message: `The request for "${ref}" is not valid: ${decoded.problem ?? `it has no effort "${effort}". ${suggest(effort ?? '', model.efforts ?? [])}`}`,
    hint: 'Pass { messages }, with tools, maxTokens, temperature and responseFormat as needed.',
  });
}

/** One stream on one generation. */
export function streamOn(
  runtime: Runtime,
  source: ModelSource,
  order: StreamOrder,
  call: Call,
  demand: Demand,
): Observable<Chunk> {
  const { clock, timeouts } = runtime.settings;
  const { ref: model, sidecar, provider } = source;
  const extension = sidecar?.id;
  const idle = () =>
    new PillionError('STREAM_IDLE', {
      extension,
      message: `The stream from "${model}" sent nothing for ${timeouts.streamIdleMs} ms.`,
      hint: 'It was cancelled. If the model needs longer to think, raise timeouts.streamIdleMs.',
    });

  const chunks$ = defer(() => {
    if (call.failure) throw call.failure;
    const session = sidecar?.sessionFor(true);
    if (sidecar && !session) throw sidecar.downError();
    const work =
      sidecar?.begin(call, timeouts.streamIdleMs, idle) ?? new Work(call, timeouts.streamIdleMs, clock, idle);
    const open = (sink: StreamSink) =>
      provider ? openHostStream(provider, order, sink, call) : session!.openStream(order, sink, work);
    return orderedChunks({ model, extension, work, open }, demand, clock).pipe(
      finalize(() => (sidecar ? sidecar.end(work) : work.finish())),
    );
  });

  const [step] = itineraryOf(source, runtime).steps;
  const ready$ = step?.sidecar.isReturning ? defer(() => step.sidecar.whenUp(step, call)) : of(undefined);
  return traced(ready$.pipe(switchMap(() => chunks$)), runtime, source, call);
}

/** Counts even while nobody listens: a stream lasts long enough for a listener to arrive in its middle. */
function traced(
  stream$: Observable<Chunk>,
  { events, settings }: Runtime,
  { ref, sidecar }: ModelSource,
  call: Call,
) {
  const progress = (call.progress = { began: settings.clock.now(), chunks: 0 });
  const finish = (outcome: 'completed' | 'cancelled' | 'failed', error?: PillionError) =>
    events.emit({
      type: 'stream.finished',
      model: ref,
      generation: call.generation?.number ?? 0,
      durationMs: settings.clock.now() - progress.began,
      outcome,
      chunks: progress.chunks,
      ...(sidecar && { extension: sidecar.id }),
      ...(call.scope !== undefined && { scope: call.scope }),
      ...(error && { error: error.toJSON() }),
    });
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
