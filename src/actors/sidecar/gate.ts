import { BehaviorSubject, map, merge, NEVER, type Observable, firstValueFrom } from 'rxjs';
import { afterHolds, type FullClock } from '../../base/clock.js';
import type { Span, WaitReason } from '../../ports/spans.js';
import type { Call } from '../../ports/work.js';
import type { RequestOptions, Sidecar } from './sidecar.js';
import { after } from '../../base/timer.js';

/** A handover and a wake have their own bounds. Their callers only look up now and then. */
const HANDOVER_POLL_MS = 60_000;
const TIME_UP = Symbol('time is up');

/** Whom a call involves, at a hook point, a contribution or a model. */
export interface Route {
  /** Those that it asks. It waits for their restarts. */
  readonly steps: readonly (RequestOptions & { readonly sidecar: Sidecar })[];
  /** All that it involves. It waits for their stop-first successors. */
  readonly sidecars: readonly Sidecar[];
}

/** Stands before one sidecar, and says for how long a call waits there. */
export class Gate {
  /** A stop-first successor waits for the calls in flight to end, so no new one begins. */
  isClosed = false;
  /** Whether a sleeper is to wake. */
  readonly isWanted$ = new BehaviorSubject(false);
  #downSince = Number.NEGATIVE_INFINITY;
  /** Before one that runs on demand: the calls that wait, for it or for another on their route. */
  readonly #waiting = new Set<Call>();
  /** Those that have had their wake, and seen it fail. */
  readonly #letDown = new WeakSet<Call>();

  constructor(private readonly sidecar: Sidecar) {}

  /** Only a first crash is worth an optional caller's wait: the restart is immediate, and likely to work. */
  noteRestart(isFirstCrash: boolean): void {
    this.#downSince = isFirstCrash ? this.sidecar.deps.clock.now() : Number.NEGATIVE_INFINITY;
  }

  get isAwaited(): boolean {
    return this.#waiting.size > 0;
  }

  /** Does nothing unless it sleeps, or is falling asleep. All who ask meanwhile share one start. */
  wake(): void {
    const { phase } = this.sidecar;
    if (phase === 'asleep' || phase === 'fallingAsleep') this.isWanted$.next(true);
  }

  noteFailedWake(): void {
    for (const call of this.#waiting) this.#letDown.add(call);
  }

  /** Wakes a sleeper, and keeps it awake until `leave`. */
  enter(call: Call): void {
    if (!this.sidecar.onDemand || this.#letDown.has(call)) return;
    this.#waiting.add(call);
    this.wake();
  }

  leave(call: Call): void {
    this.#waiting.delete(call);
  }

  /** For how much longer a request that began at `since` waits. */
  waitMs({ required, timeoutMs, isCallersDeadline }: RequestOptions, since: number, call: Call): number {
    const { isReturning, isDormant, phase } = this.sidecar;
    if (phase === 'resting' || (isDormant && this.#letDown.has(call))) return 0;
    // A hook's timeout is for its answer. If the wake counted against it, a sleeping guard would be passed over.
    if (isDormant && !isCallersDeadline) return HANDOVER_POLL_MS;
    if (!isReturning || (phase === 'stalled' && !required)) return 0;
    const { clock, timeouts } = this.sidecar.deps;
    const downSince = phase === 'restarting' || phase === 'outdated' ? this.#downSince : since;
    const graceFrom = Number.isFinite(downSince) ? afterHolds(downSince, clock) : downSince;
    const graceEnd = required ? Number.POSITIVE_INFINITY : graceFrom + timeouts.graceMs;
    return Math.min(since + timeoutMs, graceEnd) - clock.now();
  }
}

function isAnyClosed(sidecars: readonly Sidecar[]): boolean {
  return sidecars.some(({ gate }) => gate.isClosed);
}

/** Whether a call passes at once. Nearly every call does. */
export function isClear({ steps, sidecars }: Route): boolean {
  return !isAnyClosed(sidecars) && !steps.some(({ sidecar }) => sidecar.isReturning);
}

/**
 * Holds a call for as long as any gate on its route does. `pass` runs in the same tick as the last look.
 *
 * @param changes$ Speaks when `look` may name others.
 */
export async function passGates<T>(
  call: Call,
  clock: FullClock,
  look: () => Route,
  pass: (route: Route, since: number) => T,
  changes$: Observable<unknown> = NEVER,
): Promise<T> {
  let wait: { reason: WaitReason; sidecar: Sidecar; span: Span } | undefined;
  const entered = new Set<Gate>();
  try {
    for (let since = call.waitingSince ?? clock.now(); ;) {
      since = afterHolds(since, clock);
      const route = look();
      const { steps, sidecars } = route;
      const isHandover = isAnyClosed(sidecars);
      for (const { sidecar } of isHandover ? [] : steps) {
        entered.add(sidecar.gate);
        sidecar.gate.enter(call);
      }
      const ms = isHandover
        ? HANDOVER_POLL_MS
        : Math.max(0, ...steps.map((step) => step.sidecar.gate.waitMs(step, since, call)));
      if (ms <= 0) {
        wait?.span.end();
        return pass(route, since);
      }
      const theirs = steps.map(({ sidecar }) => sidecar.changes$);
      const due = clock.now() + ms;
      const timeUp$ = after(ms, clock).pipe(map(() => TIME_UP));
      if (call.span) {
        const [reason, sidecar] = awaited(route, since, call);
        if (reason !== wait?.reason || sidecar !== wait.sidecar) {
          wait?.span.end();
          wait = { reason, sidecar, span: call.span.wait(reason, sidecar) };
        }
      }
      const news = await firstValueFrom(merge(call.aborted$, changes$, ...theirs, timeUp$));
      // A timer that is overdue and has not fired is leaving out a stall of the host's thread.
      if (isHandover || (news !== TIME_UP && clock.now() > due)) since = clock.now();
    }
  } finally {
    for (const gate of entered) gate.leave(call);
  }
}

/** Why a call that has to wait does, and for whom first. */
function awaited({ steps, sidecars }: Route, since: number, call: Call): [WaitReason, Sidecar] {
  const closed = sidecars.find(({ gate }) => gate.isClosed);
  if (closed) return ['handover', closed];
  const { sidecar } = steps.find((step) => step.sidecar.gate.waitMs(step, since, call) > 0) ?? steps[0]!;
  return [sidecar.isJoining ? 'start' : sidecar.isDormant ? 'wake' : 'restart', sidecar];
}
