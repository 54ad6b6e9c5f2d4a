import type { BusEvent, EventHeader } from '../../protocol/bus-event.js';

/** An event as `on_event` and a run's journal have it. */
export interface ProductizeEvent {
  readonly schema_version: '1.0';
  readonly run_id: string;
  readonly seq: number;
  readonly ts: string;
  readonly kind: string;
  readonly payload: unknown;
}

/** The format cannot say who published an event, so what an extension publishes never passes for the host's. */
export function wireKindOf({ kind, extension }: EventHeader): string {
  return extension === undefined ? kind : 'extension.event';
}

export function toWireEvent(event: BusEvent, runId: string): ProductizeEvent {
  const { kind, payload, extension, seq, at } = event;
  return {
    schema_version: '1.0',
    run_id: runId,
    seq,
    ts: new Date(at).toISOString(),
    kind: wireKindOf(event),
    payload: extension === undefined ? (payload ?? {}) : { extension, kind, payload },
  };
}
