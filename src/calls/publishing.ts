import { hostStopped } from '../actors/sidecar/sidecar-errors.js';
import { isEventKind } from '../contract/bus-event.js';
import type { PillionError } from '../base/errors.js';
import { invalidOptions } from '../base/options.js';
import { Call } from '../ports/work.js';
import type { EventListener } from './event-bus.js';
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
  for (const sidecar of holds.active?.sidecars ?? []) {
    if (!sidecar.greeting?.wantsEvent?.(header)) continue;
    const call = new Call(from.scope, from.meta, from.depth);
    const timeoutMs = EVENT_TIMEOUT_MS;
    context.deliveries.publish({ sidecar, sender: extension, point: kind, json, timeoutMs, call, header });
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
