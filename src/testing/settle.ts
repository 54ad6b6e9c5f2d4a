import { PassThrough, type Writable } from 'node:stream';
import { setImmediate as nextTurn, setTimeout as pause } from 'node:timers/promises';

/** A host answers a fake within a turn or two of the event loop. */
const QUIET_TURNS = 4;
const TURNS_BEFORE_PAUSING = 200;
/** A stream may be endless, and other code in the process may never leave the disk alone. */
const LONGEST_MS = 10_000;

let frames = 0;

/** Fakes report their traffic here: while there is any, nothing has settled. */
export function noteFrame(): void {
  frames++;
}

const waiting: (() => void)[] = [];

/** A pipe that only `settle` empties, once all else is quiet. Otherwise the disk's speed would decide who is first. */
export function inLockstep(pipe: Writable): Writable {
  return new PassThrough()
    .on('data', (chunk) => waiting.push(() => pipe.write(chunk)))
    .on('end', () => waiting.push(() => pipe.end()));
}

/** Each says whether a real process is at work. It must not say so for ever. */
export const awaited = new Set<() => boolean>();

const usesDisk = () => process.getActiveResourcesInfo().some((name) => /^(?:FSReq|CloseReq)/.test(name));

/**
 * Resolves when hosts and fake sidecars have done all that they can without time passing. That
 * includes reading folders, as a reload does. It waits for no real process but the `awaited`.
 */
export async function settle(): Promise<void> {
  let deadline = performance.now() + LONGEST_MS;
  for (let turn = 0, quiet = 0; quiet < QUIET_TURNS && performance.now() < deadline; turn++) {
    const before = frames;
    while ([...awaited].some((isBusy) => isBusy())) {
      noteFrame();
      await pause(1);
      deadline = performance.now() + LONGEST_MS;
    }
    await (turn > TURNS_BEFORE_PAUSING && quiet === 0 ? pause(1) : nextTurn());
    quiet = frames !== before || usesDisk() ? 0 : quiet + 1;
    if (quiet < QUIET_TURNS || waiting.length === 0) continue;
    for (const act of waiting.splice(0)) act();
    turn = quiet = 0;
  }
}
