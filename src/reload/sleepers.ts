import type { KeptOffers, Recalled } from '../actors/sidecar/kept-offers.js';
import { runsOnDemand } from '../actors/sidecar/sleep.js';
import type { HookPoints } from '../contract/hook-point.js';
import { mayGuardBeyondOffer } from '../generations/route.js';
import type { Plan } from './plan.js';
import { settingsOf, type StagingDeps } from './staging.js';

/** Those that get a new sidecar in this plan, and run on demand. */
export function onDemandIn({ items }: Plan, deps: StagingDeps) {
  return items.flatMap(({ start, member }) => {
    const { entry, revision, required } = member;
    if (!start || !revision) return [];
    const { descriptor: extension, connector, stamps } = revision;
    const { activation, sandbox } = settingsOf(entry, extension, deps);
    const { config, env = {}, source } = entry;
    return runsOnDemand({ activation, extension })
      ? { start, member, extension, connector, stamps, required, sandbox, config, env, source }
      : [];
  });
}

/** By id: those that begin asleep. Only one that is new to this host may, since any change is proven by a start. */
export async function recallSleepers(
  { items }: Plan,
  onDemand: ReturnType<typeof onDemandIn>,
  keptOffers: KeptOffers,
  hooks: HookPoints,
): Promise<Map<string, Recalled>> {
  const added = onDemand.filter(({ start }) => start === 'added');
  const recalled = await keptOffers.recall(added);
  const sleepers = new Map<string, Recalled>();
  for (const [at, { member }] of added.entries()) {
    const kept = recalled[at];
    if (kept && !mayGuardBeyondOffer({ ...member, offer: kept.offer }, hooks)) sleepers.set(member.id, kept);
  }
  // Dependents first: whatever a process needs is started too.
  for (const { member, start, needs } of items.toReversed())
    if (start && !sleepers.has(member.id))
      for (const need of needs) if (!need.optional) sleepers.delete(need.id);
  return sleepers;
}
