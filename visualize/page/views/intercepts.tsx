import { useState } from 'preact/hooks';
import { counted, duration, exactClock, whole } from '../model/format.js';
import type { HostRecord } from '../model/recording.js';
import { rateAt, talliedUntil } from '../model/traffic.js';
import { Empty, useNewest, type PanelProps } from './parts.js';
import { Outcome, Waterfall } from './waterfall.js';

type Call = HostRecord<'intercept.finished'>;

const kinds: Record<string, (event: Call['event'], payloads: Call['payloads']) => boolean> = {
  'All calls': () => true,
  Replaced: ({ steps }) => steps.some(({ decision }) => decision === 'replace'),
  'Blocked or denied': ({ outcome }) => outcome === 'block' || outcome === 'deny',
  'Failed or skipped': ({ error, steps }) => !!error || steps.some((step) => step.error),
  'With a payload': (_, payloads) => !!payloads,
};

export function Intercepts({ moment, matches, capturesPayloads }: PanelProps) {
  const [kind, setKind] = useState('All calls');
  const [picked, pick] = useState<Call>();
  const { shown, older } = useNewest(
    moment.intercepts,
    ({ event, payloads }) =>
      kinds[kind]!(event, payloads) && (matches('') || event.steps.some((step) => matches(step.extension))),
  );
  const selected = picked && picked.at <= moment.at ? picked : shown[0];
  const tallied = talliedUntil(moment.traffic, moment.at, 'intercept.finished');

  function onKeyDown(event: KeyboardEvent) {
    const index = shown.findIndex(({ seq }) => seq === selected?.seq);
    const wanted = { ArrowDown: index + 1, ArrowUp: index - 1, Home: 0, End: shown.length - 1 }[event.key];
    if (wanted === undefined) return;
    event.preventDefault();
    const call = shown[Math.max(0, wanted)] ?? selected;
    pick(call);
    document.getElementById(`call-${call?.seq}`)?.scrollIntoView({ block: 'nearest' });
  }

  return (
    <>
      <div class="tools">
        <select
          aria-label="Which calls"
          value={kind}
          onChange={(event) => setKind(event.currentTarget.value)}
        >
          {Object.keys(kinds).map((name) => (
            <option>{name}</option>
          ))}
        </select>
        <span class="rate">{counted(rateAt(moment.traffic, moment.at), 'call')} a second</span>
        <span class="faint clipped grow">{tallied > 0 && `${whole(tallied)} were only counted`}</span>
        {picked && <button onClick={() => pick(undefined)}>Follow the newest</button>}
      </div>
      {selected ? (
        <div class="split">
          <div class="scroller">
            <ul
              class="calls"
              role="listbox"
              aria-label="Intercepts"
              aria-activedescendant={`call-${selected.seq}`}
              tabIndex={0}
              onKeyDown={onKeyDown}
            >
              {shown.map((call) => (
                // Under load a row has moved on before a click is complete.
                <li
                  id={`call-${call.seq}`}
                  role="option"
                  aria-selected={call.seq === selected.seq}
                  onPointerDown={() => pick(call)}
                >
                  <time class="faint">{exactClock(call.at)}</time>
                  <span class="clipped">{call.event.point}</span>
                  <Outcome {...call.event} />
                  <span class="number">{duration(call.event.durationMs)}</span>
                </li>
              ))}
            </ul>
            {older}
          </div>
          <Waterfall call={selected} capturesPayloads={capturesPayloads} />
        </div>
      ) : (
        <Empty>
          {moment.intercepts.length > 0
            ? 'No intercept passes the filters.'
            : 'No intercept is recorded up to this moment.'}
        </Empty>
      )}
    </>
  );
}
