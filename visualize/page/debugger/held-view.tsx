import {
  describeBreak,
  stateName,
  type CallBreak,
  type Held,
  type MachineBreak,
} from '../../debugger/types.js';
import { diff } from '../model/diff.js';
import { AskButton } from '../views/ask.js';
import type { Debugging } from './debugging.js';

const MOST_CHANGES = 40;

export function HeldView({ debugging, held }: { debugging: Debugging; held: Held }) {
  return (
    <section class="held" aria-label="Held" tabIndex={0}>
      <h2>Held</h2>
      {debugging.held.length > 1 && (
        <div class="row">
          <select
            class="grow"
            aria-label="What is held"
            value={held.id}
            onChange={(it) => debugging.show(Number(it.currentTarget.value))}
          >
            {debugging.held.map((it, index) => (
              <option key={it.id} value={it.id}>
                {index + 1}. {describeBreak(it)}
              </option>
            ))}
          </select>
          <AskButton ask={debugging.ask} request={{ type: 'break.continue', held: held.id }}>
            Continue this one
          </AskButton>
        </div>
      )}
      {held.type === 'machine' ? <MachineFacts {...held} /> : <CallFacts {...held} />}
    </section>
  );
}

function MachineFacts({ machine, event: { type, ...data }, enters, context, nextContext }: MachineBreak) {
  const changes = diff(context, nextContext);
  return (
    <>
      <Facts
        of={{
          Machine: machine,
          'Next event': type,
          'Will enter': enters.map(stateName).join(' → ') || 'no other state',
        }}
      />
      {changes.length > 0 && <h3>It will change</h3>}
      <ul class="changes">
        {changes.slice(0, MOST_CHANGES).map(({ path, before = 'nothing', after = 'nothing' }) => (
          <li class="text">
            {path}: <span class="faint">{before} →</span> <b>{after}</b>
          </li>
        ))}
        {changes.length > MOST_CHANGES && <li class="faint">and {changes.length - MOST_CHANGES} more</li>}
      </ul>
      {Object.keys(data).length > 0 && <Json title="The event carries" value={data} />}
      <Json title="Context now" value={context ?? {}} />
    </>
  );
}

function CallFacts({ type, name, extension, scope, recheck, payload }: CallBreak) {
  const turn = type === 'tool' ? 'Runs in' : type === 'hook' ? 'Next to ask' : 'Next to tell';
  return (
    <>
      <Facts
        of={{
          [type === 'tool' ? 'Tool' : 'Hook point']: name,
          [turn]: recheck ? `${extension}, about the final form` : extension,
          Scope: scope,
        }}
      />
      <Json title={type === 'tool' ? 'Arguments, redacted' : 'Payload, redacted'} value={payload} />
    </>
  );
}

function Facts({ of }: { of: Record<string, string | undefined> }) {
  return (
    <dl>
      {Object.entries(of).map(
        ([name, value]) =>
          value !== undefined && (
            <>
              <dt>{name}</dt>
              <dd class="text">{value}</dd>
            </>
          ),
      )}
    </dl>
  );
}

function Json({ title, value }: { title: string; value: unknown }) {
  return (
    <>
      <h3>{title}</h3>
      <pre class="text">{JSON.stringify(value, null, 2)}</pre>
    </>
  );
}
