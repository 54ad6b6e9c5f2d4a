// The fold from records to lifecycle state, shared by the buffer and the page. A browser may import it.
import { produce, type Draft } from 'immer';
import type { HostEvent } from '../src/ports/events.js';
import type { ActorState, LifecycleState, RecordedSidecar, RecordOf, TraceRecord } from './records.js';

export const emptyLifecycle: LifecycleState = { actors: {}, sidecars: {}, generations: [], failed: [] };

const ENDED_ROOTS_KEPT = 16;

/** The state after a record. It is the same object if the record changes nothing. */
export function foldLifecycle(state: LifecycleState, record: TraceRecord): LifecycleState {
  switch (record.type) {
    case 'keyframe':
      return record.state;
    case 'actor': {
      const { sessionId, name, parentId, snapshot } = record.stately;
      const actor = { name, chart: record.chart, snapshot, ...(parentId !== undefined && { parentId }) };
      return { ...state, actors: { ...state.actors, [sessionId]: actor } };
    }
    case 'step':
      return produce(state, (draft) => {
        const { at, transitions, stately } = record;
        if (!Object.hasOwn(draft.actors, stately.sessionId)) return;
        const actor = draft.actors[stately.sessionId]!;
        actor.snapshot = stately.snapshot;
        if (transitions.length > 0)
          actor.last = { at, event: stately.event.type, transitions: [...transitions] };
        if (stately.snapshot.status !== 'active') forgetEnded(draft);
      });
    case 'setup':
      return { ...state, setup: record.setup };
    case 'offer': {
      const { generation, offer } = record;
      const generations = state.generations.map((it) => (it.number === generation ? { ...it, offer } : it));
      return { ...state, generations };
    }
    case 'host':
      return isLifecycleEvent(record.event) ? produce(state, (draft) => foldEvent(draft, record)) : state;
    default:
      return state;
  }
}

/** Whether an event tells of sidecars, reloads or generations, and not of calls, logs or the UI. */
export function isLifecycleEvent({ type }: HostEvent): boolean {
  return ['sidecar.', 'reload.', 'generation.'].some((prefix) => type.startsWith(prefix));
}

function foldEvent(state: Draft<LifecycleState>, { event, traits }: RecordOf<'host'>): void {
  if (event.type === 'sidecar.state') {
    const known = traits ?? state.sidecars[event.key]?.traits;
    state.sidecars[event.key] = { ...event, ...(known && { traits: known }) } as Draft<RecordedSidecar>;
  } else if (event.type === 'sidecar.spawned' && Object.hasOwn(state.sidecars, event.key)) {
    state.sidecars[event.key]!.pid = event.pid;
  } else if (event.type === 'generation.active') {
    state.generations.push({ number: event.generation, sidecars: [...event.sidecars] });
  } else if (event.type === 'generation.drained') {
    state.generations = state.generations.filter(({ number }) => number !== event.generation);
    forgetEnded(state);
  } else if (event.type === 'reload.finished' && event.report.status !== 'rolled-back') {
    state.failed = [...event.report.failed];
  }
}

function forgetEnded({ actors, sidecars, generations }: Draft<LifecycleState>): void {
  const listed = new Set(generations.flatMap((generation) => generation.sidecars));
  const ended = Object.entries(actors).filter(([, { snapshot }]) => snapshot.status !== 'active');
  const isPart = ({ chart, parentId }: ActorState) => parentId !== undefined || chart === 'contribution';
  const roots = ended.filter(([, actor]) => !isPart(actor));
  const parts = ended.filter(([, actor]) => isPart(actor) && !listed.has(actor.name));
  for (const [id] of [...parts, ...roots.slice(0, -ENDED_ROOTS_KEPT)]) delete actors[id];
  for (const [key, { state }] of Object.entries(sidecars)) {
    if (state === 'stopped' && !listed.has(key)) delete sidecars[key];
  }
}
