import { useMemo } from 'preact/hooks';
import type { RecordOf } from '../../records.js';
import { useKept } from '../kept.js';
import { gistOf, outcomeFilters } from '../model/calls.js';
import { counted, duration, exactClock, whole } from '../model/format.js';
import { rateAt, talliedUntil } from '../model/traffic.js';
import { Badge, Empty, useNewest, type PanelProps } from './parts.js';
import { Waterfall } from './waterfall.js';

/** A host may have a scope for each request. The older ones are found by a search. */
const SCOPES_OFFERED = 200;

export function Calls(props: PanelProps) {
  const { moment, matches } = props;
  const [scope, setScope] = useKept<string>('calls.scope');
  const [extension, setExtension] = useKept<string>('calls.extension');
  const [outcome, setOutcome] = useKept<string>('calls.outcome');
  const [picked, pick] = useKept<RecordOf<'call'>>('calls.picked');
  const choices = useMemo(() => choicesOf(moment.calls), [moment.calls.at(-1)]);
  const passes = ({ call }: RecordOf<'call'>) =>
    (!scope || call.scope === scope) &&
    (!extension || gistOf(call).extensions.includes(extension)) &&
    (!outcome || outcomeFilters[outcome]!(call)) &&
    matches(gistOf(call).text);
  const { shown, older } = useNewest(moment.calls, passes);
  const selected = picked && picked.at <= moment.at && passes(picked) ? picked : shown[0];
  const tallied = talliedUntil(moment.traffic, moment.at, 'call');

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
        <Filter label="Scope" options={choices.scopes} value={scope} onChange={setScope} />
        <Filter label="Extension" options={choices.extensions} value={extension} onChange={setExtension} />
        <Filter label="Outcome" options={Object.keys(outcomeFilters)} value={outcome} onChange={setOutcome} />
        <span class="faint grow">
          {counted(rateAt(moment.traffic, moment.at), 'call')} a second
          {tallied > 0 && `, ${whole(tallied)} only counted`}
        </span>
        {picked && <button onClick={() => pick(undefined)}>Follow the newest</button>}
      </div>
      {selected ? (
        <div class="split">
          <div class="scroller">
            <ul
              class="calls"
              role="listbox"
              aria-label="Calls"
              aria-activedescendant={`call-${selected.seq}`}
              tabIndex={0}
              onKeyDown={onKeyDown}
            >
              {shown.map((record) => (
                // Under load a row has moved on before a click is complete.
                <li
                  id={`call-${record.seq}`}
                  role="option"
                  aria-selected={record.seq === selected.seq}
                  onPointerDown={() => pick(record)}
                >
                  <span class="text">{record.call.name}</span>
                  <Badge word={gistOf(record.call).word} />
                  <span class="faint clipped">
                    <time>{exactClock(record.at)}</time> {record.call.scope}
                  </span>
                  <span class="faint number">{duration(record.call.durationMs)}</span>
                </li>
              ))}
            </ul>
            {older}
          </div>
          <Waterfall {...props} call={selected.call} seq={selected.seq} />
        </div>
      ) : (
        <Empty>
          {moment.calls.length > 0 ? 'No call passes the filters.' : 'No call is recorded up to this moment.'}
        </Empty>
      )}
    </>
  );
}

function choicesOf(records: readonly RecordOf<'call'>[]) {
  const [scopes, extensions] = [new Set<string>(), new Set<string>()];
  for (const { call } of records.toReversed()) {
    if (call.scope && scopes.size < SCOPES_OFFERED) scopes.add(call.scope);
    for (const extension of gistOf(call).extensions) extensions.add(extension);
  }
  return { scopes: [...scopes].sort(), extensions: [...extensions].sort() };
}

interface FilterProps {
  readonly label: string;
  readonly options: readonly string[];
  readonly value: string | undefined;
  readonly onChange: (value: string | undefined) => void;
}

function Filter({ label, options, value, onChange }: FilterProps) {
  return (
    <select
      class={value ? 'filter set' : 'filter'}
      aria-label={label}
      value={value ?? ''}
      onChange={({ currentTarget }) => onChange(currentTarget.value || undefined)}
    >
      <option value="">Any {label.toLowerCase()}</option>
      {(value && !options.includes(value) ? [value, ...options] : options).map((option) => (
        <option key={option} value={option}>
          {option}
        </option>
      ))}
    </select>
  );
}
