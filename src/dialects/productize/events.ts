import type { BusEvent, EventHeader } from '../../contract/bus-event.js';
import { isRecord } from '../../base/json.js';

/** An event as `on_event` and a run's journal have it. */
export interface ProductizeEvent {
  readonly schema_version: '1.0';
  readonly run_id: string;
  readonly seq: number;
  readonly ts: string;
  readonly kind: string;
  readonly payload: unknown;
}

/** The kind, on the bus, of the news that an extension's queue was full. No extension of this format hears it. */
export const DELIVERY_DROPPED = 'delivery_dropped';

const LIFECYCLE = new Set(['extension.loaded', 'extension.ready', 'extension.failed']);

/** Under the format's own host, an extension is not there yet, or no more, when these are said of it. */
export function isAboutOwnLife({ kind, payload }: ProductizeEvent, extension: string): boolean {
  return LIFECYCLE.has(kind) && isRecord(payload) && payload.extension === extension;
}

/** The format cannot say who published an event, so what an extension publishes never passes for the host's. */
export function wireKindOf({ kind, extension }: EventHeader): string {
  return extension === undefined && kind !== DELIVERY_DROPPED ? kind : 'extension.event';
}

export function toWireEvent(event: BusEvent, runId: string): ProductizeEvent {
  const { seq, at } = event;
  return {
    schema_version: '1.0',
    run_id: runId,
    seq,
    ts: new Date(at).toISOString(),
    kind: wireKindOf(event),
    payload: wirePayloadOf(event),
  };
}

function wirePayloadOf({ kind, payload, extension }: BusEvent): unknown {
  if (extension !== undefined) return { extension, kind, payload };
  if (kind !== DELIVERY_DROPPED || !isRecord(payload)) return payload ?? {};
  const { extension: loser, ...loss } = payload;
  return { extension: loser, kind, payload: loss };
}

/** Kinds match exactly, and none means all. */
export function wantsEvent(kinds: readonly string[], event: EventHeader): boolean {
  return event.kind !== DELIVERY_DROPPED && (kinds.length === 0 || kinds.includes(wireKindOf(event)));
}
