import { hostStopped } from '../actors/sidecar/sidecar-errors.js';
import { isEventKind, type EventHeader } from '../contract/bus-event.js';
import { PillionError } from '../base/errors.js';
import { invalidOptions } from '../base/options.js';
import { Call } from '../ports/work.js';
import type { EventListener } from './event-bus.js';
import type { CallOptions } from '../contract/calls.js';
import { checkCallOptions } from './call-options.js';
import type { CallContext } from './context.js';

const EVENT_TIMEOUT_MS = 5_000;

/**
 * An event goes to the generation that is active, whoever publishes it: so each extension hears it once.
 * If one has no room for it, the others hear it all the same, and then this throws.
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
  const missedBy: string[] = [];
  for (const sidecar of holds.active?.sidecars ?? []) {
    if (!sidecar.greeting?.wantsEvent?.(header)) continue;
    const call = new Call(from.scope, from.meta, from.depth);
    call.span = from.span;
    const timeoutMs = EVENT_TIMEOUT_MS;
    const event = { sidecar, sender: extension, point: kind, json, timeoutMs, call, header };
    if (!context.deliveries.publish(event)) missedBy.push(sidecar.id);
  }
  bus.tell(header, payload);
  if (missedBy.length > 0) throw noRoom(header, missedBy);
  return header.seq;
}

function noRoom({ kind, seq }: EventHeader, missedBy: readonly string[]): PillionError {
  return new PillionError('EVENTS_DROPPED', {
    extension: missedBy[0],
    message: `The event "${kind}" was refused by the full queue of ${missedBy.map((id) => `"${id}"`).join(' and ')}. All others who listen have it.`,
    hint: 'Publish less at once: a host can await flush() between batches.',
    details: { seq, missedBy },
  });
}

/** For what the runtime itself has to tell, from places that must not throw. */
export function announceOn(context: CallContext, kind: string, payload: object): void {
  try {
    if (!context.bus.isClosed) publishOn(context, kind, payload, new Call());
  } catch (error) {
    // A full queue reports its own losses, and not one by one.
    if ((error as PillionError).code !== 'EVENTS_DROPPED') context.events.warn(error as PillionError);
  }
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
