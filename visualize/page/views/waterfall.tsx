import type { CallPart, RecordedCall } from '../../call-records.js';
import { BreakToggle } from '../debugger/break-toggle.js';
import { isAnswered } from '../../repro/calls.js';
import { gistOf, isCallsError, rowsOf, wordOf, type Row } from '../model/calls.js';
import { counted, duration, percent } from '../model/format.js';
import type { Sidecar } from '../model/generations.js';
import { Changes } from './changes.js';
import { Badge, Failure, toneOf, type PanelProps } from './parts.js';
import { Traits } from './traits.js';

const waits = new Map(
  Object.entries({
    queue: 'Queue of',
    wake: 'Waking',
    start: 'Start of',
    restart: 'Restart of',
    handover: 'Handover of',
  }),
);

export function Waterfall(props: PanelProps & { call: RecordedCall; seq: number }) {
  const { call, seq, moment, capturesPayloads, saveTest } = props;
  const { method, kind, name, generation, scope, durationMs, depth, omitted } = call;
  const rows = rowsOf(call);
  const sidecars = new Map(Object.values(moment.state.sidecars).map((it) => [it.extension, it]));
  const facts = [
    [method, kind].join(' ').trim(),
    duration(durationMs),
    generation !== undefined && `generation ${generation}`,
    scope !== undefined && `scope ${scope}`,
    depth > 0 && 'within another call',
    `record ${seq}`,
  ];
  return (
    <section class="scroller waterfall" aria-label="Waterfall" tabIndex={0}>
      <h3>
        <span class="text">{name}</span> <Badge word={gistOf(call).word} />
      </h3>
      <p class="faint text">{facts.filter(Boolean).join(' · ')}</p>
      <Verdict {...call} />
      {rows.length === 0 && method === 'intercept' && <p class="faint">No extension was asked.</p>}
      <ol>
        {rows.map((row) => (
          <Step {...row} call={call} sidecar={sidecars.get(row.part.extension ?? '')} />
        ))}
      </ol>
      {omitted && <p class="faint">{counted(omitted, 'further part')} over the limit: only counted.</p>}
      <Payload title="What the host passed in" value={call.input} />
      <Payload title="What it got back" value={call.output} />
      {depth === 0 && call.input !== undefined && (
        <p>
          <button onClick={() => saveTest(isAnswered(call) ? { wrong: seq } : { to: seq })}>
            {isAnswered(call) ? 'Wrong answer? Save as test' : 'Save as test, up to this call'}
          </button>
        </p>
      )}
      {!capturesPayloads ? (
        <p class="faint">
          No payload was captured. To see diffs, pass <code>payloads: true</code> to <code>inspect</code>.
        </p>
      ) : (
        call.input === undefined && <p class="faint">This call’s payload was not captured.</p>
      )}
    </section>
  );
}

/** Why a call did not go through, before all else. */
function Verdict({ outcome, decision, by, reason, error }: RecordedCall) {
  if (outcome !== 'blocked') return error ? <Failure error={error} /> : null;
  return (
    <div class="verdict warn">
      <p class="text">
        {decision === 'deny' ? 'Denied' : 'Blocked'} by <b>{by ?? 'the host'}</b>
      </p>
      <p class="text">{reason ?? error?.message ?? <span class="faint">No reason is recorded.</span>}</p>
    </div>
  );
}

function Step({ part, depth, change, call, sidecar }: Row & { call: RecordedCall; sidecar?: Sidecar }) {
  const { type, startMs, durationMs, error, reason } = part;
  const word = wordOf(part, call);
  const isInSecondRound = call.parts[part.parent ?? -1]?.recheck;
  const tone = word ? toneOf(word) : type === 'run' ? 'good' : 'quiet';
  return (
    <li class={`step is-${type} ${tone}`} style={{ '--depth': depth }}>
      <span class="text">
        {type === 'round' && <BreakToggle place={{ type: 'point', point: part.name }} />}
        {type === 'hook' && (
          <BreakToggle place={{ type: 'point', point: part.name }} extension={part.extension} />
        )}
        {type === 'run' && call.kind === 'tools' && <BreakToggle place={{ type: 'tool', tool: call.name }} />}
        <Label {...part} recheck={isInSecondRound ? undefined : part.recheck} />{' '}
        {(type === 'hook' || type === 'run') && sidecar && <Traits of={sidecar} isHook={type === 'hook'} />}
      </span>
      <span class="meter">
        <span
          style={{ left: percent(startMs / call.durationMs), width: percent(durationMs / call.durationMs) }}
        />
      </span>
      <span class="number">{duration(durationMs)}</span>
      <span class="number">{word && <Badge word={word} />}</span>
      {reason && reason !== call.reason && <p class="faint text">{reason}</p>}
      {error && !isCallsError(part, call) && <Failure error={error} />}
      {change && <Changes {...change} />}
    </li>
  );
}

function Label({ type, name, extension, recheck, slot }: CallPart) {
  const note = (text: string) => <span class="faint">{text}</span>;
  switch (type) {
    case 'wait':
      return note(`${waits.get(name) ?? name} ${extension ?? 'the host'}`);
    case 'round':
      return (
        <b>
          {name} {recheck && note('second round')}
        </b>
      );
    case 'permit':
      return <b>The host’s permit {recheck && note('second round')}</b>;
    case 'run':
      return <b>Run {note(`by ${extension ?? 'the host'}`)}</b>;
    case 'hook':
      return (
        <>
          {extension} {slot && note('slot')} {recheck && note('second round')}
        </>
      );
    default:
      return note(name);
  }
}

function Payload({ title, value }: { title: string; value: unknown }) {
  return value === undefined ? null : (
    <details>
      <summary>{title}</summary>
      <pre class="text">{JSON.stringify(value, null, 2)}</pre>
    </details>
  );
}
