import type { ComponentChildren } from 'preact';
import type { HoldCount } from '../../records.js';
import { counted } from '../model/format.js';
import { boardOf, type GenerationView, type Sidecar } from '../model/generations.js';
import { Empty, IconButton, SidecarName, toneOf, type PanelProps } from './parts.js';

export function Generations(props: PanelProps) {
  const { moment, matches } = props;
  const { staging, active, draining, leaving, leftOut } = boardOf(moment.state, moment.holds);
  return (
    <div class="board">
      <Column title="Staging">
        {staging.length > 0 ? (
          <Group title="Next generation" note={`${staging.length} new`}>
            <Sidecars {...props} sidecars={staging} />
          </Group>
        ) : (
          <Empty>Nothing is staged.</Empty>
        )}
      </Column>
      <Column title="Active">
        {active ? <Generation {...props} generation={active} isActive /> : <Empty>None is active.</Empty>}
        {leftOut.length > 0 && (
          <Group title="Left out" note={counted(leftOut.length, 'extension')}>
            <ul class="sidecars">
              {leftOut
                .filter(({ id }) => matches(id))
                .map(({ id, error }) => (
                  <li key={id} class="sidecar bad troubled">
                    <strong class="clipped">{id}</strong>
                    <Reason error={error} />
                  </li>
                ))}
            </ul>
          </Group>
        )}
      </Column>
      <Column title="Draining">
        {draining.map((generation) => (
          <Generation {...props} key={generation.number} generation={generation} />
        ))}
        {leaving.length > 0 && (
          <Group title="Stopping" note="held by nothing">
            <Sidecars {...props} sidecars={leaving} />
          </Group>
        )}
        {draining.length + leaving.length === 0 && <Empty>No old work is left.</Empty>}
      </Column>
    </div>
  );
}

function Column({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <section class="column" aria-label={title}>
      <h2>{title}</h2>
      {children}
    </section>
  );
}

function Group({ title, note, children }: { title: string; note: string; children: ComponentChildren }) {
  return (
    <div class="group">
      <h3>
        {title} <span class="faint">{note}</span>
      </h3>
      {children}
    </div>
  );
}

function Generation(props: PanelProps & { generation: GenerationView; isActive?: boolean }) {
  const { number, sidecars, shared, holds } = props.generation;
  const note = shared > 0 ? `${sidecars.length} own, ${shared} shared` : counted(sidecars.length, 'sidecar');
  const holders = holds.map(describeHold).join(', ');
  return (
    <Group title={`Generation ${number}`} note={note}>
      {/* The active one's holders change with every call, and must not move what is below them. */}
      <p class={props.isActive ? 'holders clipped' : 'holders'} title={holders}>
        <span class="faint">Held by</span> {holders || 'nothing'}
      </p>
      <Sidecars {...props} sidecars={sidecars} />
    </Group>
  );
}

function describeHold({ count, kind, name, scope }: HoldCount): string {
  return [counted(count, kind).replace(' ', '\u00a0'), name && `of ${name}`, scope && `in ${scope}`]
    .filter(Boolean)
    .join(' ');
}

function Sidecars(props: PanelProps & { sidecars: readonly Sidecar[]; isActive?: boolean }) {
  const { sidecars, isActive, matches, readOnly, ask, charted, choose } = props;
  return (
    <ul class="sidecars">
      {sidecars
        .filter(({ key }) => matches(key))
        .map(({ key, extension, phase, pid, restarts, error }) => {
          const trouble = phase === 'ready' ? undefined : error;
          const tone = trouble && phase === 'stopped' ? 'bad' : toneOf(phase);
          return (
            <li key={key} class={`sidecar ${tone}${trouble ? ' troubled' : ''}`}>
              <SidecarName name={key} charted={charted} choose={choose} />
              <span class="phase">{phase}</span>
              <span class="facts clipped">
                {pid === undefined ? 'no pid' : `pid ${pid}`} · {counted(restarts, 'restart')}
              </span>
              {isActive && !readOnly && (
                <IconButton
                  icon="restart"
                  label={`Restart ${extension}`}
                  disabled={!ask}
                  onClick={() => void ask?.({ type: 'restart', extension })}
                />
              )}
              {trouble && <Reason error={trouble} />}
            </li>
          );
        })}
    </ul>
  );
}

function Reason({ error }: { error: { message: string; hint: string } }) {
  return (
    <p class="reason text" title={`${error.message}\n${error.hint}`}>
      {error.message.split('\n', 1)}
    </p>
  );
}
