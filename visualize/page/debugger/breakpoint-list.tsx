import { useState } from 'preact/hooks';
import { isPerExtension, type Place } from '../../debugger/types.js';
import type { LifecycleState } from '../../records.js';
import { counted } from '../model/format.js';
import { AskButton } from '../views/ask.js';
import { Icon } from '../views/parts.js';
import { describePlace, type Debugging } from './debugging.js';

export function BreakpointList({ debugging, state }: { debugging: Debugging; state: LifecycleState }) {
  const { breakpoints, points, ask } = debugging;
  const [chosen, choose] = useState(
    JSON.stringify({ type: 'point', point: points.includes('tool.before') ? 'tool.before' : points[0] }),
  );
  const [extension, setExtension] = useState('');
  const place = JSON.parse(chosen) as Place;
  const tools = (state.generations.at(-1)?.offer?.contributions ?? []).filter(({ kind }) => kind === 'tools');
  const extensions = [...new Set(Object.values(state.sidecars).map((it) => it.extension))].sort();
  const isForOne = place.type === 'point' && extensions.includes(extension);
  const option = (its: Place, name: string) => <option value={JSON.stringify(its)}>{name}</option>;

  return (
    <section aria-label="Breakpoints">
      <h2>Breakpoints</h2>
      <div class="row">
        <select
          class="grow"
          aria-label="Hook point or tool"
          value={chosen}
          onChange={(it) => choose(it.currentTarget.value)}
        >
          <optgroup label="Hook points">
            {points.map((point) => option({ type: 'point', point }, point))}
          </optgroup>
          {tools.length > 0 && (
            <optgroup label="Tools">{tools.map(({ id }) => option({ type: 'tool', tool: id }, id))}</optgroup>
          )}
        </select>
        <select
          class="grow"
          aria-label="For"
          disabled={place.type === 'tool'}
          value={isForOne ? extension : ''}
          onChange={(it) => setExtension(it.currentTarget.value)}
        >
          <option value="">All extensions</option>
          {extensions.map((id) => (
            <option value={id}>{id}</option>
          ))}
        </select>
        <AskButton
          ask={ask}
          request={{ type: 'break.set', place, extension: isForOne ? extension : undefined }}
        >
          Add
        </AskButton>
      </div>
      <ul>
        {breakpoints.map(({ id, place: its, extension: whose, hits, missed }) => {
          const isForAll = its.type === 'point' || ('chart' in its && isPerExtension(its.chart));
          const name = describePlace(its);
          return (
            <li key={id}>
              <span class="dot" />
              <p class="text grow">
                {name}{' '}
                <span class="faint">{whose === undefined ? isForAll && 'for all' : `for ${whose}`}</span>
              </p>
              <span class="faint number" title={missed > 0 ? 'Too much was held already.' : undefined}>
                {counted(hits, 'hit')}
                {missed > 0 && `, ${missed} let through`}
              </span>
              <AskButton
                class="icon-button"
                label={`Remove ${name}`}
                ask={ask}
                request={{ type: 'break.remove', breakpoint: id }}
              >
                <Icon name="close" />
              </AskButton>
            </li>
          );
        })}
      </ul>
      {breakpoints.length === 0 && <p class="faint">Or click a state or a transition in the chart.</p>}
    </section>
  );
}
