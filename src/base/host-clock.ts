import { systemClock, type FullClock } from './clock.js';

/** A timer that fires this late shows that the thread was held. */
const STALL_MS = 50;
const SLICES = 8;
/** A host that never stops stalling still gets to the end of a wait. */
const MOST_STALLS = 8;

interface Timer {
  handle?: NodeJS.Timeout;
}

/**
 * Real time, whose timers leave out stalls of the host's own thread. While that is held it reads no answer and sends
 * no request, so the time is no sidecar's fault. A wait runs in slices, to see a stall that ends before the wait does.
 */
export const hostClock: FullClock = {
  now: () => systemClock.now(),
  setTimeout(callback, ms) {
    const timer: Timer = {};
    const longest = Math.max(STALL_MS, Math.ceil(ms / SLICES));
    let stalls = 0;
    const wait = (left: number) => {
      const slice = Math.min(left, longest);
      const due = systemClock.now() + slice;
      timer.handle = setTimeout(() => {
        const late = Math.max(0, systemClock.now() - due);
        // The stall began at some time within the slice.
        const isStall = late >= STALL_MS && stalls++ < MOST_STALLS;
        const spent = isStall ? Math.max(0, slice - late) : slice + late;
        if (spent < left) wait(Math.ceil(left - spent));
        else callback();
      }, slice);
    };
    wait(ms);
    return timer;
  },
  clearTimeout: (timer) => clearTimeout((timer as Timer | undefined)?.handle),
};
