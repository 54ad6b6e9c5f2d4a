import type { ComponentChildren } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import { activeStateIds, flattenStates, type ChartDefinition } from '../../charts/definition.js';
import { triggerText } from '../../charts/diagram.js';
import type { Layout } from '../../charts/layout.js';
import { layoutOf } from '../layouts.js';
import { exactClock } from '../model/format.js';
import { lastMove, type Choice, type Machine, type Move } from '../model/machines.js';
import type { Moment } from '../model/moment.js';
import { chartOf, type Recording } from '../model/recording.js';
import { ChartCanvas } from './chart-canvas.js';
import { Empty } from './parts.js';

interface ChartPaneProps {
  readonly recording: Recording;
  readonly moment: Moment;
  readonly machines: readonly Machine[];
  readonly machine: Machine | undefined;
  readonly choose: (choice: Choice) => void;
  /** Shown below the chart. */
  readonly children: ComponentChildren;
}

/** The picker cuts a longer name, so the caption repeats it. */
const NAME_IN_PICKER = 20;
const OTHERS = 'Other machines';
const groupOfChart = new Map([
  ['host', 'Pillion'],
  ['reload', 'Pillion'],
  ['sidecar', 'Sidecars'],
  ['contribution', 'Contributions'],
]);

export function ChartPane({ recording, moment, machines, machine, choose, children }: ChartPaneProps) {
  const [showsContext, setShowsContext] = useState(false);
  const chart = machine && chartOf(recording, machine.chart);
  // Ahead of need, so that a click on a sidecar shows its chart at once. A failure is reported where it is shown.
  const sidecarChart = chartOf(recording, 'sidecar');
  useEffect(() => void (sidecarChart && layoutOf(sidecarChart).catch(() => {})), [sidecarChart]);
  const groups = [...new Set(groupOfChart.values()), OTHERS].map(
    (label) => [label, machines.filter((it) => (groupOfChart.get(it.chart) ?? OTHERS) === label)] as const,
  );
  return (
    <section class="pane charts" aria-label="State chart">
      <div class="bar">
        <h2>Chart</h2>
        <select
          aria-label="Machine"
          value={machine?.id}
          onChange={({ currentTarget }) => {
            const chosen = machines.find(({ id }) => id === currentTarget.value);
            if (chosen) choose({ id: chosen.id, name: chosen.name });
          }}
        >
          {groups.map(
            ([label, members]) =>
              members.length > 0 && (
                <optgroup key={label} label={label}>
                  {members.map(({ id, name }) => (
                    <option key={id} value={id}>
                      {name}
                    </option>
                  ))}
                </optgroup>
              ),
          )}
        </select>
        <span class="grow" />
        <button aria-pressed={showsContext} onClick={() => setShowsContext(!showsContext)}>
          Context
        </button>
      </div>
      {machine && chart ? (
        <LiveChart key={machine.chart} chart={chart} machine={machine} moment={moment} />
      ) : (
        <Empty>No machine runs at this moment.</Empty>
      )}
      {showsContext && machine && (
        <pre class="context text" tabIndex={0} aria-label="Context">
          {JSON.stringify(machine.snapshot.context, null, 2) ?? 'None was recorded.'}
        </pre>
      )}
      {children}
    </section>
  );
}

function LiveChart({ chart, machine, moment }: { chart: ChartDefinition; machine: Machine; moment: Moment }) {
  const [layout, setLayout] = useState<Layout | Error>();
  useEffect(() => {
    layoutOf(chart).then(setLayout, (error: unknown) => setLayout(new Error(String(error))));
  }, [chart]);

  const { snapshot, last } = machine;
  const { move, lit } = useMemo(() => {
    const found = lastMove(moment.frames, machine, chart);
    const transitions = [...(found?.transitions.map(({ id }) => id) ?? []), ...(last?.transitions ?? [])];
    return { move: found, lit: { states: activeStateIds(chart.root, snapshot.value), transitions } };
  }, [chart, machine.id, snapshot, last]);

  return (
    <>
      {layout instanceof Error ? (
        <Empty>This chart cannot be laid out. {layout.message}</Empty>
      ) : layout ? (
        <ChartCanvas layout={layout} lit={lit} machine={machine} />
      ) : (
        <Empty>Laying out the chart…</Empty>
      )}
      <Caption name={machine.name} chart={chart} active={lit.states} status={snapshot.status} move={move} />
    </>
  );
}

interface CaptionProps {
  readonly name: string;
  readonly chart: ChartDefinition;
  readonly active: readonly string[];
  readonly status: string;
  readonly move: Move | undefined;
}

/** Says in words what the chart lights up. */
function Caption({ name, chart, active, status, move }: CaptionProps) {
  const states = flattenStates(chart.root).filter(({ id }, index) => index > 0 && active.includes(id));
  const path = states.map(({ key, states: inner }) => `${key}${inner.length > 0 ? ' › ' : ', '}`).join('');
  const steps = (move?.transitions ?? []).map((it) =>
    [it.kind === 'always' && it.guard ? '' : triggerText(it), it.guard && `[${it.guard}]`].join(' ').trim(),
  );
  const cause = [...new Set(steps)].join(', ');
  return (
    <p class="caption">
      {name.length > NAME_IN_PICKER && <b class="text whose">{name}</b>}
      <strong class="clipped">{path.replace(/, $/, '') || 'not started'}</strong>
      {status !== 'active' && <span class="faint">({status})</span>}
      {move && (
        <>
          <span class="faint clipped grow" title={cause}>
            {cause.startsWith('after ') ? cause : `by ${cause}`}
          </span>
          <time class="faint">{exactClock(move.at)}</time>
        </>
      )}
    </p>
  );
}
