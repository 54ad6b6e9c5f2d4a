import { matchesKind, type BusEvent } from '../contract/bus-event.js';
import type { Call } from './call.js';
import { CallContext } from './context.js';
import type { EventHandler } from './types.js';

/** Runs each handler whose pattern fits, in the order written. One that throws does not cost the others the event. */
export async function handleEvent(
  handlers: Readonly<Record<string, EventHandler>>,
  event: BusEvent,
  call: Call,
): Promise<void> {
  const failures: unknown[] = [];
  for (const [pattern, handler] of Object.entries(handlers)) {
    try {
      if (matchesKind(pattern, event.kind)) await handler(event, new CallContext(call));
    } catch (thrown) {
      failures.push(thrown);
    }
  }
  if (failures.length > 0) throw failures[0];
}
