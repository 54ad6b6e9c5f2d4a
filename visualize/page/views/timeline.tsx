import { useMemo, useRef, useState } from 'preact/hooks';
import { DebuggerLanes } from '../debugger/lanes.js';
import { useSize } from '../hooks.js';
import { clock, exactClock, percent, widthOf } from '../model/format.js';
import { cursorAt, neighbour, type Cursor } from '../model/moment.js';
import { streamOf, type Recording } from '../model/recording.js';
import { ticksOf, timelineOf, windowAround, type TimeRange } from '../model/timeline.js';
import { Lanes, Marks, Traffic } from './lanes.js';
import { Icon, IconButton, type PanelProps } from './parts.js';

interface TimelineProps extends PanelProps {
  readonly recording: Recording;
  readonly now: number;
  readonly cursor: Cursor;
  readonly isPaused: boolean;
  readonly isLive: boolean;
  /** Without a cursor, back to the present. */
  readonly travel: (to: Cursor | undefined) => void;
}

const legend = {
  starting: 'busy',
  ready: 'good',
  degraded: 'warn',
  draining: 'leaving',
  asleep: 'quiet asleep',
};
const lengths = { All: Infinity, '10 min': 600_000, '1 min': 60_000, '10 s': 10_000, '1 s': 1_000 };

export function TimelinePane(props: TimelineProps) {
  const { recording, now, cursor, isPaused, isLive, travel } = props;
  const { lanes, marks } = useMemo(() => timelineOf(recording.frames), [recording.frames]);
  const [length, setLength] = useState(Infinity);
  const shown = useRef<TimeRange | undefined>(undefined);
  const axis = useRef<HTMLDivElement>(null);

  // Live, the lanes move once a second, or when one of them changes: not with every batch of calls.
  const end = isLive && !isPaused ? Math.max(now - (now % 1000), recording.frames.at(-1)?.at ?? 0) : now;
  const whole = { from: recording.frames[0]?.at ?? end, to: end };
  const range = (shown.current = windowAround(
    whole,
    length,
    cursor.at,
    isPaused ? shown.current : undefined,
  ));
  const place = (at: number) => (at - range.from) / (range.to - range.from || 1);
  const ticks = ticksOf(range, useSize(axis).width);
  const seek = (at: number) => travel(cursorAt(Math.min(whole.to, Math.max(whole.from, at))));

  function step(direction: 1 | -1) {
    const frame = neighbour(recording, cursor, direction);
    if (frame) travel(frame);
  }

  function saveTest() {
    const records = streamOf(recording).slice(recording.charts.length);
    const isPast = ({ at, seq }: Cursor) => at < cursor.at || (at === cursor.at && seq <= cursor.seq);
    const from = range.from > whole.from ? records.find(({ at }) => at >= range.from)?.seq : 0;
    props.saveTest({
      from: from ?? Infinity,
      to: isPaused ? (records.findLast(isPast)?.seq ?? 0) : undefined,
    });
  }

  function scrub({ clientX }: PointerEvent) {
    const { left, width } = axis.current!.getBoundingClientRect();
    seek(range.from + Math.min(1, Math.max(0, (clientX - left) / width)) * (range.to - range.from));
  }

  function onKeyDown(event: KeyboardEvent) {
    const tenth = (range.to - range.from) / 10;
    const action = {
      ArrowLeft: () => step(-1),
      ArrowRight: () => step(1),
      PageDown: () => seek(cursor.at - tenth),
      PageUp: () => seek(cursor.at + tenth),
      Home: () => seek(whole.from),
      End: () => travel(undefined),
      ' ': () => travel(isPaused ? undefined : cursor),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  const scale = { range, place, explain: props.explain };
  return (
    <section class="pane timeline" aria-label="Timeline">
      <div class="bar">
        <h2>Timeline</h2>
        <button
          class={isPaused ? 'primary' : undefined}
          onClick={() => travel(isPaused ? undefined : cursor)}
        >
          <Icon name={isPaused ? 'play' : 'pause'} />{' '}
          {isPaused ? (isLive ? 'Go live' : 'To the end') : 'Pause'}
        </button>
        <IconButton icon="previous" label="Previous transition" onClick={() => step(-1)} />
        <IconButton icon="next" label="Next transition" disabled={!isPaused} onClick={() => step(1)} />
        <time class="now">
          {isPaused
            ? `Paused at ${exactClock(cursor.at)}`
            : now > 0 && `${isLive ? 'Live' : 'Ends'} at ${clock(now)}`}
        </time>
        <select
          aria-label="Time shown"
          value={length}
          onChange={(it) => setLength(Number(it.currentTarget.value))}
        >
          {Object.entries(lengths).map(([label, ms]) => (
            <option value={ms}>{label}</option>
          ))}
        </select>
        <button title="A vitest file that repeats the time shown, up to this moment" onClick={saveTest}>
          Save as test
        </button>
      </div>
      <div
        class="scroller tracks"
        style={{ '--longest': widthOf(lanes.map(({ key }) => key)) }}
        onPointerDown={(event) => {
          const target = event.target as Element;
          if (event.button !== 0 || !target.closest('.track') || target.closest('button')) return;
          event.currentTarget.setPointerCapture(event.pointerId);
          scrub(event);
        }}
        onPointerMove={(event) => event.currentTarget.hasPointerCapture(event.pointerId) && scrub(event)}
      >
        <div class="ruler">
          <div class="lane">
            <span class="faint">calls</span>
            <div
              ref={axis}
              class="track axis"
              role="slider"
              tabIndex={0}
              aria-label="Moment shown"
              aria-valuemin={0}
              aria-valuemax={whole.to - whole.from}
              aria-valuenow={Math.min(cursor.at, whole.to) - whole.from}
              aria-valuetext={exactClock(cursor.at)}
              onKeyDown={onKeyDown}
            >
              <Traffic {...scale} seconds={recording.traffic} />
              {ticks.times.map((at) => (
                <time style={{ left: percent(place(at)) }}>
                  {(ticks.apart < 1000 ? exactClock : clock)(at)}
                </time>
              ))}
              <span class="needle knob" style={{ left: percent(place(cursor.at)) }} />
            </div>
          </div>
          <Marks {...props} {...scale} marks={marks} needle={place(cursor.at)} />
          <DebuggerLanes {...scale} frames={recording.frames} needle={place(cursor.at)} travel={travel} />
        </div>
        <Lanes {...props} {...scale} lanes={lanes} marks={marks} needle={place(cursor.at)} />
      </div>
      <ul class="legend" aria-hidden="true">
        {Object.entries(legend).map(([word, tone]) => (
          <li>
            <span class={`span ${tone}`} /> {word}
          </li>
        ))}
      </ul>
    </section>
  );
}
