import type { Sidecar } from '../actors/sidecar/sidecar.js';
import { PillionError } from '../base/errors.js';
import type { Failure, ReloadReport } from '../contract/reload-report.js';
import type { Generation } from '../generations/generation.js';
import type { Holds } from '../generations/holds.js';
import { failureOf, type Member } from '../generations/member.js';
import type { Plan, StartReason } from './plan.js';

/** What a reload would do now. Whether new code starts is known only by starting it. */
export interface ReloadPlan {
  readonly start: readonly { readonly id: string; readonly why: StartReason }[];
  readonly restart: readonly { readonly id: string; readonly why: StartReason }[];
  readonly keep: readonly { readonly id: string; readonly why: 'unchanged' }[];
  readonly stop: readonly { readonly id: string; readonly why: 'removed' }[];
  readonly failed: readonly Failure[];
  /** False when one of `failed` would roll the reload back. */
  readonly viable: boolean;
}

export function diagnosticsOf(generation: Generation | undefined): Pick<ReloadReport, 'diagnostics'> {
  const diagnostics = generation?.diagnostics.map((error) => error.toJSON()) ?? [];
  return diagnostics.length > 0 ? { diagnostics } : {};
}

export function failuresOf(members: readonly Member[]): Failure[] {
  return members.flatMap((member) => {
    const error = failureOf(member);
    return error ? [{ id: member.id, error: error.toJSON() }] : [];
  });
}

/** The failures of a rollback. One that only waited, for its turn or for a dependency, is not the cause if another is. */
export function causeFirst(members: readonly Member[], critical: ReadonlySet<string>): Failure[] {
  const remoteness = (member: Member) => {
    const code = failureOf(member)?.code;
    if (code === 'DEPENDENCY_FAILED') return 2;
    const neverLaunched = code === 'START_TIMEOUT' && !member.sidecar?.instance;
    // A broken manifest makes what it provided go missing.
    return Number(neverLaunched || code === 'DEPENDENCY_MISSING');
  };
  const isOptional = ({ id }: Member) => Number(!critical.has(id));
  return failuresOf(
    members.toSorted((a, b) => isOptional(a) - isOptional(b) || remoteness(a) - remoteness(b)),
  );
}

export function describePlan({ listed, removed, viable }: Plan): ReloadPlan {
  const starts = (isRunning: boolean) =>
    listed.flatMap(({ member, predecessor, start }) =>
      start && !!predecessor?.sidecar?.isServing === isRunning ? [{ id: member.id, why: start }] : [],
    );
  return {
    start: starts(false),
    restart: starts(true),
    keep: listed.flatMap(({ member }) =>
      member.sidecar ? [{ id: member.id, why: 'unchanged' as const }] : [],
    ),
    stop: removed.map(({ id }) => ({ id, why: 'removed' })),
    failed: failuresOf(listed.map(({ member }) => member).filter(({ error }) => error)),
    viable,
  };
}

export function planningTimedOut(startMs: number): PillionError {
  return new PillionError('START_TIMEOUT', {
    message: `The extensions' folders were not read within the start budget of ${startMs} ms.`,
    hint: 'Look for a folder on a stalled network drive, or narrow a very large one with `files` in its manifest.',
  });
}

export function slowDrain(sidecar: Sidecar, holds: Holds, drainMs: number): PillionError {
  const holders = [...holds.live]
    .filter(([generation]) => generation.sidecars.includes(sidecar))
    .flatMap(([, its]) =>
      [...its.values()].map(({ kind, name }) => (name ? `a ${kind} (${name})` : `a ${kind}`)),
    );
  return new PillionError('DRAIN_SLOW', {
    extension: sidecar.id,
    message: `A minute after "${sidecar.id}" was replaced, its old process is still held by ${[...new Set(holders)].join(', ')}.`,
    hint: `Release pins when a turn ends. The process is stopped ${drainMs} ms after the cutover.`,
  });
}
