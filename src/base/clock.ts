/** How time passes for a host. A test supplies its own to move timeouts and backoff by hand. */
export interface Clock {
  /** Milliseconds from any fixed moment. Without it, the real time is used. */
  now?(): number;
  setTimeout(callback: () => void, ms: number): unknown;
  clearTimeout(timer: unknown): void;
}

/** A clock that tells the time too. */
export type FullClock = Required<Clock>;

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
