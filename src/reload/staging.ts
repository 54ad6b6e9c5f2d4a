import { join } from 'node:path';
import { Sidecar, type SidecarDeps } from '../actors/sidecar/sidecar.js';
import type { Recalled } from '../actors/sidecar/kept-offers.js';
import { isRunnable, type ExtensionDescriptor, type RestartOptions } from '../ports/descriptor.js';
import { mergeRunSettings, resolveRunSettings, type RunSettings } from '../ports/run-settings.js';
import { sandboxOf } from '../ports/sandbox.js';
import type { StagingPlan } from '../machines/reload-context.js';
import type { ListedEntry, Member } from '../generations/member.js';
import type { PlanItem, Plan } from './plan.js';
import type { LazyScanner } from './lazy-scanner.js';

export interface StagingDeps extends SidecarDeps {
  readonly restart: RestartOptions;
  /** The host's, for every extension. */
  readonly runSettings: RunSettings;
  readonly workspaceRoot: string;
  readonly scanner: LazyScanner;
  nextKey(id: string): string;
}

/** A plan with its new sidecars: none has a process yet. */
export interface Staging {
  /** In the order of the host's list. */
  readonly members: readonly Member[];
  readonly newcomers: readonly Sidecar[];
  /** What the reload machine is told. */
  readonly machinePlan: StagingPlan;
}

/**
 * @param live Those that have not stopped, of every generation. A new sidecar must keep no reference to them.
 * @param sleepers By id: those that begin asleep.
 */
export function stage(
  plan: Plan,
  live: readonly Sidecar[],
  sleepers: ReadonlyMap<string, Recalled>,
  deps: StagingDeps,
): Staging {
  const sidecars = new Map<string, Sidecar>();
  const start: StagingPlan['start'][number][] = [];
  const keep: Record<string, readonly string[]> = {};
  const vacate = new Set<string>();
  const heldBack = new Set<string>();

  for (const item of plan.items) {
    const sidecar = item.start ? createSidecar(item, deps) : item.member.sidecar;
    if (!sidecar) continue;
    sidecars.set(sidecar.id, sidecar);
    const keysOf = (needs: PlanItem['needs']) => needs.flatMap(({ id }) => sidecars.get(id)?.key ?? []);
    const follows = keysOf(item.needs);
    if (!item.start) {
      keep[sidecar.key] = follows;
      continue;
    }

    const rivals = live.filter((other) => mustNotOverlap(other, sidecar, plan));
    for (const { key } of rivals) vacate.add(key);
    if (rivals.length > 0 || follows.some((key) => heldBack.has(key))) heldBack.add(sidecar.key);

    const { extension, restart } = sidecar.spec;
    const runnable = isRunnable(extension);
    const recalled = sleepers.get(sidecar.id);
    if (recalled) sidecar.recall(recalled);
    start.push({
      sidecar: {
        key: sidecar.key,
        runnable,
        restartsOnFailure: restart.policy === 'on-failure',
        maxRestarts: restart.maxRestarts,
        recentRestarts: sidecar.recentRestarts,
        ...(recalled && { startsAsleep: true }),
      },
      critical: item.critical && runnable,
      needs: keysOf(item.needs.filter(({ optional }) => !optional)),
      follows,
      heldBack: heldBack.has(sidecar.key),
    });
  }

  return {
    members: plan.listed.map(({ member }) => ({ ...member, sidecar: sidecars.get(member.id) })),
    newcomers: plan.items.flatMap((item) => (item.start ? (sidecars.get(item.member.id) ?? []) : [])),
    machinePlan: { start, keep, vacate: [...vacate] },
  };
}

function mustNotOverlap(
  { spec: { extension: old } }: Sidecar,
  { spec: { extension: next } }: Sidecar,
  { items }: Plan,
): boolean {
  if (!old.stopFirst && !next.stopFirst) return false;
  const isSibling = items.some(
    ({ member }) => member.id === old.id && member.revision?.descriptor.folder === old.folder,
  );
  return old.id === next.id || (old.folder === next.folder && !isSibling);
}

/** The host's and the entry's, with as much of the manifest's sandbox as is granted. */
export function settingsOf(
  entry: ListedEntry,
  extension: ExtensionDescriptor,
  { runSettings, workspaceRoot }: StagingDeps,
) {
  const settings = resolveRunSettings(mergeRunSettings(runSettings, entry));
  const isAgreed = !!entry.selected?.isAgreed;
  return {
    ...settings,
    sandbox: sandboxOf(settings.sandbox, extension.sandbox, { isAgreed, workspaceRoot }),
  };
}

function createSidecar({ member, predecessor, start, needs }: PlanItem, deps: StagingDeps) {
  const { id, entry, revision } = member;
  if (!revision) return undefined;
  const sidecar = new Sidecar(
    {
      key: deps.nextKey(id),
      extension: revision.descriptor,
      connector: revision.connector,
      required: member.required,
      source: entry.source,
      config: entry.config,
      env: entry.env ?? {},
      restart: { ...deps.restart, ...revision.descriptor.restart, ...entry.restart },
      ...settingsOf(entry, revision.descriptor, deps),
      linked: revision.linked?.map(({ folder, file = '' }) => join(folder, file)),
      needs: needs.filter(({ optional }) => !optional).map((need) => need.id),
      stamps: revision.stamps,
      isCurrent: currencyCheck(deps.scanner, member),
      beforeStart: entry.selected?.beforeStart.bind(undefined, revision.descriptor),
    },
    deps,
  );
  // New files do not buy a crashing extension a new budget.
  if (start === 'crashed' && predecessor?.sidecar) {
    sidecar.restarts = predecessor.sidecar.restarts;
    sidecar.recentRestarts = predecessor.sidecar.recentRestarts;
  }
  return sidecar;
}

/** Made apart from the plan's item, so that a sidecar does not keep the line of its predecessors in memory. */
function currencyCheck(scanner: LazyScanner, { entry, revision }: Member): () => Promise<boolean> {
  return async () => revision !== undefined && scanner.isCurrent(entry, revision);
}
