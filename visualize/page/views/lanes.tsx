import { useRef } from 'preact/hooks';
import { useSize } from '../hooks.js';
import { exactClock, percent } from '../model/format.js';
import { isTroubled, phaseOf } from '../model/generations.js';
import {
  isCutover,
  overlaps,
  placeMarks,
  type Lane,
  type Mark,
  type Span,
  type TimeRange,
} from '../model/timeline.js';
import type { Second } from '../model/traffic.js';
import { markTitle } from './cause.js';
import { SidecarName, toneOf, type PanelProps } from './parts.js';
import { Roving } from './roving.js';

interface Scale {
  readonly range: TimeRange;
  /** From 0 at the left edge to 1 at the right. */
  readonly place: (at: number) => number;
  readonly explain: (reason: Mark | Span) => void;
}

type MarksProps = PanelProps & Scale & { readonly marks: readonly Mark[]; readonly needle: number };

const ASLEEP = ['fallingAsleep', 'asleep', 'resting'];
/** More lines than this would hide the lanes, so only those of rollbacks are drawn then. */
const MOST_RULES = 20;
const within = ({ from, to }: TimeRange, marks: readonly Mark[]) =>
  marks.filter(({ at }) => at >= from && at <= to);

export function Marks({ marks, range, place, explain, needle, charted, choose }: MarksProps) {
  const track = useRef<HTMLDivElement>(null);
  const { width } = useSize(track);
  const placed = placeMarks(within(range, marks), ({ at }) => place(at) * width);
  return (
    <Roving class="lane" label="Reloads">
      <button class="name" aria-pressed={charted === 'reload'} onClick={() => choose({ name: 'reload' })}>
        reload
      </button>
      <div class="track" ref={track}>
        <span class="needle" style={{ left: percent(needle) }} />
        {placed.map(({ mark, left }) => {
          const { status, generation } = mark.event.report;
          const label = `${markTitle(mark)} at ${exactClock(mark.at)}`;
          return (
            <button
              key={mark.seq}
              class={status === 'committed' ? 'mark busy' : 'mark bad'}
              style={{ left: `${left}px` }}
              aria-label={label}
              title={label}
              onClick={() => explain(mark)}
            >
              {status === 'committed' ? generation : generation === 0 ? '✕' : '↩'}
            </button>
          );
        })}
      </div>
    </Roving>
  );
}

export function Lanes(props: MarksProps & { readonly lanes: readonly Lane[] }) {
  const { lanes, marks, range, place, needle, matches, charted, choose } = props;
  const inView = within(range, marks);
  const ruled = inView.length > MOST_RULES ? inView.filter((mark) => !isCutover(mark)) : inView;
  return (
    <Roving class="lanes" label="Lanes">
      <div class="overlay">
        {ruled.map(({ at, event }) => (
          <span
            class={event.report.status === 'committed' ? 'rule busy' : 'rule bad'}
            style={{ left: percent(place(at)) }}
          />
        ))}
        <span class="needle" style={{ left: percent(needle) }} />
      </div>
      {lanes.map(({ key, extension, family, spans }) => {
        const visible = matches(key) || matches(family) ? spans.filter((span) => overlaps(span, range)) : [];
        return (
          visible.length > 0 && (
            <div key={key} class={extension === family ? 'lane' : 'lane part'} role="group" aria-label={key}>
              <SidecarName name={key} charted={charted} choose={choose} />
              <div class="track">{visible.map((span) => drawSpan(span, props))}</div>
            </div>
          )
        );
      })}
    </Roving>
  );
}

function drawSpan(span: Span, { range, place, explain }: Scale) {
  const { key } = span.sidecar;
  const phase = phaseOf(span.sidecar, span.isSuperseded);
  const [start, end] = [Math.max(0, place(span.at)), Math.min(1, place(span.until ?? range.to))];
  const label = `${key} ${phase} at ${exactClock(span.at)}`;
  return (
    <>
      {phase !== 'stopped' && (
        <span
          class={`span ${toneOf(phase)}${ASLEEP.includes(phase) ? ' asleep' : ''}`}
          style={{ left: percent(start), width: percent(end - start) }}
          title={phase}
        />
      )}
      {isTroubled(span.sidecar) && (
        <button
          class={`incident ${phase === 'stopped' ? 'bad' : 'warn'}`}
          style={{ left: percent(start) }}
          aria-label={label}
          title={label}
          onClick={() => explain(span)}
        >
          !
        </button>
      )}
    </>
  );
}

/** Calls in each second, with the failed ones in front. */
export function Traffic({ seconds, range, place }: Scale & { readonly seconds: readonly Second[] }) {
  const visible = seconds.filter(({ at }) => at + 1000 > range.from && at < range.to);
  const peak = visible.reduce((most, { calls }) => Math.max(most, calls), 1);
  const x = (at: number) => (place(at) * 1000).toFixed(1);
  const bars = (count: 'calls' | 'failed') =>
    visible
      .filter((second) => second[count] > 0)
      .map((second) => `M${x(second.at)} ${peak}v${-second[count]}H${x(second.at + 1000)}V${peak}`)
      .join('');
  return (
    <svg class="traffic" viewBox={`0 0 1000 ${peak}`} preserveAspectRatio="none" aria-hidden="true">
      <path class="busy" d={bars('calls')} />
      <path class="bad" d={bars('failed')} />
    </svg>
  );
}
