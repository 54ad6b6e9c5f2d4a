import {
  isEventKind,
  KIND_RULE,
  matchesKind,
  type BusEvent,
  type EventHeader,
} from '../contract/bus-event.js';
import { messageOf, PillionError } from '../base/errors.js';
import { toJson } from '../base/json.js';
import { MAX_CASCADE } from '../base/limits.js';
import type { Lane, Observation } from '../actors/sidecar/observer-queue.js';
import { definedFields } from '../base/collections.js';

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
  send: async (peer, { header, json }, work) => peer.events?.deliverEvent(header, json || undefined, work),
  overflowed: ({ sidecar, header }) => sidecar.instance?.peer.events?.missedEvent?.(header),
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
  readonly #untold: { readonly event: BusEvent; readonly depth: number }[] = [];
  /** How many events, through the listeners that heard them, have led to one that is published now. */
  #depth = 0;
  #seq = 0;
  isClosed = false;

  constructor(private readonly warn: (error: PillionError) => void) {}

  /** Throws, and spends no number, for what is not an event. */
  stamp(kind: string, payload: unknown, origin: Pick<BusEvent, 'generation' | 'extension' | 'scope'>) {
    if (!isEventKind(kind)) throw invalidEvent(`kind: ${KIND_RULE}`);
    if (this.#depth >= MAX_CASCADE) throw endlessEcho(kind);
    const json = payload === undefined ? '' : serialize(payload);
    const header: EventHeader = { kind, seq: ++this.#seq, at: Date.now(), ...definedFields(origin) };
    return { header, json };
  }

  tell(header: EventHeader, payload: unknown): void {
    if (this.#subscribers.size === 0) return;
    if (this.#untold.push({ event: { ...header, payload }, depth: this.#depth }) > 1) return;
    for (const { event, depth } of this.#untold) {
      this.#depth = depth + 1;
      for (const { patterns, scope, listener } of this.#subscribers) {
        const isInScope = scope === undefined || event.scope === undefined || scope === event.scope;
        if (isInScope && patterns.some((pattern) => matchesKind(pattern, event.kind)))
          void this.#call(listener, event);
      }
    }
    this.#untold.length = this.#depth = 0;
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
  try {
    return toJson(payload, 'payload');
  } catch (cause) {
    throw invalidEvent(`it is not JSON: ${messageOf(cause)}`);
  }
}

function endlessEcho(kind: string): PillionError {
  return new PillionError('NESTING_TOO_DEEP', {
    message: `The event "${kind}" was published from ${MAX_CASCADE} levels of listeners.`,
    hint: 'Look for a listener that publishes a kind which it hears itself.',
  });
}

function invalidEvent(problem: string): PillionError {
  return new PillionError('INVALID_PAYLOAD', {
    message: `The event is not valid: ${problem}`,
    hint: "Pass a kind and any JSON, as in publish('note.saved', { id }).",
  });
}
