import { cpSync, existsSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { settle } from '../settle.js';
import type { Simulation } from './simulation.js';

/** For 50 ms of real time, the watcher takes a file's further changes for the same one. */
const SAME_CHANGE_MS = 60;

/** The watcher is the real one, on the real disk. So that a sequence replays, it has seen a change before the next step. */
export async function untilSeen({ oracle }: Simulation): Promise<void> {
  if (oracle.ledger.world.debounceMs === undefined) return;
  await settle();
  await pause(SAME_CHANGE_MS);
}

/** Until its next edit. */
export function deleteFolder({ fakes, oracle }: Simulation, name: string): void {
  const { path, revision } = fakes.get(name);
  if (!existsSync(path)) return;
  rmSync(path, { recursive: true });
  oracle.edited(name, { revision, flaw: 'manifest' });
}

/** Puts a copy in the place of the folder that holds all extensions, as a deployment does. */
export function swapParentFolder({ fakes, oracle, home }: Simulation): void {
  const copy = mkdtempSync(join(home, 'copy-'));
  for (const { name } of oracle.ledger.world.roles)
    if (existsSync(fakes.get(name).path)) cpSync(fakes.get(name).path, join(copy, name), { recursive: true });
  renameSync(fakes.folder, `${copy}-old`);
  renameSync(copy, fakes.folder);
}
