import type { Route } from '../actors/sidecar/gate.js';
import type { RequestOptions, Sidecar } from '../actors/sidecar/sidecar.js';
import type { Subscription } from '../ports/descriptor.js';
import type { HookPoint, HookPoints } from '../contract/hook-point.js';
import { PillionError } from '../base/errors.js';
import { byCodeUnit } from '../base/collections.js';
import { failsClosed, isGuardPoint, presumedSubscriptions } from './guards.js';
import { failureOf, type Member } from './member.js';

/** One extension's turn at a hook point. */
export interface Step extends RequestOptions {
  readonly sidecar: Sidecar;
  /** The slot's owner has the last word, even after a `deny`. */
  readonly phase: 'chain' | 'slot';
  readonly subscription?: Subscription;
}

/** A subscriber that is listed, and has no process in this generation. */
interface Absentee {
  readonly extension: string;
  readonly required: boolean;
  error(this: void): PillionError;
}

/** Who is asked at a hook point, in order, and who is told. */
export interface HookRoute extends Route {
  readonly name: string;
  readonly point: HookPoint;
  readonly isGuard: boolean;
  readonly steps: readonly Step[];
  /** Those of the steps whose guard is still starting. Once one has started or failed, the route is made anew. */
  readonly starting: readonly Step[];
  readonly absent: readonly Absentee[];
  /** By slot, for a point whose slot depends on the payload. */
  readonly owners: ReadonlyMap<string, Step>;
  readonly observers: readonly { readonly sidecar: Sidecar; readonly timeoutMs: number }[];
}

/** The owner of the slot that this payload falls under, if it has one. */
export function ownerFor({ point, owners }: HookRoute, payload: unknown): Step | undefined {
  return owners.size === 0 ? undefined : owners.get(point.slotOf?.(payload) ?? '');
}

interface Subscriber {
  readonly member: Member;
  readonly subscription: Subscription;
  /** No call passes without its answer. */
  readonly required: boolean;
  /** Absent when it cannot be asked in this generation. */
  readonly sidecar?: Sidecar;
}

/** Who is asked and told at one hook point, in a generation that has these members and, of them, these sidecars. */
export function routeOf(
  name: string,
  point: HookPoint,
  members: readonly Member[],
  serving: ReadonlySet<Sidecar>,
  hooks: HookPoints,
): HookRoute {
  const subscribers = members
    .flatMap((member) => subscribersOf(member, name, serving, hooks))
    .sort((a, b) => priorityOf(a) - priorityOf(b) || byCodeUnit(tieOf(a), tieOf(b)));
  const timeoutOf = ({ timeoutMs }: Subscription) => timeoutMs ?? point.timeoutMs;

  const takesDecisions = point.decisions.length > 0;
  const asked = takesDecisions && point.chain ? subscribers.filter(isAsked) : [];
  const what = `"${name}"`;
  const chain = asked.flatMap(({ sidecar, subscription, required }): Step[] => {
    const timeoutMs = timeoutOf(subscription);
    return sidecar ? [{ sidecar, what, phase: 'chain', subscription, required, timeoutMs }] : [];
  });
  const owners = ownerSteps(name, point, serving);
  const owner = owners.get(point.slot ?? '');

  const told = new Map(owner && [[owner.sidecar, owner.timeoutMs]]);
  for (const { sidecar, subscription } of subscribers)
    if (sidecar && !sidecar.isJoining) told.set(sidecar, timeoutOf(subscription));
  return {
    name,
    point,
    // Where nobody can refuse, there is nothing to ask a second time.
    isGuard:
      isGuardPoint(name, hooks) &&
      (!!point.veto || point.decisions.some((it) => it === 'block' || it === 'deny')),
    steps: owner && takesDecisions ? [...chain, owner] : chain,
    starting: chain.filter(({ sidecar }) => sidecar.isJoining),
    absent: asked.filter(({ sidecar }) => !sidecar).map((subscriber) => toAbsentee(subscriber, name)),
    owners: point.slotOf ? owners : new Map(),
    observers: [...told].map(([sidecar, timeoutMs]) => ({ sidecar, timeoutMs })),
    sidecars: [...new Set([...told.keys(), ...chain.map(({ sidecar }) => sidecar)])],
  };
}

/** The step that each slot's owner would have at this point, by slot. */
export function ownerSteps(name: string, point: HookPoint, sidecars: Iterable<Sidecar>): Map<string, Step> {
  return new Map(
    [...sidecars].flatMap((sidecar) =>
      sidecar.spec.extension.slots.map(({ name: slot, timeoutMs = point.timeoutMs }): [string, Step] => [
        slot,
        { sidecar, what: `"${name}"`, phase: 'slot', required: true, timeoutMs },
      ]),
    ),
  );
}

/** Whether it may guard a point at which its offer has it passed over. Only a start tells if it does so now. */
export function mayGuardBeyondOffer(member: Member, hooks: HookPoints): boolean {
  const offered = member.offer?.announced.subscriptions ?? member.revision?.descriptor.subscriptions ?? [];
  const isAskedAt = (point: string) =>
    offered.some((subscription) => subscription.name === point && isAsked({ member, subscription }));
  return presumedSubscriptions(member, 'failed').some(
    (subscription) => failsClosed(member, subscription, hooks) && !isAskedAt(subscription.name),
  );
}

/** A guard that comes up late is asked in the generations that listed it too: they cannot do without it. */
function subscribersOf(
  member: Member,
  point: string,
  serving: ReadonlySet<Sidecar>,
  hooks: HookPoints,
): Subscriber[] {
  const { sidecar } = member;
  const isServing = !!sidecar && serving.has(sidecar);
  const hasJoined = !!sidecar && (isServing || sidecar.joinedLateIn > 0);
  const offer = member.offer ?? sidecar?.offer;
  const subscriptions = hasJoined
    ? (offer?.announced.subscriptions ?? sidecar.spec.extension.subscriptions)
    : presumedSubscriptions(member, sidecar?.isJoining ? 'starting' : 'failed');
  return subscriptions
    .filter(({ name }) => name === point)
    .map((subscription) => {
      const required = member.required || failsClosed(member, subscription, hooks);
      const isPresent = isServing || (required && (hasJoined || sidecar?.isJoining));
      return { member, subscription, required, ...(isPresent && { sidecar }) };
    });
}

/** One that only observes is not, unless it is written that no call may go without it. */
function isAsked({ member, subscription }: Pick<Subscriber, 'member' | 'subscription'>): boolean {
  const { required, sidecar, offer = sidecar?.offer } = member;
  const { handler, name } = subscription;
  return (
    required || !!subscription.required || (offer?.announced.intercepts?.includes(handler ?? name) ?? true)
  );
}

function priorityOf({ member, subscription }: Subscriber): number {
  return member.entry.priority ?? subscription.priority;
}

function tieOf({ member, subscription }: Subscriber): string {
  return subscription.handler === undefined ? member.id : '';
}

function toAbsentee({ member, required }: Subscriber, point: string): Absentee {
  const { id: extension } = member;
  const error = () => {
    const cause = failureOf(member);
    const condition = cause
      ? `did not start. ${cause.message}`
      : 'had not started when this generation began.';
    return new PillionError('EXTENSION_DOWN', {
      extension,
      message: `"${extension}" ${required ? `guards "${point}", and ` : ''}${condition}`,
      hint:
        required && cause
          ? 'Fix the cause and reload. If calls may pass without it, write `required: false` in its entry or its manifest.'
          : 'A new call, or a new pin, asks it once it is running.',
      details: cause?.details,
      cause,
    });
  };
  return { extension, required, error };
}
