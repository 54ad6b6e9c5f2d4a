/** How time passes for a host. A test supplies its own to move timeouts and backoff by hand. */
export interface Clock {
  /** Milliseconds from any fixed moment. Without it, the real time is used. */
  now?(): number;
  setTimeout(callback: () => void, ms: number): unknown;
  clearTimeout(timer: unknown): void;
}

/** A clock that tells the time too. */
export interface FullClock extends Required<Clock> {
  /** When a debugger last let go of the host, and infinity while it holds anything. Timeouts begin anew then. */
  heldUntil?: number;
}

/** The later of `moment` and the last at which a debugger held the host. */
export function afterHolds(moment: number, clock: FullClock): number {
  return clock.heldUntil === undefined ? moment : Math.max(moment, Math.min(clock.heldUntil, clock.now()));
}

/** How much more a timeout of `ms` that is due now is owed, because of a debugger. */
export function timeOwed(ms: number, clock: FullClock): number {
  return clock.heldUntil === undefined ? 0 : Math.min(ms, clock.heldUntil + ms - clock.now());
}

/** The same clock for timeouts, which do not run out while a debugger holds the host. */
export function timeoutClock(clock: FullClock): Clock {
  return {
    setTimeout(callback, ms) {
      const expire = () => {
        const owed = timeOwed(ms, clock);
        if (owed > 0) timer.handle = clock.setTimeout(expire, owed);
        else callback();
      };
      const timer = { handle: clock.setTimeout(expire, ms) };
      return timer;
    },
    clearTimeout: (timer) => clock.clearTimeout((timer as { handle: unknown }).handle),
  };
}

export const systemClock: FullClock = {
  now: () => performance.now(),
  setTimeout: (callback, ms) => setTimeout(callback, ms),
  clearTimeout: (timer) => clearTimeout(timer as NodeJS.Timeout),
};

/** Node's timers fire at once when asked for more. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Waits until `work` settles either way, but no longer than `ms`. False if the time ran out. */
export function within(ms: number, work: Promise<unknown>, clock: Clock = systemClock): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = clock.setTimeout(() => resolve(false), ms);
    const settled = () => {
      clock.clearTimeout(timer);
      resolve(true);
    };
    work.then(settled, settled);
  });
}
