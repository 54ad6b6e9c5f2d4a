import { hash } from 'node:crypto';
import { resolveDependencies, type Need } from '../manifest/dependencies.js';
import type { ExtensionDescriptor } from '../ports/descriptor.js';
import { PillionError } from '../base/errors.js';
import { mismatchesOf, slotConflicts, type HostContract } from '../actors/sidecar/mismatches.js';
import { failsClosed, presumedSubscriptions } from '../generations/guards.js';
import type { ScanResult, Member } from '../generations/member.js';

export type StartReason =
  | 'added'
  | 'stopped'
  | 'forced'
  | 'manifest'
  | 'config'
  | 'files'
  | 'dependency'
  | 'crashed';

/** What is to become of one listed extension. */
export interface PlanItem {
  /** With the sidecar that it keeps, if it keeps one. With an error, it is left out. */
  readonly member: Member;
  readonly predecessor?: Member;
  /** Why it gets a new sidecar, if it does. */
  readonly start?: StartReason;
  /** Without it, the reload is rolled back. */
  readonly critical: boolean;
  readonly needs: readonly Need[];
  /** What its manifest names in vain. An optional extension runs all the same. */
  readonly mismatches: readonly PillionError[];
}

export interface Plan {
  /** Dependencies first. */
  readonly items: readonly PlanItem[];
  /** The same, in the order of the host's list. */
  readonly listed: readonly PlanItem[];
  readonly removed: readonly Member[];
  /** False when something critical already cannot be staged. */
  readonly viable: boolean;
}

export interface PlanRequest {
  readonly scanned: readonly ScanResult[];
  readonly current: readonly Member[];
  readonly contract: HostContract;
  /** At the start no folder may be unreadable, nor later one that the host adds: it could be a guard's. */
  readonly isStart: boolean;
  readonly force: true | ReadonlySet<string>;
  /** The one extension to replace after a crash. All others are kept as they are. */
  readonly recovering?: string;
}

/** Compares what is listed with what runs. It does no I/O and changes nothing. */
export function makePlan(request: PlanRequest): Plan {
  const { current, contract, isStart } = request;
  const scanned = withoutDuplicates(request.scanned, current);
  const descriptors = scanned.flatMap(({ revision, error }) =>
    revision && !error ? [revision.descriptor] : [],
  );
  const { needs, problems } = resolveDependencies(descriptors);
  const conflicts = slotConflicts(descriptors);
  const needsOf = ({ id, error }: ScanResult) => (error ? [] : (needs.get(id) ?? []));

  const byId = new Map(current.map((member) => [member.id, member]));
  const listedIds = new Set(scanned.map(({ id }) => id));
  const removed = current.filter(({ id }) => !listedIds.has(id));
  const renamed = new Map(removed.map((member) => [member.entry.path, member]));
  const predecessorOf = ({ id, entry }: ScanResult) => byId.get(id) ?? renamed.get(entry.path);

  const ordered = dependenciesFirst(scanned, needsOf);
  const required = spread(
    ordered,
    needsOf,
    (it) => isMarkedRequired(it) || !!it.isGuard || (!it.revision && !!predecessorOf(it)?.required),
  );
  const critical = spread(ordered, needsOf, (it) => {
    const predecessor = predecessorOf(it);
    const isWritten = !!it.revision?.descriptor.subscriptions.some((its) => its.required);
    const guards = isWritten || (!!predecessor && isUnprovenGuard(it, predecessor, contract));
    const isUnknown = !it.revision && !predecessor && !it.entry.selected && it.entry.required !== false;
    const mayBeGuard = (isStart || isUnknown) && !!it.error && it.isGuard === undefined;
    const isNewPart = !predecessor && byId.has(it.revision?.descriptor.partOf ?? '');
    return required.has(it.id) || guards || isNewPart || !!predecessor?.sidecar?.isServing || mayBeGuard;
  });

  const items = new Map<string, PlanItem>();
  for (const scan of ordered) {
    const { id, entry, revision, presumed } = scan;
    const predecessor = predecessorOf(scan);
    const dependencies = needsOf(scan).flatMap((need) => items.get(need.id) ?? []);
    const mismatches = revision ? mismatchesOf(revision.descriptor, contract, revision.format) : [];
    const lostNeed = needsOf(scan).find((need) => !need.optional && items.get(need.id)?.member.error);
    const error =
      scan.error ??
      problems.get(id) ??
      conflicts.get(id) ??
      (required.has(id) ? mismatches[0] : undefined) ??
      (lostNeed && dependencyFailed(id, lostNeed.id));

    const member = {
      id,
      entry,
      revision,
      presumed,
      error,
      required: required.has(id),
      dependencyStamp: stampOf(dependencies),
      rank: items.size,
    };
    const start = error ? undefined : whyStart(member, predecessor, critical.has(id), dependencies, request);
    const kept =
      !error && !start
        ? { sidecar: predecessor?.sidecar, dependencyStamp: predecessor?.dependencyStamp ?? '' }
        : {};
    items.set(id, {
      member: { ...member, ...kept },
      predecessor,
      start,
      critical: critical.has(id),
      needs: needsOf(scan),
      mismatches,
    });
  }

  const all = [...items.values()];
  return {
    items: all,
    listed: scanned.flatMap(({ id }) => items.get(id) ?? []),
    removed,
    viable: !all.some((item) => item.critical && item.member.error),
  };
}

function whyStart(
  member: Member,
  predecessor: Member | undefined,
  critical: boolean,
  dependencies: readonly PlanItem[],
  { force, recovering }: PlanRequest,
): StartReason | undefined {
  if (recovering !== undefined) return predecessor?.id === recovering ? 'crashed' : undefined;
  const [before, after] = [predecessor?.revision?.stamps, member.revision?.stamps];
  if (!predecessor) return 'added';
  if (force === true || force.has(member.id)) return 'forced';
  const changed = (['manifest', 'config', 'files'] as const).find((part) => before?.[part] !== after?.[part]);
  if (changed) return changed;
  if (predecessor.dependencyStamp !== member.dependencyStamp) return 'dependency';
  if (dependencies.some(({ start }) => start === 'forced' || start === 'dependency')) return 'dependency';

  const { sidecar } = predecessor;
  if (!sidecar) return 'stopped';
  if (sidecar.phase === 'outdated') return 'crashed';
  if (!sidecar.stopReason) {
    // One that is late cannot be waited for, so it starts again if it has become indispensable.
    return critical && sidecar.role$.value === 'staged' ? 'dependency' : undefined;
  }
  const staysDown =
    sidecar.spec.restart.policy === 'never' &&
    sidecar.stopReason === 'not-restartable' &&
    sidecar.role$.value === 'active';
  return staysDown || sidecar.stopReason === 'nothing-to-run' ? undefined : 'stopped';
}

/** It was a guard, and no manifest says now whether it still is. To leave it out could open the point. */
function isUnprovenGuard(scan: ScanResult, predecessor: Member, { hooks }: HostContract): boolean {
  if (scan.revision && !scan.presumed) return false;
  const announced = predecessor.sidecar?.offer?.announced.subscriptions;
  const known =
    announced ?? (scan.revision || !predecessor.revision ? [] : presumedSubscriptions(predecessor, 'failed'));
  return known.some((subscription) => failsClosed(scan, subscription, hooks));
}

function isMarkedRequired({ entry, revision }: ScanResult): boolean {
  return !!entry.required || !!revision?.descriptor.required || !!revision?.descriptor.slots.length;
}

/** The ids of those that pass the test, and of all that they cannot do without. */
function spread(
  ordered: readonly ScanResult[],
  needsOf: (it: ScanResult) => readonly Need[],
  test: (it: ScanResult) => boolean,
) {
  const ids = new Set<string>();
  for (const scan of ordered.toReversed()) {
    if (!ids.has(scan.id) && !test(scan)) continue;
    ids.add(scan.id);
    for (const need of needsOf(scan)) if (!need.optional) ids.add(need.id);
  }
  return ids;
}

function dependenciesFirst(
  scanned: readonly ScanResult[],
  needsOf: (it: ScanResult) => readonly Need[],
): ScanResult[] {
  const byId = new Map(scanned.map((scan) => [scan.id, scan]));
  const ordered = new Set<ScanResult>();
  const visit = (scan: ScanResult | undefined) => {
    if (!scan || ordered.has(scan)) return;
    for (const need of needsOf(scan)) visit(byId.get(need.id));
    ordered.add(scan);
  };
  scanned.forEach(visit);
  return [...ordered];
}

function stampOf(dependencies: readonly PlanItem[]): string {
  if (dependencies.length === 0) return '';
  const parts = dependencies.map(({ member }) => [
    member.id,
    member.revision?.stamps,
    member.dependencyStamp,
  ]);
  return hash('sha256', JSON.stringify(parts));
}

/** An id stays with the folder that has it, and else goes to the first. Any other goes by its path. */
function withoutDuplicates(scanned: readonly ScanResult[], current: readonly Member[]): ScanResult[] {
  const paths = new Map(current.map(({ id, entry }) => [id, entry.path]));
  const incumbents = scanned.filter(({ id, entry }) => paths.get(id) === entry.path);
  const owners = new Map([...incumbents, ...scanned].toReversed().map((scan) => [scan.id, scan]));
  return scanned.map((scan) => {
    const { id, entry } = scan;
    if (owners.get(id) === scan) return scan;
    const first = owners.get(id)?.entry.path;
    const hasSiblings = scanned.some((other) => other !== scan && other.entry.path === entry.path);
    const error = new PillionError('DUPLICATE_EXTENSION', {
      extension: id,
      message: `Both ${first} and ${entry.path} are named "${id}".`,
      hint: 'List only one of them, or give one another name in its manifest.',
    });
    const isGuard =
      scan.revision && isHarmlessPart(scan.revision.descriptor, entry.path) ? false : scan.isGuard;
    return { ...scan, id: hasSiblings ? `${entry.path}#${id}` : entry.path, error, isGuard };
  });
}

/** A unit of a listed file that can be no guard. Two such files often name the same one. */
function isHarmlessPart(
  { folder, subscriptions, subscribesAtStart }: ExtensionDescriptor,
  listed: string,
): boolean {
  return folder !== listed && subscriptions.length === 0 && !subscribesAtStart;
}

function dependencyFailed(extension: string, need: string): PillionError {
  return new PillionError('DEPENDENCY_FAILED', {
    extension,
    message: `"${extension}" requires "${need}", which cannot start.`,
    hint: `Fix "${need}", then reload.`,
  });
}
