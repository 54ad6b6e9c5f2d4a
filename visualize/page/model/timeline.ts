import type { ReloadReport } from '../../../src/contract/reload-report.js';
import type { HostEventOf } from '../../records.js';
import { familyOf, isTroubled, supersededIn, type Sidecar } from './generations.js';
import type { Cursor } from './moment.js';
import type { Frame } from './recording.js';

/** A time that a sidecar spent in one phase. */
export interface Span extends Cursor {
  readonly sidecar: Sidecar;
  /** The active generation is without it: it only finishes the work that it has. */
  readonly isSuperseded?: boolean;
  /** Missing while it lasts. */
  readonly until?: number;
}

export interface Lane {
  readonly key: string;
  readonly extension: string;
  /** The lanes of a plugin and its parts stand together. */
  readonly family: string;
  readonly spans: readonly Span[];
}

/** A cutover or a rollback. */
export interface Mark extends Cursor {
  readonly event: HostEventOf<'reload.finished'>;
  /** Missing if the reload began before the recording. */
  readonly tookMs?: number;
}

export interface Timeline {
  /** By extension, and then by age. Extensions that had trouble come first, and then those that were replaced. */
  readonly lanes: readonly Lane[];
  readonly marks: readonly Mark[];
}

export interface TimeRange {
  readonly from: number;
  readonly to: number;
}

export function timelineOf(frames: readonly Frame[]): Timeline {
  const lanes = new Map<string, Lane & { spans: Span[] }>();
  const marks: Mark[] = [];
  let began: number | undefined;
  let superseded = new Set<string>();

  const end = (spans: Span[], until: number) => {
    const last = spans.pop();
    if (last) spans.push({ until, ...last });
  };
  const note = (sidecar: Sidecar, { at, seq }: Cursor) => {
    const { key, extension } = sidecar;
    const lane = lanes.get(key) ?? { key, extension, family: familyOf(sidecar), spans: [] };
    lanes.set(key, lane);
    end(lane.spans, at);
    const isSuperseded = superseded.has(key);
    lane.spans.push({ at, seq, sidecar, isSuperseded, ...(sidecar.state === 'stopped' && { until: at }) });
  };

  for (const frame of frames) {
    const { record, state, at, seq } = frame;
    if (frame === frames[0] || record.type === 'keyframe') {
      superseded = supersededIn(state);
      for (const { spans } of lanes.values()) end(spans, at);
      for (const sidecar of Object.values(state.sidecars)) note(sidecar, frame);
    } else if (record.type === 'host') {
      const { event } = record;
      if (event.type === 'sidecar.state') note(state.sidecars[event.key] ?? event, frame);
      if (event.type === 'generation.active') {
        const before = superseded;
        superseded = supersededIn(state);
        for (const key of superseded) {
          const sidecar = state.sidecars[key];
          if (sidecar?.phase === 'ready' && !before.has(key)) note(sidecar, frame);
        }
      }
      if (event.type === 'reload.state' && event.state === 'planning') began = at;
      if (event.type !== 'reload.finished') continue;
      if (event.report.status !== 'unchanged') {
        marks.push({ at, seq, event, ...(began !== undefined && { tookMs: at - began }) });
      }
      began = undefined;
    }
  }
  return { lanes: inOrder([...lanes.values()]), marks };
}

/** The last reload that ended with this report, if it is in the recording and changed anything. */
export function markOf(frames: readonly Frame[], report: ReloadReport): Mark | undefined {
  const gist = ({ status, generation, failed }: ReloadReport) =>
    JSON.stringify([status, generation, failed[0]?.error.message]);
  return timelineOf(frames).marks.findLast(({ event }) => gist(event.report) === gist(report));
}

/** Few of many lanes are in view, and those should be the ones where something happened. */
function inOrder(lanes: Lane[]): Lane[] {
  const interest = new Map<string, number>();
  const seen = new Set<string>();
  for (const { extension, family, spans } of lanes) {
    const its = spans.some(({ sidecar }) => isTroubled(sidecar)) ? 2 : Number(seen.has(extension));
    interest.set(family, Math.max(its, interest.get(family) ?? 0));
    seen.add(extension);
  }
  const byName = new Intl.Collator('en', { numeric: true });
  return lanes.sort(
    (a, b) =>
      interest.get(b.family)! - interest.get(a.family)! ||
      byName.compare(a.family, b.family) ||
      Number(a.extension !== a.family) - Number(b.extension !== b.family) ||
      byName.compare(a.extension, b.extension),
  );
}

export const overlaps = ({ at, until = Infinity }: Span, { from, to }: TimeRange) =>
  at <= to && until >= from;

const MARK_WIDTH = 24;
const MOST_SHIFT = 2 * MARK_WIDTH;

export const isCutover = ({ event }: Mark) => event.report.status === 'committed';

/**
 * Marks that would cover each other stand side by side, but never far from their time. Where there is no room for all,
 * a rollback goes before a cutover, and a newer mark before an older one.
 */
export function placeMarks(marks: readonly Mark[], leftOf: (mark: Mark) => number) {
  const placed: { mark: Mark; left: number }[] = [];
  const limit = () => (placed.at(-1)?.left ?? Infinity) - MARK_WIDTH;
  for (const mark of marks.toReversed()) {
    const isTooFar = () => limit() < Math.max(-MARK_WIDTH, leftOf(mark) - MOST_SHIFT);
    while (isTooFar() && !isCutover(mark) && isCutover(placed.at(-1)!.mark)) placed.pop();
    if (!isTooFar()) placed.push({ mark, left: Math.min(limit(), leftOf(mark)) });
  }
  return placed.reverse();
}

/** A window of `length` within `whole`. It moves only when the cursor leaves it, so a drag has firm ground. */
export function windowAround(
  whole: TimeRange,
  length: number,
  cursor: number,
  before?: TimeRange,
): TimeRange {
  if (length >= whole.to - whole.from) return whole;
  if (before && before.to - before.from === length && cursor >= before.from && cursor <= before.to) {
    return before;
  }
  const to = Math.min(whole.to, Math.max(whole.from + length, Math.round(cursor + length / 2)));
  return { from: to - length, to };
}

const SECONDS_APART = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800];
const HOUR_MS = 3_600_000;
const TICK_WIDTH = 84;

/** Round times for an axis of `width` pixels, each with room for its label. */
export function ticksOf({ from, to }: TimeRange, width: number): { times: number[]; apart: number } {
  const least = ((to - from) * TICK_WIDTH) / width;
  const apart =
    SECONDS_APART.map((seconds) => seconds * 1000).find((ms) => ms >= least) ??
    Math.ceil(least / HOUR_MS) * HOUR_MS;
  const first = Math.ceil(from / apart) * apart;
  const count = Math.floor((to - least * 0.8 - first) / apart) + 1;
  return { times: Array.from({ length: count > 0 ? count : 0 }, (_, index) => first + index * apart), apart };
}
