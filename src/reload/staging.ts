import { Sidecar, type SidecarSurroundings } from '../actors/sidecar/sidecar.js';
import type { RestartOptions } from '../ports/descriptor.js';
import type { StagingPlan } from '../machines/reload-context.js';
import type { Member } from '../generations/member.js';
import type { Intent, Plan } from './plan.js';
import type { Surveyor } from './survey.js';

export interface StagingSurroundings extends SidecarSurroundings {
  readonly restart: RestartOptions;
  readonly surveyor: Surveyor;
  nextKey(id: string): string;
}

/** A plan with its new sidecars: none has a process yet. */
export interface Staging {
  /** In the order of the host's list. */
  readonly members: readonly Member[];
  readonly newcomers: readonly Sidecar[];
  /** What the reload machine is told. */
  readonly orders: StagingPlan;
}

/** @param live Those that have not stopped, of every generation. A new sidecar must keep no reference to them. */
export function stage(plan: Plan, live: readonly Sidecar[], surroundings: StagingSurroundings): Staging {
  const sidecars = new Map<string, Sidecar>();
  const start: StagingPlan['start'][number][] = [];
  const keep: Record<string, readonly string[]> = {};
  const vacate = new Set<string>();
  const heldBack = new Set<string>();

  for (const intent of plan.intents) {
    const sidecar = intent.start ? createSidecar(intent, surroundings) : intent.member.sidecar;
    if (!sidecar) continue;
    sidecars.set(sidecar.id, sidecar);
    const keysOf = (needs: Intent['needs']) => needs.flatMap(({ id }) => sidecars.get(id)?.key ?? []);
    const follows = keysOf(intent.needs);
    if (!intent.start) {
      keep[sidecar.key] = follows;
      continue;
    }

    const rivals = live.filter((other) => mustNotOverlap(other, sidecar));
    for (const { key } of rivals) vacate.add(key);
    if (rivals.length > 0 || follows.some((key) => heldBack.has(key))) heldBack.add(sidecar.key);

    const { extension, restart } = sidecar.spec;
    const runnable = extension.runtime !== undefined;
    start.push({
      sidecar: {
        key: sidecar.key,
        runnable,
        restartsOnFailure: restart.policy === 'on-failure',
        maxRestarts: restart.maxRestarts,
        recentRestarts: sidecar.recentRestarts,
      },
      critical: intent.critical && runnable,
      needs: keysOf(intent.needs.filter(({ optional }) => !optional)),
      follows,
      heldBack: heldBack.has(sidecar.key),
    });
  }

  return {
    members: plan.listed.map(({ member }) => ({ ...member, sidecar: sidecars.get(member.id) })),
    newcomers: plan.intents.flatMap((intent) => (intent.start ? (sidecars.get(intent.member.id) ?? []) : [])),
    orders: { start, keep, vacate: [...vacate] },
  };
}

function mustNotOverlap(
  { spec: { extension: old } }: Sidecar,
  { spec: { extension: next } }: Sidecar,
): boolean {
  return (old.id === next.id || old.folder === next.folder) && (old.stopFirst || next.stopFirst);
}

function createSidecar({ member, predecessor, start, needs }: Intent, surroundings: StagingSurroundings) {
  const { id, entry, reading } = member;
  if (!reading) return undefined;
  const sidecar = new Sidecar(
    {
      key: surroundings.nextKey(id),
      extension: reading.descriptor,
      dialect: reading.dialect,
      required: member.required,
      source: entry.source,
      config: entry.config,
      env: entry.env ?? {},
      restart: { ...surroundings.restart, ...reading.descriptor.restart, ...entry.restart },
      needs: needs.filter(({ optional }) => !optional).map((need) => need.id),
      isCurrent: currencyCheck(surroundings.surveyor, member),
      beforeStart: entry.selected?.beforeStart.bind(undefined, reading.descriptor),
    },
    surroundings,
  );
  // New files do not buy a crashing extension a new budget.
  if (start === 'crashed' && predecessor?.sidecar) {
    sidecar.restarts = predecessor.sidecar.restarts;
    sidecar.recentRestarts = predecessor.sidecar.recentRestarts;
  }
  return sidecar;
}

/** Made apart from the intent, so that a sidecar does not keep the line of its predecessors in memory. */
function currencyCheck(surveyor: Surveyor, { entry, reading }: Member): () => Promise<boolean> {
  return async () => reading !== undefined && surveyor.isCurrent(entry, reading);
}
