// What must hold when a chain has ended. Each rule gives the problem, if there is one.
import { isDeepStrictEqual } from 'node:util';
import { groupBy } from '../../base/collections.js';
import type { Job, RunConfig } from './shapes.js';

const JOB_RUNTIME = ['IDE', 'Model', 'ReasoningEffort'] as const;

const PLANNED_CONFIG = [
  ...JOB_RUNTIME,
  'WorkspaceRoot',
  'Name',
  'Round',
  'Provider',
  'PR',
  'ReviewsDir',
  'TasksDir',
  'AutoCommit',
  'AddDirs',
  'AccessMode',
  'AgentName',
  'TaskRuntimeRules',
  'Mode',
  'IncludeCompleted',
] as const;

/** An extension in Go gives back `null` for an empty list, and leaves a zero out. */
const isEmpty = (value: unknown) => !value || (Array.isArray(value) && value.length === 0);

export function changed<T>(before: T, after: T, fields: readonly (keyof T & string)[], path = '') {
  const field = fields.find(
    (name) =>
      !isDeepStrictEqual(before[name], after[name]) && !(isEmpty(before[name]) && isEmpty(after[name])),
  );
  return field && `${path}${field} is frozen`;
}

export function jobBreach(before: Job, after: Job, path = 'job.'): string | undefined {
  return changed(before, after, JOB_RUNTIME, path);
}

/** Jobs may be added, dropped and reordered, so each is known by its `SafeName`. */
export function jobsBreach(before: readonly Job[] = [], after: readonly Job[] = []): string | undefined {
  const planned = groupBy(before, (job) => job.SafeName);
  for (const [index, job] of after.entries()) {
    const breaches = planned.get(job.SafeName)?.map((it) => jobBreach(it, job, `jobs[${index}].`));
    if (breaches?.every(Boolean)) return breaches[0];
  }
  return undefined;
}

/** A run in mode `exec` has no plan that its config could contradict. */
export function configBreach(before: RunConfig, after: RunConfig): string | undefined {
  return before.Mode === 'exec' ? undefined : changed(before, after, PLANNED_CONFIG, 'config.');
}

export function missing<T>(payload: T, fields: readonly (keyof T & string)[], when: string) {
  const field = fields.find((name) => String(payload[name] ?? '').trim() === '');
  return field && `${field} is needed when ${when}`;
}
