import type { KeptOffers, Recalled } from '../actors/sidecar/kept-offers.js';
import { runsOnDemand } from '../actors/sidecar/sleep.js';
import { mergeRunSettings, resolveRunSettings, type RunSettings } from '../ports/run-settings.js';
import type { Plan } from './plan.js';

/** Those that get a new sidecar in this plan, and run on demand. */
export function onDemandIn({ items }: Plan, hostSettings: RunSettings) {
  return items.flatMap(({ start, member: { entry, revision, required } }) => {
    if (!start || !revision || (entry.activation ?? hostSettings.activation) !== 'on-demand') return [];
    const { activation, sandbox } = resolveRunSettings(mergeRunSettings(hostSettings, entry));
    const { descriptor: extension, connector, stamps } = revision;
    const { config, env = {}, source } = entry;
    return runsOnDemand({ activation, extension })
      ? { start, extension, connector, stamps, required, sandbox, config, env, source }
      : [];
  });
}

/** By id: those that begin asleep. Only one that is new to this host may, since any change is proven by a start. */
export async function recallSleepers(
  { items }: Plan,
  onDemand: ReturnType<typeof onDemandIn>,
  keptOffers: KeptOffers,
): Promise<Map<string, Recalled>> {
  const added = onDemand.filter(({ start }) => start === 'added');
  const recalled = await keptOffers.recall(added);
  const sleepers = new Map(
    added.flatMap(({ extension }, at) => (recalled[at] ? [[extension.id, recalled[at]]] : [])),
  );
  // Dependents first: whatever a process needs is started too.
  for (const { member, start, needs } of items.toReversed())
    if (start && !sleepers.has(member.id))
      for (const need of needs) if (!need.optional) sleepers.delete(need.id);
  return sleepers;
}
