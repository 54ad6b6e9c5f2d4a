import { setTimeout as delay } from 'node:timers/promises';
import { attempt } from '../../base/errors.js';
import { procTable, statOf } from './process-table.js';

/** Shorter than a child's wait for the exit, so that the exit code is not lost to a slow sweep. */
const SWEEP_MS = 500;
const POLL_MS = 5;
const POLLS_PER_CENSUS = 4;

/** Returns whether anything was there to get the signal. */
export function signalGroup(group: number, signal: NodeJS.Signals): boolean {
  return attempt(() => process.kill(-group, signal)) ?? false;
}

/** Signals all of a group but its leader. Only Linux can tell who they are. */
export function signalMembers(group: number, signal: NodeJS.Signals): void {
  for (const pid of procTable.pids())
    if (pid !== group && Number(statOf(pid)?.[2]) === group) attempt(() => process.kill(pid, signal));
}

/**
 * Kills what is left of a group, and waits for it to be gone. Usually nothing is left.
 *
 * @param init That of its sandbox. It is the last there to die, and then waits as an orphan to be reaped.
 */
export async function sweepGroup(group: number, init?: number): Promise<void> {
  const deadline = performance.now() + SWEEP_MS;
  for (let poll = 1; signalGroup(group, 'SIGKILL') && performance.now() < deadline; poll++) {
    if (init ? statOf(init)?.[0] === 'Z' : poll % POLLS_PER_CENSUS === 0 && hasOnlyZombies(group)) return;
    await delay(POLL_MS);
  }
}

/** In a container where nobody reaps orphans, a dead group takes signals forever. Only Linux can tell. */
function hasOnlyZombies(group: number): boolean {
  if (process.platform !== 'linux') return false;
  const members = [...procTable.pids()].map(statOf).filter((stat) => Number(stat?.[2]) === group);
  // A zombie's other threads may still hold its ports.
  return members.length > 0 && members.every((stat) => stat?.[0] === 'Z' && Number(stat[17]) <= 1);
}
