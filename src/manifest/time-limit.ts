// A JSON Schema is an extension's text that runs on the host's thread. This keeps it from holding that thread.
import { setTimeout as pause } from 'node:timers/promises';
import { createContext, Script, type Context } from 'node:vm';
import { hasCode } from '../storage/storage-error.js';

export const OVERRUN = Symbol('overrun');

const SLICE_MS = 20;
const ATTEMPTS = 3;

const runWork = new Script('work()');
let context: Context | undefined;
/** Since the last pause. */
let busyMs = 0;

/** Cuts synchronous work off after `ms`. If a busy machine gave most of that time to others, it is begun again with more. */
export function runWithin<T>(ms: number, work: () => T): T | typeof OVERRUN {
  for (let attempt = 1; ; attempt++) {
    const before = process.cpuUsage();
    const result = interruptible(ms * attempt ** 2, work);
    if (result !== OVERRUN || attempt === ATTEMPTS) return result;
    const { user, system } = process.cpuUsage(before);
    if ((user + system) / 1000 > ms / 2) return result;
  }
}

/** Counts the time of this work toward the next `pauseIfBusy`. */
export function countBusyTime<T>(work: () => T): T {
  const began = performance.now();
  try {
    return work();
  } finally {
    busyMs += performance.now() - began;
  }
}

/** Between pieces of work: once they add up to a slice, calls get the thread for a while. */
export async function pauseIfBusy(): Promise<void> {
  if (busyMs < SLICE_MS) return;
  const ms = busyMs / 4;
  busyMs = 0;
  await pause(ms);
}

function interruptible<T>(ms: number, work: () => T): T | typeof OVERRUN {
  context ??= createContext();
  context.work = work;
  try {
    return runWork.runInContext(context, { timeout: ms }) as T;
  } catch (thrown) {
    if (hasCode(thrown, 'ERR_SCRIPT_EXECUTION_TIMEOUT')) return OVERRUN;
    throw thrown;
  } finally {
    context.work = undefined;
  }
}
