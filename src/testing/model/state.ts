import { setTimeout as pause } from 'node:timers/promises';
import type { AnyScript, FakeContext } from '../fake-script.js';
import type { Simulation } from './simulation.js';

/** Each version of the state has its notes under another key, so a write that misses its migration is lost. */
const keyIn = (version: number) => `pillion-testing.notes.${version}`;

const POLL_MS = 20;
const MOST_POLLS = 150;

/** For a script's `state`. */
export function stateOf(version: number): NonNullable<AnyScript['state']> {
  return {
    version,
    migrate: ({ ...values }, from) => {
      const notes = values[keyIn(from)];
      delete values[keyIn(from)];
      return notes === undefined ? values : { ...values, [keyIn(version)]: notes };
    },
  };
}

/** Appends a new number to the extension's notes, as the SDK's `state.update` does. */
export async function addNote({ oracle }: Simulation, { process, callService }: FakeContext): Promise<void> {
  const key = keyIn(process.stateVersion);
  const update = oracle.state.began(process);
  let { value: expected } = (await callService('state', 'get', { key })) as { value?: number[] };
  for (;;) {
    const value = [...(expected ?? []), update.note];
    const answer = await callService('state', 'swap', { key, expected, value });
    const { swapped, current } = answer as { swapped: boolean; current?: number[] };
    if (swapped) return oracle.state.stored(update, value);
    expected = current;
  }
}

/** After a migration, the successor's writes let those of the old process go first, for a moment of real time. */
export async function untilWritten({ oracle, fakes, clock }: Simulation): Promise<void> {
  const isDue = () =>
    !oracle.reloads.job &&
    !fakes.running.some(({ frozen }) => frozen) &&
    [...oracle.work.open].some(({ writes, held, asked }) => writes && !held && asked.size > 0);
  for (let polls = 0; polls < MOST_POLLS && isDue(); polls++)
    await pause(POLL_MS).then(() => clock.advance(0));
}
