import { setImmediate as nextTurn, setTimeout as pause } from 'node:timers/promises';

/** A request and its answer cross the in-memory pipes within a turn of the event loop. This leaves room to spare. */
const QUIET_TURNS = 4;
const TURNS_BEFORE_PAUSING = 200;
/** Other code in the process may never leave the disk alone. */
const LONGEST_MS = 10_000;

const usesDisk = () => process.getActiveResourcesInfo().some((name) => /^(?:FSReq|CloseReq)/.test(name));

/**
 * Resolves when hosts and fake sidecars have done all that they can without time passing. That
 * includes reading folders, as a reload does. It does not wait for real processes.
 */
export async function settle(): Promise<void> {
  const deadline = performance.now() + LONGEST_MS;
  for (let turn = 0, quiet = 0; quiet < QUIET_TURNS && performance.now() < deadline; turn++) {
    await (turn > TURNS_BEFORE_PAUSING && quiet === 0 ? pause(1) : nextTurn());
    quiet = usesDisk() ? 0 : quiet + 1;
  }
}
