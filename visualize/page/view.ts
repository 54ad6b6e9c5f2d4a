import { useState } from 'preact/hooks';
import type { Failure } from '../../src/contract/reload-report.js';
import type { Source } from './connection.js';
import type { Choice } from './model/machines.js';
import { cursorAt, endOfStep, type Cursor } from './model/moment.js';
import type { Recording } from './model/recording.js';
import type { Mark, Span } from './model/timeline.js';

/** What has a cause to show: a reload, a sidecar's trouble, or a failure that has no place on the timeline. */
export type Explained = Mark | Span | Failure;

/** A pause keeps the recording as it was, so that new records cannot evict what is being looked at. */
interface Pause {
  readonly recording: Recording;
  readonly now: number;
  readonly cursor: Cursor;
}

export type View = ReturnType<typeof useView>;

/** Which moment and which machine the page shows. */
export function useView(source: Source, present: number) {
  const [pause, setPause] = useState<Pause>();
  const [choice, setChoice] = useState<Choice>({ name: 'reload' });
  const [explained, setExplained] = useState<Explained>();
  const [isExpanded, expand] = useState(false);

  // A file's records may still be arriving, and none of them is ever evicted.
  const kept = source.status === 'trace' ? undefined : pause;
  const { recording, now } = kept ?? { recording: source.recording, now: present };

  /** Shows a machine's chart. */
  function choose(to: Choice) {
    setChoice(to);
    expand(false);
  }

  /** Without a cursor, back to the present. */
  function travel(to: Cursor | undefined) {
    setPause(to && { recording, now, cursor: { at: to.at, seq: to.seq } });
    setExplained(undefined);
  }

  /** Goes to its moment, if it has one. `undefined` closes the cause. */
  function explain(reason: Explained | undefined) {
    if (reason && 'seq' in reason) {
      const name = 'sidecar' in reason ? reason.sidecar.key : 'reload';
      travel(endOfStep(recording, reason, name));
      choose({ name });
    }
    setExplained(reason);
    if (reason) expand(false);
  }

  const cursor = pause?.cursor ?? cursorAt(now);
  return {
    recording,
    now,
    cursor,
    isPaused: !!pause,
    choice,
    explained,
    isExpanded,
    expand,
    choose,
    travel,
    explain,
  };
}
