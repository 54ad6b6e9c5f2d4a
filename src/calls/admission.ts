import type { Participants } from '../generations/route.js';
import { merge } from 'rxjs';
import { replacedFirst } from '../actors/sidecar/sidecar-errors.js';
import type { Sidecar } from '../actors/sidecar/sidecar.js';
import type { FullClock } from '../base/clock.js';
import { nextChange, type Call } from '../ports/work.js';
import type { Generation } from '../generations/generation.js';
import type { Holds } from '../generations/holds.js';

/** A handover has its own bounds. Its callers only look up now and then. */
const HANDOVER_POLL_MS = 60_000;

/** Whether a call can begin on the active generation at once. Nearly every call can. */
export function isClear(holds: Holds, { steps, sidecars }: Participants): boolean {
  return !isVacating(holds, sidecars) && !steps.some(({ sidecar }) => sidecar.isReturning);
}

export function isVacating({ vacating }: Holds, sidecars: readonly Sidecar[]): boolean {
  return vacating.size > 0 && sidecars.some((sidecar) => vacating.has(sidecar));
}

/** A pinned call cannot move to a successor, so it does not wait for one. */
export function assertNotVacating(holds: Holds, { steps }: Participants): void {
  const step = holds.vacating.size > 0 ? steps.find(({ sidecar }) => holds.vacating.has(sidecar)) : undefined;
  if (step) throw replacedFirst(step.sidecar.id);
}

/**
 * Holds a call back while a sidecar that it needs is handed over or restarted. It has no generation
 * yet, so it can go to a successor as well as to the restarted process. `begin` runs in the same
 * tick as the last look, with the generation that was looked at.
 */
export async function admit<T>(
  holds: Holds,
  participantsOf: (generation: Generation) => Participants,
  call: Call,
  clock: FullClock,
  begin: (generation: Generation) => T,
): Promise<T> {
  call.waitingSince = clock.now();
  for (let generation = holds.active; generation; generation = holds.active) {
    const { steps, sidecars } = participantsOf(generation);
    const since: number = call.waitingSince;
    const handover = isVacating(holds, sidecars);
    const ms = handover
      ? HANDOVER_POLL_MS
      : Math.max(0, ...steps.map((step) => step.sidecar.patienceMs(step, since)));
    if (ms <= 0) {
      if (!steps.some(({ sidecar }) => sidecar.isReturning)) call.waitingSince = undefined;
      return begin(generation);
    }

    holds.waiting.add(call);
    const changes$ = merge(holds.changes$, ...steps.map(({ sidecar }) => sidecar.changes$));
    // Not `.finally()`, whose extra ticks would let whoever awaits the reload get ahead of those who waited.
    try {
      await nextChange(changes$, ms, call, clock);
    } finally {
      holds.waiting.delete(call);
    }
    if (handover) call.waitingSince = clock.now();
  }
  throw new Error('a call was admitted before the first generation');
}
