import type { HoldCount, LifecycleState, Usage } from '../../records.js';
import { emptyLifecycle } from '../../state.js';
import type { Frame, Recording } from './recording.js';

/** A point in a recording. Many records share a millisecond, and `seq` tells them apart. */
export interface Cursor {
  readonly at: number;
  readonly seq: number;
}

/** A recording cut off at a cursor. Panels see only this, so none can show a later time than another. */
export interface Moment extends Pick<
  Recording,
  'frames' | 'calls' | 'streams' | 'invokes' | 'logs' | 'ui' | 'traffic'
> {
  readonly at: number;
  readonly state: LifecycleState;
  readonly holds: readonly HoldCount[];
  readonly usage: readonly Usage[];
}

export const cursorAt = (at: number): Cursor => ({ at: Math.round(at), seq: Infinity });

export function momentOf(recording: Recording, cursor: Cursor): Moment {
  const until = <Item extends Cursor>(list: readonly Item[]) => {
    const count = countUntil(list, cursor);
    return count === list.length ? list : list.slice(0, count);
  };
  const frames = until(recording.frames);
  return {
    at: cursor.at,
    state: frames.at(-1)?.state ?? emptyLifecycle,
    holds: recording.holds[countUntil(recording.holds, cursor) - 1]?.holds ?? [],
    frames,
    usage: recording.usage[countUntil(recording.usage, cursor) - 1]?.sidecars ?? [],
    calls: until(recording.calls),
    streams: until(recording.streams),
    invokes: until(recording.invokes),
    logs: until(recording.logs),
    ui: until(recording.ui),
    traffic: recording.traffic,
  };
}

/** The nearest frame before or after the cursor in which a machine took a transition. */
export function neighbour({ frames }: Recording, cursor: Cursor, direction: 1 | -1): Frame | undefined {
  const isStep = ({ record }: Frame) => record.type === 'step' && record.transitions.length > 0;
  const count = countUntil(frames, cursor);
  if (direction > 0) return frames.slice(count).find(isStep);
  return frames.slice(0, count).findLast((frame) => frame.seq !== cursor.seq && isStep(frame));
}

/**
 * A machine announces a state from within a step, and so before that step is recorded; and a cutover happens within
 * the step of the sidecar that came up last. This finds where all those steps have ended, so that charts and panels agree.
 */
export function endOfStep({ frames }: Recording, cursor: Cursor, machine: string): Cursor {
  const midStep = new Set<string | undefined>();
  let end = cursor;
  for (const [index, frame] of frames.entries()) {
    const { record, seq } = frame;
    if (record.type === 'step') {
      const name = (frames[index - 1] ?? frame).state.actors[record.stately.sessionId]?.name;
      if (midStep.delete(name) && seq > cursor.seq) end = frame;
    } else if (seq <= cursor.seq) {
      if (record.type === 'keyframe') midStep.clear();
      if (record.type === 'host' && record.event.type === 'sidecar.state') midStep.add(record.event.key);
    }
    if (seq === cursor.seq) midStep.add(machine);
  }
  return end;
}

function countUntil(list: readonly Cursor[], { at, seq }: Cursor): number {
  let [low, high] = [0, list.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    const item = list[middle]!;
    if (item.at < at || (item.at === at && item.seq <= seq)) low = middle + 1;
    else high = middle;
  }
  return low;
}
