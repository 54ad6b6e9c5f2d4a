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
