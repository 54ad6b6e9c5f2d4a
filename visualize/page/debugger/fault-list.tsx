import { useState } from 'preact/hooks';
import type { Fault } from '../../debugger/types.js';
import type { LifecycleState } from '../../records.js';
import { AskButton } from '../views/ask.js';
import { describeFault, type Debugging } from './debugging.js';

const delays = { '100 ms': 100, '1 s': 1_000, '5 s': 5_000, '30 s': 30_000 };

export function FaultList({
  debugging: { faults, ask },
  state,
}: {
  debugging: Debugging;
  state: LifecycleState;
}) {
  const [chosen, choose] = useState<{ key: string; extension: string }>();
  const [ms, setMs] = useState(1_000);
  const sidecars = Object.values(state.sidecars).sort((a, b) =>
    a.key.localeCompare(b.key, 'en', { numeric: true }),
  );
  // After a reload the choice passes to the extension's successor, and never to another extension.
  const sidecar = chosen
    ? (state.sidecars[chosen.key] ?? sidecars.findLast((it) => it.extension === chosen.extension))
    : sidecars[0];
  const { key = '', extension = '' } = sidecar ?? {};
  const inject = (fault: Fault, words: string) => (
    <AskButton ask={sidecar && ask} request={{ type: 'fault.inject', fault }}>
      {words}
    </AskButton>
  );

  return (
    <section aria-label="Faults">
      <h2>Faults</h2>
      <div class="row">
        <select
          class="grow"
          aria-label="Sidecar"
          value={key}
          onChange={(it) => choose(state.sidecars[it.currentTarget.value])}
        >
          {sidecars.map((it) => (
            <option key={it.key} value={it.key}>
              {it.key}
            </option>
          ))}
        </select>
        {inject({ kind: 'kill', extension, key }, 'Kill')}
        {inject({ kind: 'hang', extension, key }, 'Hang')}
      </div>
      <div class="row">
        {inject({ kind: 'slow', extension, ms }, 'Slow by')}
        <select aria-label="Delay" value={ms} onChange={(it) => setMs(Number(it.currentTarget.value))}>
          {Object.entries(delays).map(([label, value]) => (
            <option value={value}>{label}</option>
          ))}
        </select>
        <span class="grow" />
        {inject({ kind: 'fail-start', extension }, 'Fail next start')}
      </div>
      <ul>
        {faults.map((it) => (
          <li key={it.id}>
            <span class="badge bad">injected</span>
            <p class="text grow">{describeFault(it.fault, it.key)}</p>
            <AskButton
              label={`Undo: ${describeFault(it.fault, it.key)}`}
              ask={ask}
              request={{ type: 'fault.undo', fault: it.id }}
            >
              Undo
            </AskButton>
          </li>
        ))}
      </ul>
      {faults.length === 0 && <p class="faint">None is in force.</p>}
    </section>
  );
}
