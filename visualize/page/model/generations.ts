import type { ReloadContext } from '../../../src/machines/reload-context.js';
import type { HoldCount, LifecycleState, RecordedSidecar } from '../../records.js';

export type Sidecar = RecordedSidecar;

export interface GenerationView {
  readonly number: number;
  /** Those in trouble first. For a draining generation, only those that the active one does not have. */
  readonly sidecars: readonly Sidecar[];
  /** How many more it shares with the active one. */
  readonly shared: number;
  readonly holds: readonly HoldCount[];
}

export interface Board {
  readonly staging: readonly Sidecar[];
  readonly active?: GenerationView;
  readonly draining: readonly GenerationView[];
  /** No generation lists them any more, and their processes are ending. */
  readonly leaving: readonly Sidecar[];
  /** Extensions that failed before they had a sidecar to show. */
  readonly leftOut: LifecycleState['failed'];
}

export function boardOf(state: LifecycleState, holds: readonly HoldCount[]): Board {
  const sidecars = new Map(Object.entries(state.sidecars));
  const view = ({ number, sidecars: keys }: LifecycleState['generations'][number], without: Set<string>) => ({
    number,
    sidecars: keys
      .flatMap((key) => (without.has(key) ? [] : (sidecars.get(key) ?? [])))
      .sort((a, b) => Number(isTroubled(b)) - Number(isTroubled(a))),
    shared: keys.filter((key) => without.has(key)).length,
    holds: holds.filter(({ generation }) => generation === number),
  });

  const newest = state.generations.at(-1);
  const active = newest && view(newest, new Set());
  const listed = new Set(state.generations.flatMap((generation) => generation.sidecars));
  const unlisted = [...sidecars.values()].filter(
    ({ key, state: its }) => !listed.has(key) && its !== 'stopped',
  );
  const wards = reloadContext(state)?.wards;
  const isLeaving = ({ key, state: its }: Sidecar) =>
    its === 'draining' || ['replaced', 'released', 'discarded'].includes(wards?.[key]?.role ?? '');
  return {
    staging: unlisted.filter((sidecar) => !isLeaving(sidecar)),
    ...(active && { active }),
    draining: state.generations
      .slice(0, -1)
      .map((generation) => view(generation, new Set(newest?.sidecars)))
      .reverse(),
    leaving: unlisted.filter(isLeaving),
    leftOut: state.failed.filter(({ id }) => !active?.sidecars.some(({ extension }) => extension === id)),
  };
}

/** The extension that a sidecar is a part of, such as the plugin of an MCP server, or else its own. */
export const familyOf = ({ extension, traits }: Sidecar) => traits?.partOf ?? extension;

/** Each family where its first member stood, with its parts last. */
export function byFamily(sidecars: readonly Sidecar[]): [string, Sidecar[]][] {
  const families = new Map<string, Sidecar[]>();
  for (const sidecar of sidecars) {
    const family = familyOf(sidecar);
    const members = families.get(family) ?? [];
    families.set(family, sidecar.traits?.partOf ? [...members, sidecar] : [sidecar, ...members]);
  }
  return [...families];
}

/** The keys of the sidecars that only a draining generation has. */
export function supersededIn({ generations }: LifecycleState): Set<string> {
  const active = new Set(generations.at(-1)?.sidecars);
  return new Set(generations.flatMap(({ sidecars }) => sidecars.filter((key) => !active.has(key))));
}

/** A sidecar's machine says `ready` until it is told to stop, though no new work goes to a superseded one. */
export const phaseOf = ({ phase }: Sidecar, isSuperseded = false) =>
  isSuperseded && phase === 'ready' ? 'superseded' : phase;

export const isTroubled = ({ state, error }: Sidecar) =>
  state === 'degraded' || (state === 'stopped' && !!error);

function reloadContext({ actors }: LifecycleState) {
  const reload = Object.values(actors).find(({ chart }) => chart === 'reload');
  return reload?.snapshot.context as Partial<ReloadContext> | undefined;
}
