import { useMemo, useRef } from 'preact/hooks';
import { useSize } from '../hooks.js';
import { exactClock, percent } from '../model/format.js';
import type { Cursor } from '../model/moment.js';
import type { Frame } from '../model/recording.js';
import type { TimeRange } from '../model/timeline.js';
import { Roving } from '../views/roving.js';
import { describeFault } from './debugging.js';

/** A time for which a fault was in force, or a breakpoint held something. */
interface Stretch extends Cursor {
  readonly lane: 'injected' | 'held';
  readonly word: string;
  readonly label: string;
  until?: number;
  ending?: string;
}

interface LanesProps {
  readonly frames: readonly Frame[];
  readonly range: TimeRange;
  readonly place: (at: number) => number;
  readonly needle: number;
  readonly travel: (to: Cursor) => void;
}

const looks = { injected: { tone: 'bad', width: 38 }, held: { tone: 'warn', width: 18 } };

/** What was done on purpose, above the lanes that show its effects. A lane is there only if it has something. */
export function DebuggerLanes({ frames, ...props }: LanesProps) {
  const stretches = useMemo(() => stretchesOf(frames), [frames]);
  return (
    <>
      {(['injected', 'held'] as const).map((lane) => {
        const { from, to } = props.range;
        const its = stretches.filter((it) => it.lane === lane && it.at <= to && (it.until ?? to) >= from);
        return its.length > 0 && <Lane {...props} key={lane} lane={lane} stretches={its} />;
      })}
    </>
  );
}

type LaneProps = Omit<LanesProps, 'frames'> & { lane: Stretch['lane']; stretches: readonly Stretch[] };

/** Marks that would cover each other stand side by side, and the oldest that find no room are left out. */
function Lane({ lane, stretches, range, place, needle, travel }: LaneProps) {
  const track = useRef<HTMLDivElement>(null);
  const room = useSize(track).width;
  const { tone, width } = looks[lane];
  let limit = room - width / 2;
  const placed = stretches
    .toReversed()
    .map((it) => {
      const start = Math.max(0, place(it.at));
      const left = Math.min(limit, start * room);
      limit = left - width - 2;
      return { it, start, left };
    })
    .filter(({ left }) => left > -width)
    .reverse();
  return (
    <Roving class={`lane on-purpose ${tone}`} label={lane === 'held' ? 'Holds' : 'Injected faults'}>
      <span>{lane}</span>
      <div class="track" ref={track}>
        <span class="needle" style={{ left: percent(needle) }} />
        {placed.map(({ it, start, left }) => {
          const label = `${it.label} at ${exactClock(it.at)}${it.until ? `, ${it.ending} at ${exactClock(it.until)}` : ''}`;
          const length = Math.min(1, place(it.until ?? range.to)) - start;
          return (
            <>
              <span class="stretch" style={{ left: percent(start), width: percent(length) }} />
              <button
                style={{ left: `${left}px`, width: `${width}px` }}
                aria-label={label}
                title={label}
                onClick={() => travel(it)}
              >
                {it.word}
              </button>
            </>
          );
        })}
      </div>
    </Roving>
  );
}

function stretchesOf(frames: readonly Frame[]): Stretch[] {
  const stretches = new Map<string, Stretch>();
  for (const { record, at, seq } of frames) {
    if (record.type !== 'fault' && record.type !== 'break') continue;
    const key = `${record.type} ${record.id}`;
    const begun = stretches.get(key);
    if (begun) Object.assign(begun, { until: at, ending: record.change });
    else if (record.change === 'held')
      stretches.set(key, { at, seq, lane: 'held', word: '‖', label: `Held: ${record.label}` });
    else if (record.type === 'fault' && record.change === 'injected') {
      const label = `Injected: ${describeFault(record.fault, record.key)}`;
      stretches.set(key, { at, seq, lane: 'injected', word: record.fault.kind.slice(0, 4), label });
    }
  }
  return [...stretches.values()];
}
