import { capabilityKey } from '../../manifest/dependencies.js';
import { wireHooks } from '../../contract/standard-hooks.js';
import type { Link } from '../../ports/connector.js';
import { PillionError } from '../../base/errors.js';
import { features, type Feature } from '../../protocol/v2/features.js';
import type { ParamsOf, ResultOf } from '../../protocol/v2/methods.js';
import { PROTOCOL_ID, PROTOCOL_VERSION } from '../../protocol/v2/lifecycle.js';
import { nearest } from '../../base/suggest.js';
import type { Subscription } from '../../ports/descriptor.js';
import type { Offer } from '../../ports/peer.js';

export type Introduction = ResultOf<'extension/initialize'>;

const names = (declared: readonly { readonly name: string }[]) => declared.map(({ name }) => name);

/** The fence that a sidecar echoes in its UI calls. It stays valid for as long as its process is kept. */
export function sessionOf({ hostId, generation }: Link) {
  return { sessionId: hostId, generation };
}

export function initializeParams(link: Link): ParamsOf<'extension/initialize'> {
  const { subscriptions, slots, capabilities, provides, requires } = link.extension;
  const ofKind = (kind: string) => provides.filter((provided) => provided.kind === kind);
  const manifest = {
    intercepts: names(subscriptions),
    replaces: names(slots),
    providers: ofKind('provider').map(({ namespace, id }) => `${namespace}/${id}`),
    uiActions: ofKind('uiaction').map(({ id }) => id),
    capabilities: names(capabilities),
    requires,
    provides,
  };
  return {
    protocolVersion: PROTOCOL_VERSION,
    protocolId: PROTOCOL_ID,
    manifest: Object.fromEntries(Object.entries(manifest).filter(([, list]) => list.length > 0)),
    session: { ...sessionOf(link), workspaceRoot: link.workspaceRoot },
    capabilities: {
      contentRefs: true,
      uiHost: 'headless',
      protocolVersion: PROTOCOL_VERSION,
      dependencySchemaVersion: 1,
    },
    dependencySchemaVersion: 1,
  };
}

export function agreedFeatures({ pillion }: Introduction): Set<Feature> {
  return new Set(pillion?.features.filter((name): name is Feature => Object.hasOwn(features, name)));
}

/** Whether an extension may offer a model under this ref: its own prefix, or a slot that it owns. */
export function mayOffer({ extension }: Link, ref: string): boolean {
  return ref.startsWith(`plugin/${extension.id}/`) || names(extension.slots).includes(`provider:${ref}`);
}

/** Throws when the sidecar speaks another version, or claims more than its manifest declares. */
export function checkIntroduction(link: Link, introduction: Introduction): void {
  const { id: extension, subscriptions, slots, capabilities, provides } = link.extension;
  const { protocolVersion } = introduction;
  const isInteger = /^[+-]?\d+$/.test(protocolVersion);
  if (!isInteger || Number(protocolVersion) !== Number(PROTOCOL_VERSION)) {
    const what = `speaks protocol version "${protocolVersion}", and this host "${PROTOCOL_VERSION}".`;
    const hint = `Answer with "protocolVersion": "${PROTOCOL_VERSION}".`;
    throw refusal(link, what, hint, isInteger ? 'unsupported_version' : 'protocol_error');
  }

  const [points, claimed] = [names(subscriptions), names(slots)];
  const ownsSlotOf = (point: string) =>
    (Object.hasOwn(link.hooks, point) && claimed.includes(link.hooks[point]?.slot ?? '')) ||
    (point === 'tool.before' && claimed.some((slot) => slot.startsWith('tool:')));
  const point = introduction.subscriptions?.find((name) => !points.includes(name) && !ownsSlotOf(name));
  if (point !== undefined) throw undeclared(link, point, 'hook point', 'runtime.intercepts', points);
  const slot = introduction.replaces?.find((name) => !claimed.includes(name));
  if (slot !== undefined) throw undeclared(link, slot, 'slot', 'runtime.replaces', claimed);

  for (const [capability, used] of [
    ['providers', introduction.providers],
    ['ui', introduction.uiActions],
    ['events.read', introduction.pillion?.events],
  ] as const) {
    if (used?.length && !names(capabilities).includes(capability)) {
      throw undeclared(link, capability, 'capability', 'runtime.capabilities', names(capabilities));
    }
  }
  const foreign = introduction.providers?.find(({ ref }) => !mayOffer(link, ref));
  if (foreign) {
    const hint = `Start the ref with "plugin/${extension}/".`;
    throw refusal(link, `offers the model "${foreign.ref}", which is not its own.`, hint);
  }

  const promised = provides.map(capabilityKey);
  const extra = introduction.provides
    ?.map(capabilityKey)
    .find((key) => promised.length > 0 && !promised.includes(key));
  if (extra !== undefined) throw undeclared(link, extra, 'provided capability', 'provides', promised);

  // A strict peer would refuse a point that it has never heard of, at every call.
  const strange = points.find(
    (name) =>
      Object.hasOwn(link.hooks, name) &&
      !Object.hasOwn(wireHooks, name) &&
      !introduction.subscriptions?.includes(name),
  );
  if (strange !== undefined && !agreedFeatures(introduction).has('points')) {
    const what = `subscribes to the host's own hook point "${strange}" in its manifest, but not in its handshake.`;
    throw refusal(link, what, 'List it in "subscriptions", or take the "points" feature.');
  }
}

/** Handlers that this host will never call, as far as the handshake shows them. */
export function idleHandlers(
  { extension, hooks }: Link,
  { subscriptions = [], pillion }: Introduction,
): string[] {
  const { observes } = pillion ?? {};
  if (!observes) return [];
  return subscriptions.flatMap((name) => {
    const point = Object.hasOwn(hooks, name) ? hooks[name] : undefined;
    if (!point || observes.includes(name)) return [];
    const isAsked =
      point.decisions.length > 0 && (point.chain || names(extension.slots).includes(point.slot ?? ''));
    if (isAsked) return [];
    const cure =
      point.decisions.length > 0 && point.slot
        ? `Claim the slot "${point.slot}" in runtime.replaces, or observe it.`
        : 'Observe it instead.';
    return [`Its intercept handler for "${name}" will never be called: that point has no chain. ${cure}`];
  });
}

/** Throws for a subscription beyond the manifest. What a manifest says of one stands, whatever the process says. */
export function toOffer(link: Link, { subscriptions = [], ...offer }: ResultOf<'pillion/offer'>): Offer {
  const { manifestPath: where, subscribesAtStart, subscriptions: declared } = link.extension;
  const added = new Map<string, Subscription>();
  for (const { point, priority = 0, required, timeoutMillis } of subscriptions) {
    if (declared.some(({ name }) => name === point)) continue;
    if (!subscribesAtStart) throw undeclared(link, point, 'hook point', 'runtime.intercepts', []);
    added.set(point, { name: point, where, priority, required, timeoutMs: timeoutMillis || undefined });
  }
  return added.size === 0 ? offer : { ...offer, subscriptions: [...declared, ...added.values()] };
}

export function refusal(link: Link, what: string, hint: string, reason = 'capability_not_declared') {
  const { id: extension } = link.extension;
  return new PillionError('HANDSHAKE_FAILED', {
    extension,
    message: link.clean(`"${extension}" ${what}`),
    hint: link.clean(hint),
    details: { reason },
  });
}

function undeclared(link: Link, name: string, noun: string, field: string, declared: readonly string[]) {
  const slip = nearest(name, declared);
  const note = slip === undefined ? '' : ` It has "${slip}".`;
  const what = `uses the ${noun} "${name}", which its manifest does not declare.${note}`;
  return refusal(link, what, `Add "${name}" to ${field} in ${link.extension.manifestPath}.`);
}
