import type { StopReason } from './sidecar.js';

/** A sidecar's place among the generations. The reload machine announces it, and the fence reads it. */
export type Role = 'staged' | 'active' | 'replaced' | 'discarded';

/** What the reload machine knows of a sidecar in its care. */
export interface Ward {
  /**
   * `staged` belongs to the reload under way; `late` missed its cutover and waits for another;
   * `replaced` is held by an old generation; `released` and `discarded` (never active) are to be stopped.
   * `late` and `released` are not announced: to the fence, the sidecar keeps the role that it had.
   */
  readonly role: Role | 'late' | 'released';
  /** `slow` is still starting, but past its grace; `outdated` crashed and needs a successor. */
  readonly progress: 'queued' | 'starting' | 'slow' | 'up' | 'outdated' | 'stopping';
  /** The reload waits for it, and rolls back without it. */
  readonly critical: boolean;
  /** The keys of sidecars that it cannot start without. */
  readonly needs: readonly string[];
  /** Those and its optional dependencies: it starts after them, and stops before them. */
  readonly follows: readonly string[];
  /** It may start only once the stop-first sidecars have made room. */
  readonly heldBack: boolean;
  readonly stopReason: StopReason | null;
  /** It came in with no process, as a thousand may at once. */
  readonly beganAsleep?: true;
}

/** By key. Each stands after those that it follows, so one pass sees dependencies first. */
export type Wards = Readonly<Record<string, Ward>>;

export const isNewcomer = (ward: Ward) => ward.role === 'staged' || ward.role === 'late';
const isUnwanted = (ward: Ward) => ward.role === 'released' || ward.role === 'discarded';
const isLost = (ward: Ward | undefined) => !ward || isUnwanted(ward) || ward.progress === 'stopping';
const hasStarted = (ward: Ward | undefined) => ward?.progress === 'up' || ward?.progress === 'outdated';

const entries = new WeakMap<Wards, readonly [string, Ward][]>();

/** Every guard looks at every ward after every event, and wards that are frozen never change. */
function entriesOf(wards: Wards): readonly [string, Ward][] {
  const known = entries.get(wards) ?? Object.entries(wards);
  if (Object.isFrozen(wards)) entries.set(wards, known);
  return known;
}

export function findKey(wards: Wards, test: (ward: Ward, key: string) => boolean): string | undefined {
  return entriesOf(wards).find(([key, ward]) => test(ward, key))?.[0];
}

export function keysWhere(wards: Wards, test: (ward: Ward, key: string) => boolean): string[] {
  return entriesOf(wards)
    .filter(([key, ward]) => test(ward, key))
    .map(([key]) => key);
}

/** The keys of those that have this role now, and had another before. */
export function keysThatBecame(role: Role, before: Wards, now: Wards): string[] {
  return before === now
    ? []
    : keysWhere(now, (ward, key) => ward.role === role && before[key]?.role !== role);
}

/** A newcomer that needs a sidecar which will never serve. */
export function nextToDiscard(wards: Wards): string | undefined {
  return findKey(wards, (ward) => isNewcomer(ward) && ward.needs.some((key) => isLost(wards[key])));
}

/** The unwanted sidecars whose unwanted dependents are gone, and that have yet to be told. */
export function dueToStop(wards: Wards): string[] {
  const unwanted = entriesOf(wards).filter(([, ward]) => isUnwanted(ward));
  const untold = unwanted.filter(([, ward]) => ward.progress !== 'stopping');
  if (untold.length === 0) return [];
  const stillFollowed = new Set(unwanted.flatMap(([, ward]) => ward.follows));
  const due = untold.filter(([key]) => !stillFollowed.has(key));
  // Sleepers go last first. V8 copies a large object far faster when it has lost its last key than its first.
  const sleepers = due.filter(([, ward]) => ward.beganAsleep).reverse();
  return [...due.filter(([, ward]) => !ward.beganAsleep), ...sleepers].map(([key]) => key);
}

/** Whose turn it is to start, if a place is free. Critical ones go first, and have places kept for them. */
export function nextToStart(wards: Wards, places: number): string | undefined {
  const notWorthWaitingFor = new Set<string>();
  const eligible: [key: string, ward: Ward][] = [];
  const starting = { staged: 0, late: 0 };
  let criticalQueued = 0;

  for (const [key, ward] of entriesOf(wards)) {
    if (ward.role !== 'staged' && ward.role !== 'late') continue;
    if (ward.progress === 'starting') starting[ward.role]++;
    const behindSlowOne =
      ward.progress === 'queued' && ward.needs.some((need) => notWorthWaitingFor.has(need));
    if (ward.progress === 'slow' || behindSlowOne || (ward.role === 'late' && !hasStarted(ward))) {
      notWorthWaitingFor.add(key);
    }
    if (ward.progress !== 'queued' || ward.heldBack) continue;
    if (ward.critical) criticalQueued++;
    const isSettled = (other: string) =>
      hasStarted(wards[other]) || isLost(wards[other]) || notWorthWaitingFor.has(other);
    if (ward.needs.every((need) => hasStarted(wards[need])) && ward.follows.every(isSettled))
      eligible.push([key, ward]);
  }

  const critical = eligible.find(([, ward]) => ward.critical);
  if (critical) return starting.staged < places ? critical[0] : undefined;
  const taken = starting.staged + starting.late;
  // With nothing starting, a queued critical one can only be waiting for an optional dependency.
  return eligible.find(
    ([, ward]) => taken + criticalQueued < places || (ward.role === 'staged' && starting.staged === 0),
  )?.[0];
}

export function isCriticalPending(ward: Ward): boolean {
  return ward.role === 'staged' && ward.critical && !ward.heldBack && ward.progress !== 'up';
}

/** It is starting for the reload under way. */
export function isAwaited(ward: Ward | undefined): boolean {
  return ward?.role === 'staged' && ward.progress === 'starting';
}

/** Nothing is left that the reload must wait for. */
export function isStaged(wards: Wards, places: number, graceSpent = false): boolean {
  const isPending = (ward: Ward) =>
    isCriticalPending(ward) ||
    (!graceSpent && isAwaited(ward)) ||
    // Until it has been told why it is left out, the report could not say so.
    (ward.role === 'discarded' && ward.progress !== 'stopping');
  return (
    !Object.values(wards).some(isPending) &&
    !nextToDiscard(wards) &&
    (graceSpent || !nextToStart(wards, places))
  );
}
