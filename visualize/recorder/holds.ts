import type { Hold } from '../../src/generations/holds.js';
import type { HoldCount } from '../records.js';

const GROUPS_WITH_SCOPE = 200;

/** Groups holds that are alike. Past a bound, scopes are no longer told apart. */
export function countHolds(
  holds: readonly Hold[],
  now: number,
  alias: (scope: string) => string,
): HoldCount[] {
  const groups = new Map<string, HoldCount>();
  for (const { generation, kind, name, call } of holds) {
    const keyWith = (scope?: string) => JSON.stringify([generation.number, kind, name, scope]);
    const scope = groups.size < GROUPS_WITH_SCOPE || groups.has(keyWith(call.scope)) ? call.scope : undefined;
    const key = keyWith(scope);
    const group: HoldCount = groups.get(key) ?? {
      generation: generation.number,
      kind,
      name,
      scope: scope && alias(scope),
      count: 0,
    };
    const progress = call.progress && {
      chunks: (group.progress?.chunks ?? 0) + call.progress.chunks,
      durationMs: (group.progress?.durationMs ?? 0) + Math.round(now - call.progress.began),
    };
    groups.set(key, { ...group, count: group.count + 1, ...(progress && { progress }) });
  }
  return [...groups.values()];
}
