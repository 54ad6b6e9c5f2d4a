import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { attempt } from '../../base/errors.js';

/** Shorter than a child's wait for the exit, so that the exit code is not lost to a slow sweep. */
const SWEEP_MS = 500;
const POLL_MS = 5;
const POLLS_PER_CENSUS = 4;

/** Returns whether anything was there to get the signal. */
export function signalGroup(group: number, signal: NodeJS.Signals): boolean {
  return attempt(() => process.kill(-group, signal)) ?? false;
}

/** Kills what is left of a group, and waits for it to be gone. Usually nothing is left. */
export async function sweepGroup(group: number): Promise<void> {
  const deadline = performance.now() + SWEEP_MS;
  for (let poll = 1; signalGroup(group, 'SIGKILL') && performance.now() < deadline; poll++) {
    if (poll % POLLS_PER_CENSUS === 0 && hasOnlyZombies(group)) return;
    await delay(POLL_MS);
  }
}

/** In a container where nobody reaps orphans, a dead group takes signals forever. Only Linux can tell. */
function hasOnlyZombies(group: number): boolean {
  if (process.platform !== 'linux') return false;
  const members = (attempt(() => readdirSync('/proc')) ?? [])
    .flatMap((name) => (/^\d+$/.test(name) ? (statOf(name) ?? []) : []))
    .filter((stat) => stat.group === group);
  // A zombie's other threads may still hold its ports.
  return members.length > 0 && members.every(({ state, threads }) => state === 'Z' && threads <= 1);
}

/** Nothing, if it has gone since the listing. */
function statOf(pid: string) {
  const stat = attempt(() => readFileSync(`/proc/${pid}/stat`, 'latin1'));
  // The fields of proc(5) that follow the program's name, which may hold any character.
  const fields = stat?.slice(stat.lastIndexOf(')') + 2).split(' ');
  return fields && { state: fields[0], group: Number(fields[2]), threads: Number(fields[17]) };
}
