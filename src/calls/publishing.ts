import type { Sidecar } from '../actors/sidecar/sidecar.js';
import { hostStopped } from '../actors/sidecar/sidecar-errors.js';
import { admit } from './admission.js';
import type { Generation } from '../generations/generation.js';
import { isEventKind, type EventHeader } from '../contract/bus-event.js';
import { PillionError } from '../base/errors.js';
import { invalidOptions } from '../base/options.js';
import { Call } from '../ports/work.js';
import type { EventListener } from './event-bus.js';
import { observerLimits } from '../actors/sidecar/observer-queue.js';
import type { CallOptions } from '../contract/calls.js';
import { checkCallOptions } from './call-options.js';
import type { CallContext } from './context.js';

const EVENT_TIMEOUT_MS = 5_000;

/**
 * An event goes to the generation that is active, whoever publishes it: so each extension hears it once.
 *
 * @param from Gives it its scope, and its depth in a cascade of events.
 */
export function publishOn(
  context: CallContext,
  kind: string,
  payload: unknown,
  from: Call,
  extension?: string,
) {
  const { bus, holds } = context;
  if (bus.isClosed) throw hostStopped();
  const generation = holds.active?.number ?? 0;
  const { header, json } = bus.stamp(kind, payload, { generation, extension, scope: from.scope });
  const enqueue = (sidecar: Sidecar) => {
    if (!sidecar.greeting?.wantsEvent?.(header)) return;
    const call = new Call(from.scope, from.meta, from.depth);
    context.eventQueue(sidecar).add({ point: kind, json, timeoutMs: EVENT_TIMEOUT_MS, call, header });
  };
  for (const sidecar of holds.active?.sidecars ?? []) {
    if (!sidecar.gate.isClosed) enqueue(sidecar);
    else if (sidecar.greeting?.wantsEvent?.(header)) keepForSuccessor(context, sidecar, header, enqueue);
  }
  bus.tell(header, payload);
  return header.seq;
}

/** For what the runtime itself has to tell, from places that must not throw. */
export function announceOn(context: CallContext, kind: string, payload: object): void {
  try {
    if (!context.bus.isClosed) publishOn(context, kind, payload, new Call());
  } catch (error) {
    context.events.warn(error as PillionError);
  }
}

/** During a stop-first handover, the extension has no process that could take an event. */
function keepForSuccessor(
  context: CallContext,
  sidecar: Sidecar,
  { kind }: EventHeader,
  enqueue: (sidecar: Sidecar) => void,
): void {
  const { holds, deferredEmits, settings } = context;
  const { id } = sidecar;
  if (deferredEmits.size >= observerLimits.queued) return sidecar.warn(tooManyKept(id, kind));
  const routeIn = ({ sidecars }: Generation) => ({
    steps: [],
    sidecars: sidecars.filter((it) => it.id === id),
  });
  context.defer(
    admit(holds, routeIn, new Call(), settings.clock, (it) => routeIn(it).sidecars.forEach(enqueue)),
  );
}

export function subscribeOn(
  { bus }: CallContext,
  kinds: string | readonly string[],
  listener: EventListener,
  options?: Pick<CallOptions, 'scope'>,
): () => void {
  const patterns = [kinds].flat();
  if (patterns.length === 0 || !patterns.every(isEventKind))
    throw invalidOptions(
      "subscribe: expected a kind such as 'note.saved', 'note.*' or '*', or a list of them",
    );
  if (typeof listener !== 'function') throw invalidOptions('subscribe: expected a function after the kinds');
  checkCallOptions('subscribe', options);
  return bus.subscribe({ patterns, listener, scope: options?.scope });
}

function tooManyKept(extension: string, kind: string): PillionError {
  return new PillionError('EVENTS_DROPPED', {
    extension,
    message: `"${extension}" has lost the event "${kind}": ${observerLimits.queued} already wait for its successor.`,
    hint: 'A stop-first extension must start quickly, since its events are kept meanwhile.',
    details: { dropped: 1 },
  });
}
