import type { ComponentChildren } from 'preact';
import type { Failure } from '../../../src/contract/reload-report.js';
import type { HoldCount, Usage } from '../../records.js';
import { counted, duration, size, widthOf } from '../model/format.js';
import {
  boardOf,
  byFamily,
  familyOf,
  phaseOf,
  type GenerationView,
  type Sidecar,
} from '../model/generations.js';
import { AskButton } from './ask.js';
import { Icon, SidecarName, toneOf, type PanelProps } from './parts.js';
import { Roving } from './roving.js';
import { Traits, traitsOf } from './traits.js';

export function Generations(props: PanelProps) {
  const { moment, matches, explain } = props;
  const { staging, active, draining, leaving, leftOut } = boardOf(moment.state, moment.holds);
  return (
    <div class="board" style={{ '--longest': widthOf(Object.keys(moment.state.sidecars)) }}>
      <Column title="Staging" empty={staging.length === 0 && 'Nothing is staged'}>
        <Group title="Next generation" note={`${staging.length} new`}>
          <Sidecars {...props} sidecars={staging} />
        </Group>
      </Column>
      <Column title="Active" isMain>
        {leftOut.length > 0 && (
          <Group title="Left out" note={counted(leftOut.length, 'extension')}>
            <ul class="sidecars">
              {leftOut
                .filter(({ id }) => matches(id))
                .map((failure) => (
                  <li key={failure.id} class="sidecar bad troubled">
                    <strong class="text">{failure.id}</strong>
                    <Reason failure={failure} explain={explain} />
                  </li>
                ))}
            </ul>
          </Group>
        )}
        {active ? (
          <Generation {...props} generation={active} isActive />
        ) : (
          <p class="empty">None is active.</p>
        )}
      </Column>
      <Column title="Draining" empty={draining.length + leaving.length === 0 && 'No old work is left'}>
        {draining.map((generation) => (
          <Generation {...props} key={generation.number} generation={generation} isSuperseded />
        ))}
        {leaving.length > 0 && (
          <Group title="Stopping" note="held by nothing">
            <Sidecars {...props} sidecars={leaving} isSuperseded />
          </Group>
        )}
      </Column>
    </div>
  );
}

interface ColumnProps {
  readonly title: string;
  readonly isMain?: boolean;
  /** What it says while it has nothing. It then folds up, and leaves its room to the others. */
  readonly empty?: string | false;
  readonly children: ComponentChildren;
}

function Column({ title, isMain, empty, children }: ColumnProps) {
  return (
    <section class={`column${empty ? ' folded' : isMain ? ' main' : ''}`} aria-label={title}>
      <h2>{title}</h2>
      {empty ? <p class="faint">{empty}</p> : <Roving label={`${title} sidecars`}>{children}</Roving>}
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

type ListProps = PanelProps & { readonly isActive?: boolean; readonly isSuperseded?: boolean };

function Generation(props: ListProps & { generation: GenerationView }) {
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

function Sidecars(props: ListProps & { sidecars: readonly Sidecar[] }) {
  const { sidecars, matches, moment } = props;
  const usage = new Map(moment.usage.map((it) => [it.key, it]));
  const passing = sidecars.filter((it) => [it.key, familyOf(it), ...traitsOf(it)].some(matches));
  const tile = (it: Sidecar) => <Tile {...props} key={it.key} sidecar={it} usage={usage.get(it.key)} />;
  return (
    <ul class="sidecars">
      {byFamily(passing).map(([family, members]) =>
        members.some(({ extension }) => extension !== family) ? (
          <li key={family} class="family">
            <h4 class="text faint">{family} and its parts</h4>
            <ul class="sidecars" aria-label={family}>
              {members.map(tile)}
            </ul>
          </li>
        ) : (
          members.map(tile)
        ),
      )}
    </ul>
  );
}

function Tile(props: ListProps & { sidecar: Sidecar; usage: Usage | undefined }) {
  const { sidecar, usage, isActive, isSuperseded, readOnly, ask, charted, choose, explain } = props;
  const { key, extension, pid, restarts, error } = sidecar;
  const phase = phaseOf(sidecar, isSuperseded);
  const trouble = sidecar.phase === 'ready' ? undefined : error;
  const tone = trouble && phase === 'stopped' ? 'bad' : toneOf(phase);
  return (
    <li class={`sidecar ${tone}${trouble ? ' troubled' : ''}`}>
      <SidecarName name={key} charted={charted} choose={choose} />
      <p class="facts">
        <span class="phase">{phase}</span> {pid === undefined ? 'no process' : `pid ${pid}`}
        {restarts > 0 && ` · ${counted(restarts, 'restart')}`}
      </p>
      <p class="facts">
        {usage && pid !== undefined && <span class="usage">{describeUsage(usage)} </span>}
        <Traits of={sidecar} />
      </p>
      {isActive && !readOnly && (
        <AskButton
          class="icon-button"
          label={`Restart ${extension}`}
          ask={ask}
          request={{ type: 'restart', extension }}
        >
          <Icon name="restart" />
        </AskButton>
      )}
      {trouble && <Reason failure={{ id: key, error: trouble }} explain={explain} />}
    </li>
  );
}

function describeUsage({ memoryBytes, memoryLimitBytes, cpuMs }: Usage): string {
  const limit = memoryLimitBytes === undefined ? '' : ` of ${size(memoryLimitBytes)}`;
  return `${size(memoryBytes)}${limit} · CPU ${duration(cpuMs)}`;
}

function Reason({ failure, explain }: { failure: Failure } & Pick<PanelProps, 'explain'>) {
  return (
    <div class="reason">
      <p class="text">{failure.error.message.split('\n', 1)}</p>
      <button class="link" aria-label={`Show the cause for ${failure.id}`} onClick={() => explain(failure)}>
        Show the cause
      </button>
    </div>
  );
}
