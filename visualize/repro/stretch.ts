import type { HostEventOf, LifecycleState, RecordOf, TraceRecord } from '../records.js';
import { emptyLifecycle, foldLifecycle } from '../state.js';
import type { HostEvent } from '../../src/ports/events.js';

/** A part of a trace, with the state in which it finds the host. */
export interface Stretch {
  readonly before: LifecycleState;
  readonly records: readonly TraceRecord[];
}

/** By `seq`. Both ends belong to it. */
export function stretchOf(all: readonly TraceRecord[], from: number, to: number): Stretch {
  const first = all.find(({ type }) => type === 'keyframe')?.seq ?? 0;
  const isBefore = ({ seq }: TraceRecord) => seq < from || seq <= first;
  return {
    before: all.filter(isBefore).reduce(foldLifecycle, emptyLifecycle),
    records: all.filter((record) => !isBefore(record) && record.seq <= to),
  };
}

export function recordsOf<Type extends TraceRecord['type']>({ records }: Stretch, type: Type) {
  return records.filter((record) => record.type === type) as RecordOf<Type>[];
}

export type PlacedEvent<Type extends HostEvent['type']> = HostEventOf<Type> & { readonly seq: number };

export function eventsOf<Type extends HostEvent['type']>(stretch: Stretch, type: Type): PlacedEvent<Type>[] {
  return recordsOf(stretch, 'host').flatMap(({ seq, event }) =>
    event.type === type ? [{ ...(event as HostEventOf<Type>), seq }] : [],
  );
}

/** Gives the place at which the reload began that a record belongs to, or that record's own. */
export function reloadBeginnings(stretch: Stretch): (seq: number) => number {
  const beginnings = eventsOf(stretch, 'reload.state').filter(({ state }) => state === 'planning');
  return (seq) => beginnings.findLast((it) => it.seq < seq)?.seq ?? seq;
}
