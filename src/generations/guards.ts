import type { Subscription } from '../ports/descriptor.js';
import type { HookPoints } from '../contract/hook-point.js';
import { standardHooks } from '../contract/standard-hooks.js';
import type { ScanResult, Member } from './member.js';

/** A host that declares a standard point anew, with a payload of its own, still has a guard point. */
export function isGuardPoint(name: string, hooks: HookPoints): boolean {
  const guardOf = (points: HookPoints) => (Object.hasOwn(points, name) ? points[name]?.guard : undefined);
  return Object.hasOwn(hooks, name) && (guardOf(hooks) ?? guardOf(standardHooks) ?? false);
}

/** Whether no call may pass this subscription unasked, even if the host can start without its extension. */
export function failsClosed(
  { entry }: ScanResult,
  { name, required }: Subscription,
  hooks: HookPoints,
): boolean {
  return required ?? (entry.required !== false && isGuardPoint(name, hooks));
}

/** Where one is taken to subscribe for as long as no process of it has said. */
export function presumedSubscriptions(
  { entry, revision, presumed }: ScanResult,
  state: 'starting' | 'failed',
): Subscription[] {
  const points = presumed?.[state] ?? [];
  return [
    ...(revision?.descriptor.subscriptions ?? []),
    ...points.map((name) => ({ name, where: entry.path, priority: 0 })),
  ];
}

/** Whether calls are to wait for it. */
export function isStartingGuard(member: Member, hooks: HookPoints): boolean {
  return (
    !!member.sidecar?.isJoining &&
    presumedSubscriptions(member, 'starting').some((subscription) => failsClosed(member, subscription, hooks))
  );
}
