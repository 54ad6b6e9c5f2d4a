import type { Draft } from 'immer';
import type { SidecarInput, SidecarNews, StopReason } from './sidecar.js';
import { isNewcomer, type Ward, type Wards } from './wards.js';

/** Why the machine left `idle`: a request, a late sidecar or a new offer, or a crash with changed files. */
export type Job =
  | { readonly kind: 'reload' }
  | { readonly kind: 'join' }
  | { readonly kind: 'recovery'; readonly key: string };

/** A plan, reduced to what the machine decides on. */
export interface StagingPlan {
  /** Dependencies first. */
  readonly start: readonly (Pick<Ward, 'critical' | 'needs' | 'follows' | 'heldBack'> & {
    readonly sidecar: SidecarInput;
  })[];
  /** The sidecars that stay, each with those that it follows from the cutover on. */
  readonly keep: Readonly<Record<string, readonly string[]>>;
  /** The sidecars that must be gone before the held-back ones start. */
  readonly vacate: readonly string[];
}

/** What a cutover changes, by key. */
export interface Commit {
  readonly type: 'commit';
  readonly joined: readonly string[];
  readonly replaced: readonly string[];
}

export interface ReloadInput {
  /** How many sidecars start at once. */
  readonly parallelStarts: number;
}

export interface ReloadContext extends ReloadInput {
  /** However many requests arrive during a job, they make one more reload. */
  readonly reloadQueued: boolean;
  /** True from the change of an active sidecar's offer until the next cutover, whatever job that ends. */
  readonly offerChanged?: boolean;
  readonly job: Job | null;
  /** Without a plan, every sidecar is kept. */
  readonly plan: Pick<StagingPlan, 'keep' | 'vacate'> | null;
  readonly criticalFailed: boolean;
  /** An optional sidecar has used up the grace, so this job waits for no other. */
  readonly graceSpent?: boolean;
  readonly wards: Wards;
}

export type ReloadEvent =
  | { readonly type: 'reload' }
  | { readonly type: 'stop' }
  | { readonly type: 'offer.changed' }
  | { readonly type: 'plan.made'; readonly plan: StagingPlan }
  | { readonly type: 'plan.refused' }
  | { readonly type: 'calls.ended' }
  | { readonly type: 'cutover.done' }
  | { readonly type: 'sidecar.released'; readonly key: string }
  | { readonly type: 'grace.spent'; readonly key: string }
  | { readonly type: 'grace.expired'; readonly key: string }
  | { readonly type: 'drain.overdue'; readonly key: string }
  | { readonly type: 'drain.expired'; readonly key: string }
  | { readonly type: `xstate.done.actor.${string}`; readonly actorId: string }
  | SidecarNews;

type Changing = Draft<ReloadContext>;

export function adoptPlan(context: Changing, { start, keep, vacate }: StagingPlan): void {
  context.plan = { keep, vacate } as Changing['plan'];
  for (const { sidecar, ...ward } of start) {
    // One that is asleep and follows nobody has no turn to wait for, so a thousand cost one step.
    const isUp = sidecar.startsAsleep && ward.follows.length === 0 && !ward.heldBack;
    context.wards[sidecar.key] = {
      ...ward,
      role: 'staged',
      progress: isUp ? 'up' : 'queued',
      stopReason: null,
      ...(sidecar.startsAsleep && { beganAsleep: true }),
    } as Draft<Ward>;
  }
}

export function setProgress(context: Changing, key: string, progress: Ward['progress']): void {
  const ward = context.wards[key];
  if (ward && ward.progress !== 'stopping') ward.progress = progress;
}

/** Marks a sidecar to be stopped. The first reason stands. */
export function dismiss(context: Changing, key: string, reason: StopReason | null): void {
  const ward = context.wards[key];
  if (!ward || ward.role === 'released' || ward.role === 'discarded') return;
  if (ward.role === 'staged' && ward.critical) context.criticalFailed = true;
  ward.role = ward.role === 'staged' ? 'discarded' : 'released';
  ward.stopReason = reason;
}

export function dismissWhere(
  context: Changing,
  reason: StopReason,
  test: (ward: Ward, key: string) => boolean,
): void {
  for (const [key, ward] of Object.entries(context.wards)) if (test(ward, key)) dismiss(context, key, reason);
}

export function rollBack(context: Changing): void {
  dismissWhere(context, 'rolled-back', (ward) => ward.role === 'staged');
  if (context.job?.kind === 'recovery') dismiss(context, context.job.key, 'recovery-failed');
}

/** The cutover, as roles: what is up becomes active, and what the plan does not keep makes way. */
export function commit(context: Changing): void {
  if (context.offerChanged) context.offerChanged = false;
  for (const [key, ward] of Object.entries(context.wards)) {
    const follows = context.plan?.keep[key];
    if (follows) ward.follows = follows;
    const isDropped = context.plan !== null && !follows;

    if (ward.role === 'active' && isDropped) ward.role = 'replaced';
    else if (ward.role === 'late' && isDropped) dismiss(context, key, 'released');
    else if (isNewcomer(ward)) ward.role = ward.progress === 'up' ? 'active' : 'late';
  }
}
