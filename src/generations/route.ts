import type { Route } from '../actors/sidecar/gate.js';
import type { RequestOptions, Sidecar } from '../actors/sidecar/sidecar.js';
import type { Subscription } from '../ports/descriptor.js';
import type { HookPoint } from '../contract/hook-point.js';
import type { PillionError } from '../base/errors.js';
import type { ObserverQueue } from '../actors/sidecar/observer-queue.js';

/** One extension's turn at a hook point. */
export interface Step extends RequestOptions {
  readonly sidecar: Sidecar;
  /** The slot's owner has the last word, even after a `deny`. */
  readonly phase: 'chain' | 'slot';
  readonly subscription?: Subscription;
}

/** A subscriber that is listed, and has no process in this generation. */
export interface Absentee {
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
  readonly observers: readonly { readonly queue: ObserverQueue; readonly timeoutMs: number }[];
}

/** The owner of the slot that this payload falls under, if it has one. */
export function ownerFor({ point, owners }: HookRoute, payload: unknown): Step | undefined {
  return owners.size === 0 ? undefined : owners.get(point.slotOf?.(payload) ?? '');
}
