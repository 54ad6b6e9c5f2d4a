import { isClear, passGates, type Participants } from '../actors/sidecar/gate.js';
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
  participantsOf: (generation: Generation) => Participants,
  call: Call,
  clock: FullClock,
  begin: (generation: Generation) => T,
): Promise<T> {
  const pass = (participants: Participants, since: number) => {
    holds.waiting.delete(call);
    if (!isClear(participants)) call.waitingSince = since;
    return begin(holds.active!);
  };
  holds.waiting.add(call);
  const passing = passGates(call, clock, () => participantsOf(holds.active!), pass, holds.changes$);
  passing.catch(() => holds.waiting.delete(call));
  return passing;
}
