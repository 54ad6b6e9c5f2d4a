import type { Sidecar } from '../actors/sidecar/sidecar.js';
import type { Subscription } from '../ports/descriptor.js';
import type { HookPoint, HookPoints } from '../contract/hook-point.js';
import { byCodeUnit } from '../base/collections.js';
import { PillionError } from '../base/errors.js';
import type { ObserverQueue } from '../actors/sidecar/observer-queue.js';
import type { Absentee, HookRoute, Step } from './route.js';
import { isClosed, isGuardPoint, presumedSubscriptions } from './guards.js';
import { failureOf, type Member } from './member.js';

export interface RouteParts {
  readonly hooks: HookPoints;
  observerQueue(this: void, sidecar: Sidecar): ObserverQueue;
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
  { hooks, observerQueue }: RouteParts,
): HookRoute {
  const subscribers = members
    .flatMap((member) => subscribersOf(member, name, serving, hooks))
    .sort((a, b) => priorityOf(a) - priorityOf(b) || byCodeUnit(tieOf(a), tieOf(b)));
  const timeoutOf = ({ timeoutMs }: Subscription) => timeoutMs ?? point.timeoutMs;

  const takesDecisions = point.decisions.length > 0;
  const asked = takesDecisions && point.chain ? subscribers.filter(isAsked) : [];
  const chain = asked.flatMap(({ sidecar, subscription, required }): Step[] =>
    sidecar
      ? [
          {
            sidecar,
            what: `"${name}"`,
            phase: 'chain',
            subscription,
            required,
            timeoutMs: timeoutOf(subscription),
          },
        ]
      : [],
  );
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
    observers: [...told].map(([sidecar, timeoutMs]) => ({ queue: observerQueue(sidecar), timeoutMs })),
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
      const required = member.required || isClosed(member, subscription, hooks);
      const isPresent = isServing || (required && (hasJoined || sidecar?.isJoining));
      return { member, subscription, required, ...(isPresent && { sidecar }) };
    });
}

/** One that only observes is not, unless it is written that no call may go without it. */
function isAsked({
  member: { required, sidecar, offer = sidecar?.offer },
  subscription,
}: Subscriber): boolean {
  const { handler, name } = subscription;
  return required || !!subscription.required || (offer?.intercepts?.has(handler ?? name) ?? true);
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
