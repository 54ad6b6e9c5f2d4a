import { hash } from 'node:crypto';
import { resolveDependencies, type Need } from '../manifest/dependencies.js';
import { PillionError } from '../base/errors.js';
import { misfitsOf, slotConflicts, type Vocabulary } from '../actors/sidecar/fit.js';
import { isClosed, presumedSubscriptions } from '../generations/guards.js';
import type { Candidate, Member } from '../generations/member.js';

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
export interface Intent {
  /** With the sidecar that it keeps, if it keeps one. With an error, it is left out. */
  readonly member: Member;
  readonly predecessor?: Member;
  /** Why it gets a new sidecar, if it does. */
  readonly start?: StartReason;
  /** Without it, the reload is rolled back. */
  readonly critical: boolean;
  readonly needs: readonly Need[];
  /** What its manifest names in vain. An optional extension runs all the same. */
  readonly misfits: readonly PillionError[];
}

export interface Plan {
  /** Dependencies first. */
  readonly intents: readonly Intent[];
  /** The same, in the order of the host's list. */
  readonly listed: readonly Intent[];
  readonly removed: readonly Member[];
  /** False when something critical already cannot be staged. */
  readonly viable: boolean;
}

export interface PlanRequest {
  readonly candidates: readonly Candidate[];
  readonly current: readonly Member[];
  readonly vocabulary: Vocabulary;
  /** At the start no folder may be unreadable, nor later one that the host adds: it could be a guard's. */
  readonly isStart: boolean;
  readonly force: true | ReadonlySet<string>;
  /** The one extension to replace after a crash. All others are kept as they are. */
  readonly recovering?: string;
}

/** Compares what is listed with what runs. It does no I/O and changes nothing. */
export function makePlan(request: PlanRequest): Plan {
  const { current, vocabulary, isStart } = request;
  const candidates = withoutDuplicates(request.candidates, current);
  const descriptors = candidates.flatMap(({ reading, error }) =>
    reading && !error ? [reading.descriptor] : [],
  );
  const { needs, problems } = resolveDependencies(descriptors);
  const conflicts = slotConflicts(descriptors);
  const needsOf = ({ id, error }: Candidate) => (error ? [] : (needs.get(id) ?? []));

  const byId = new Map(current.map((member) => [member.id, member]));
  const byPath = new Map(current.map((member) => [member.entry.path, member]));
  const listedIds = new Set(candidates.map(({ id }) => id));
  const predecessorOf = ({ id, entry }: Candidate) => {
    const renamed = byPath.get(entry.path);
    return byId.get(id) ?? (renamed && !listedIds.has(renamed.id) ? renamed : undefined);
  };

  const ordered = dependenciesFirst(candidates, needsOf);
  const required = spread(
    ordered,
    needsOf,
    (it) => isMarkedRequired(it) || !!it.isGuard || (!it.reading && !!predecessorOf(it)?.required),
  );
  const critical = spread(ordered, needsOf, (it) => {
    const predecessor = predecessorOf(it);
    const isWritten = !!it.reading?.descriptor.subscriptions.some((its) => its.required);
    const guards = isWritten || (!!predecessor && isUnprovenGuard(it, predecessor, vocabulary));
    const isUnknown = !it.reading && !predecessor && !it.entry.selected && it.entry.required !== false;
    const mayBeGuard = (isStart || isUnknown) && !!it.error && it.isGuard === undefined;
    return required.has(it.id) || guards || !!predecessor?.sidecar?.isServing || mayBeGuard;
  });

  const intents = new Map<string, Intent>();
  for (const candidate of ordered) {
    const { id, entry, reading, presumed } = candidate;
    const predecessor = predecessorOf(candidate);
    const dependencies = needsOf(candidate).flatMap((need) => intents.get(need.id) ?? []);
    const misfits = reading ? misfitsOf(reading.descriptor, vocabulary) : [];
    const lostNeed = needsOf(candidate).find((need) => !need.optional && intents.get(need.id)?.member.error);
    const error =
      candidate.error ??
      problems.get(id) ??
      conflicts.get(id) ??
      (required.has(id) ? misfits[0] : undefined) ??
      (lostNeed && dependencyFailed(id, lostNeed.id));

    const member = {
      id,
      entry,
      reading,
      presumed,
      error,
      required: required.has(id),
      dependencyStamp: stampOf(dependencies),
      rank: intents.size,
    };
    const start = error ? undefined : whyStart(member, predecessor, critical.has(id), dependencies, request);
    const kept =
      !error && !start
        ? { sidecar: predecessor?.sidecar, dependencyStamp: predecessor?.dependencyStamp ?? '' }
        : {};
    intents.set(id, {
      member: { ...member, ...kept },
      predecessor,
      start,
      critical: critical.has(id),
      needs: needsOf(candidate),
      misfits,
    });
  }

  const all = [...intents.values()];
  return {
    intents: all,
    listed: candidates.flatMap(({ id }) => intents.get(id) ?? []),
    removed: current.filter(({ id }) => !listedIds.has(id)),
    viable: !all.some((intent) => intent.critical && intent.member.error),
  };
}

function whyStart(
  member: Member,
  predecessor: Member | undefined,
  critical: boolean,
  dependencies: readonly Intent[],
  { force, recovering }: PlanRequest,
): StartReason | undefined {
  if (recovering !== undefined) return predecessor?.id === recovering ? 'crashed' : undefined;
  const [before, after] = [predecessor?.reading?.stamps, member.reading?.stamps];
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
    return critical && sidecar.standing$.value === 'staged' ? 'dependency' : undefined;
  }
  const staysDown =
    sidecar.spec.restart.policy === 'never' &&
    sidecar.stopReason === 'not-restartable' &&
    sidecar.standing$.value === 'active';
  return staysDown || sidecar.stopReason === 'nothing-to-run' ? undefined : 'stopped';
}

/** It was a guard, and no manifest says now whether it still is. To leave it out could open the point. */
function isUnprovenGuard(candidate: Candidate, predecessor: Member, { hooks }: Vocabulary): boolean {
  if (candidate.reading && !candidate.reading.descriptor.subscribesAtStart) return false;
  const announced = predecessor.sidecar?.offer?.announced.subscriptions;
  const known =
    announced ??
    (candidate.reading || !predecessor.reading ? [] : presumedSubscriptions(predecessor, 'failed'));
  return known.some((subscription) => isClosed(candidate, subscription, hooks));
}

function isMarkedRequired({ entry, reading }: Candidate): boolean {
  return !!entry.required || !!reading?.descriptor.required || !!reading?.descriptor.slots.length;
}

/** The ids of those that pass the test, and of all that they cannot do without. */
function spread(
  ordered: readonly Candidate[],
  needsOf: (it: Candidate) => readonly Need[],
  test: (it: Candidate) => boolean,
) {
  const ids = new Set<string>();
  for (const candidate of ordered.toReversed()) {
    if (!ids.has(candidate.id) && !test(candidate)) continue;
    ids.add(candidate.id);
    for (const need of needsOf(candidate)) if (!need.optional) ids.add(need.id);
  }
  return ids;
}

function dependenciesFirst(
  candidates: readonly Candidate[],
  needsOf: (it: Candidate) => readonly Need[],
): Candidate[] {
  const byId = new Map(candidates.map((candidate) => [candidate.id, candidate]));
  const ordered = new Set<Candidate>();
  const visit = (candidate: Candidate | undefined) => {
    if (!candidate || ordered.has(candidate)) return;
    for (const need of needsOf(candidate)) visit(byId.get(need.id));
    ordered.add(candidate);
  };
  candidates.forEach(visit);
  return [...ordered];
}

function stampOf(dependencies: readonly Intent[]): string {
  if (dependencies.length === 0) return '';
  const parts = dependencies.map(({ member }) => [member.id, member.reading?.stamps, member.dependencyStamp]);
  return hash('sha256', JSON.stringify(parts));
}

/** An id stays with the folder that has it, and else goes to the first. Any other goes by its path. */
function withoutDuplicates(candidates: readonly Candidate[], current: readonly Member[]): Candidate[] {
  const incumbents = candidates.filter(({ id, entry }) =>
    current.some((member) => member.id === id && member.entry.path === entry.path),
  );
  const folders = new Map(incumbents.map(({ id, entry }) => [id, entry.path]));
  return candidates.map((candidate) => {
    const { id, entry } = candidate;
    const first = folders.get(id) ?? entry.path;
    folders.set(id, first);
    if (first === entry.path) return candidate;
    const error = new PillionError('DUPLICATE_EXTENSION', {
      extension: id,
      message: `Both ${first} and ${entry.path} are named "${id}".`,
      hint: 'List only one of them, or give one another name in its manifest.',
    });
    return { ...candidate, id: entry.path, error };
  });
}

function dependencyFailed(extension: string, need: string): PillionError {
  return new PillionError('DEPENDENCY_FAILED', {
    extension,
    message: `"${extension}" requires "${need}", which cannot start.`,
    hint: `Fix "${need}", then reload.`,
  });
}
