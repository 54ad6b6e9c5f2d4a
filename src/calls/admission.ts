import { isClear, passGates, type Route } from '../actors/sidecar/gate.js';
import type { FullClock } from '../base/clock.js';
import type { Generation } from '../generations/generation.js';
import type { Holds } from '../generations/holds.js';
import type { Call } from '../ports/work.js';

/**
 * Leads a call through the gates before it has a generation, so that it can go to a successor as well as to a
 * restarted process. `begin` gets the generation that was looked at last, in the same tick.
 */
export function admit<T>(
  holds: Holds,
  routeOf: (generation: Generation) => Route,
  call: Call,
  clock: FullClock,
  begin: (generation: Generation) => T,
): Promise<T> {
  const pass = (route: Route, since: number) => {
    holds.waiting.delete(call);
    if (!isClear(route)) call.waitingSince = since;
    return begin(holds.active!);
  };
  holds.waiting.add(call);
  const passing = passGates(call, clock, () => routeOf(holds.active!), pass, holds.changes$);
  passing.catch(() => holds.waiting.delete(call));
  return passing;
}
