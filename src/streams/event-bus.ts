import {
  isEventKind,
  KIND_RULE,
  matchesKind,
  type BusEvent,
  type EventHeader,
} from '../protocol/bus-event.js';
import { messageOf, PillionError } from '../protocol/errors.js';
import type { Lane, Observation } from './observer-queue.js';

export type EventListener = (event: BusEvent) => unknown;

/** An event on its way to one sidecar. `json` is its payload, or empty for none. */
export interface QueuedEvent extends Observation {
  readonly header: EventHeader;
}

/** One at a time, so that they are handled in the order of their numbers. */
export const eventLane: Lane<QueuedEvent> = {
  noun: 'events',
  code: 'EVENTS_DROPPED',
  inFlight: 1,
  what: (kind) => `the event "${kind}"`,
  send: async (session, { header, json }, work) => session.deliverEvent?.(header, json || undefined, work),
};

interface Subscriber {
  readonly patterns: readonly string[];
  readonly scope: string | undefined;
  readonly listener: EventListener;
}

/** Numbers the events of one host, and tells the host's own listeners. */
export class EventBus {
  readonly #subscribers = new Set<Subscriber>();
  /** What a listener publishes waits here, so that every listener hears the same order. */
  readonly #untold: BusEvent[] = [];
  #seq = 0;
  isClosed = false;

  constructor(private readonly warn: (error: PillionError) => void) {}

  /** Throws, and spends no number, for what is not an event. */
  stamp(kind: string, payload: unknown, origin: Pick<BusEvent, 'generation' | 'extension' | 'scope'>) {
    if (!isEventKind(kind)) throw invalidEvent(`kind: ${KIND_RULE}`);
    const json = payload === undefined ? '' : serialize(payload);
    const { generation, extension, scope } = origin;
    const header: EventHeader = {
      kind,
      seq: ++this.#seq,
      at: Date.now(),
      generation,
      ...(extension !== undefined && { extension }),
      ...(scope !== undefined && { scope }),
    };
    return { header, json };
  }

  tell(header: EventHeader, payload: unknown): void {
    if (this.#subscribers.size === 0 || this.#untold.push({ ...header, payload }) > 1) return;
    for (const event of this.#untold) {
      for (const { patterns, scope, listener } of this.#subscribers) {
        const isInScope = scope === undefined || event.scope === undefined || scope === event.scope;
        if (isInScope && patterns.some((pattern) => matchesKind(pattern, event.kind)))
          void this.#call(listener, event);
      }
    }
    this.#untold.length = 0;
  }

  subscribe(subscriber: Subscriber): () => void {
    if (!this.isClosed) this.#subscribers.add(subscriber);
    return () => void this.#subscribers.delete(subscriber);
  }

  close(): void {
    this.isClosed = true;
    this.#subscribers.clear();
  }

  async #call(listener: EventListener, event: BusEvent): Promise<void> {
    try {
      await listener(event);
    } catch (cause) {
      this.warn(
        new PillionError('LISTENER_FAILED', {
          message: `A listener of the host failed on the event "${event.kind}": ${messageOf(cause)}`,
          hint: 'The fault is in a function passed to host.subscribe. It stays subscribed.',
          cause,
        }),
      );
    }
  }
}

function serialize(payload: unknown): string {
  let json: string | undefined;
  try {
    json = JSON.stringify(payload);
  } catch (cause) {
    throw invalidEvent(`payload: it is not JSON: ${messageOf(cause)}`);
  }
  if (json === undefined) throw invalidEvent('payload: it is not JSON');
  return json;
}

function invalidEvent(problem: string): PillionError {
  return new PillionError('INVALID_PAYLOAD', {
    message: `The event is not valid: ${problem}`,
    hint: "Pass a kind and any JSON, as in publish('note.saved', { id }).",
  });
}
