import type { HostEvent } from '../../../src/ports/events.js';
import type { ChartDefinition } from '../../charts/definition.js';
import type { HostEventOf, LifecycleState, RecordOf, TraceRecord } from '../../records.js';
import { emptyLifecycle, foldLifecycle, isLifecycleEvent } from '../../state.js';
import { currentUiEvents, type UiRecord } from './surfaces.js';
import { countTraffic, type Second } from './traffic.js';

export type HostRecord<Type extends HostEvent['type']> = RecordOf<'host'> & {
  readonly event: HostEventOf<Type>;
};

/** A lifecycle record with the state after it, so that any moment is found without folding again. */
export interface Frame {
  readonly seq: number;
  readonly at: number;
  readonly record: TraceRecord;
  readonly state: LifecycleState;
}

/** All that the page knows, oldest first. Each list has its own bound: a flood of one kind evicts no other. */
export interface Recording {
  readonly charts: readonly RecordOf<'chart'>[];
  readonly frames: readonly Frame[];
  readonly holds: readonly RecordOf<'holds'>[];
  readonly calls: readonly RecordOf<'call'>[];
  readonly usage: readonly RecordOf<'usage'>[];
  /** Not shown: `calls` has them too. */
  readonly intercepts: readonly HostRecord<'intercept.finished'>[];
  readonly streams: readonly HostRecord<'stream.finished'>[];
  readonly invokes: readonly HostRecord<'invoke.finished'>[];
  readonly logs: readonly HostRecord<'log' | 'warning'>[];
  readonly ui: readonly UiRecord[];
  readonly traffic: readonly Second[];
  /** Not shown, but part of a saved trace. */
  readonly others: readonly TraceRecord[];
  readonly lastAt: number;
  readonly end?: RecordOf<'end'>;
}

export const liveLimits = {
  charts: 500,
  frames: 5_000,
  holds: 5_000,
  calls: 10_000,
  usage: 300,
  intercepts: 5_000,
  streams: 2_000,
  invokes: 2_000,
  logs: 5_000,
  ui: 2_000,
  traffic: 3_600,
  others: 10_000,
};
export type Limits = typeof liveLimits;

const PAYLOAD_CHARACTERS = 16_000_000;

export const emptyRecording: Recording = {
  charts: [],
  frames: [],
  holds: [],
  calls: [],
  usage: [],
  intercepts: [],
  streams: [],
  invokes: [],
  logs: [],
  ui: [],
  traffic: [],
  others: [],
  lastAt: 0,
};

/** A list that gains nothing keeps its identity. Without `limits` all is kept, as befits a file. */
export function append(recording: Recording, records: readonly TraceRecord[], limits?: Limits): Recording {
  const added = new Map<keyof Limits, TraceRecord[]>();
  for (const record of records) {
    const list = listFor(record);
    if (!added.get(list)?.push(record)) added.set(list, [record]);
  }
  const grown = <List extends keyof Limits>(list: List, more: readonly unknown[] = added.get(list) ?? []) =>
    (more.length === 0
      ? recording[list]
      : [...recording[list], ...more].slice(-(limits?.[list] ?? Infinity))) as Recording[List];

  let state = recording.frames.at(-1)?.state ?? emptyLifecycle;
  const frames = (added.get('frames') ?? []).map((record) => {
    state = foldLifecycle(state, record);
    return { seq: record.seq, at: record.at, record, state };
  });
  const end = records.find((record) => record.type === 'end') ?? recording.end;
  return {
    charts: grown('charts'),
    frames: grown('frames', frames),
    holds: grown('holds'),
    calls: limits && added.has('calls') ? withinPayloadBudget(grown('calls')) : grown('calls'),
    usage: grown('usage'),
    intercepts: grown('intercepts'),
    streams: grown('streams'),
    invokes: grown('invokes'),
    logs: grown('logs'),
    ui: appendUi(recording.ui, (added.get('ui') ?? []) as UiRecord[], limits?.ui ?? Infinity),
    traffic: countTraffic(recording.traffic, records).slice(-(limits?.traffic ?? Infinity)),
    others: grown('others'),
    lastAt: records.at(-1)?.at ?? recording.lastAt,
    ...(end && { end }),
  };
}

export function chartOf({ charts }: Recording, id: string): ChartDefinition | undefined {
  return charts.findLast((chart) => chart.id === id)?.definition;
}

/** The recording as a stream again, which begins with its charts and a keyframe. Each record keeps its `seq`. */
export function streamOf(recording: Recording): TraceRecord[] {
  const { charts, frames, holds, calls, usage, intercepts, streams, invokes, logs, ui, others } = recording;
  const [first, ...later] = frames;
  if (!first) return [];
  const rest = [
    later.map(({ record }) => record),
    holds,
    calls,
    usage,
    intercepts,
    streams,
    invokes,
    logs,
    ui,
    others,
  ].flat();
  const keyframe: TraceRecord = { type: 'keyframe', seq: first.seq, at: first.at, state: first.state };
  return [...charts, keyframe, ...rest.sort((a, b) => a.seq - b.seq)];
}

/** For a file, whose `seq` and `at` never fall. */
export function toRecords(recording: Recording): TraceRecord[] {
  const records = streamOf(recording);
  const start = recording.charts.length;
  const firstAt = recording.frames[0]?.at ?? 0;
  return records.map((record, index) => {
    const renumbered = {
      ...record,
      seq: index + 1,
      at: index <= start ? firstAt : Math.max(firstAt, record.at),
    };
    if (renumbered.type !== 'call') return renumbered;
    let after = index;
    while (after > start + 1 && records[after - 1]!.seq > renumbered.call.after) after--;
    return { ...renumbered, call: { ...renumbered.call, after } };
  });
}

function listFor(record: TraceRecord): keyof Limits {
  switch (record.type) {
    case 'chart':
      return 'charts';
    case 'keyframe':
    case 'actor':
    case 'step':
    case 'offer':
    case 'setup':
    case 'mark':
    case 'fault':
    case 'break':
      return 'frames';
    case 'holds':
      return 'holds';
    case 'call':
      return 'calls';
    case 'usage':
      return 'usage';
    case 'surfaces':
      return 'ui';
    case 'host':
      return listForEvent(record.event);
    default:
      return 'others';
  }
}

function listForEvent(event: HostEvent): keyof Limits {
  if (isLifecycleEvent(event)) return 'frames';
  if (event.type === 'intercept.finished') return 'intercepts';
  if (event.type === 'stream.finished') return 'streams';
  if (event.type === 'invoke.finished') return 'invokes';
  if (event.type === 'log' || event.type === 'warning') return 'logs';
  return event.type.startsWith('ui.') ? 'ui' : 'others';
}

const payloadSizes = new WeakMap<object, number>();

/** Captured payloads differ so much in size that a count of calls is no bound on them. */
function withinPayloadBudget(calls: Recording['calls']): Recording['calls'] {
  let left = PAYLOAD_CHARACTERS;
  const tooOld = calls.findLastIndex(({ call }) => {
    if (call.input === undefined) return false;
    if (!payloadSizes.has(call)) payloadSizes.set(call, JSON.stringify(call).length);
    left -= payloadSizes.get(call) ?? 0;
    return left < 0;
  });
  return tooOld < 0 ? calls : calls.slice(tooOld + 1);
}

/** A surface outlives the record that published it, so the oldest records are merged, not dropped. */
function appendUi(ui: readonly UiRecord[], more: readonly UiRecord[], limit: number): readonly UiRecord[] {
  if (more.length === 0) return ui;
  const all = [...ui, ...more];
  if (all.length <= limit) return all;
  const merged = all.splice(0, all.length - Math.floor(limit / 2));
  const { seq, at } = merged.at(-1)!;
  return [{ type: 'surfaces', seq, at, events: currentUiEvents(merged) }, ...all];
}
