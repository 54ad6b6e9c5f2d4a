import { PillionError } from '../base/errors.js';

/** How often an update starts over after another's write. */
const UPDATE_ATTEMPTS = 32;

/** The last update of each thing. Updates from this process take turns, so they spend no attempts on each other. */
const lastUpdates = new Map<string, Promise<unknown>>();

/** Repeats `attempt` until it gives a value. @param subject Names the key or the file in a message. */
export async function update<T>(noun: string, subject: string, attempt: () => Promise<T | undefined>) {
  const work = async () => {
    for (let attempts = 0; attempts < UPDATE_ATTEMPTS; attempts++) {
      const value = await attempt();
      if (value !== undefined) return value;
    }
    throw new PillionError('LIMIT_EXCEEDED', {
      message: `${subject} changed under each of ${UPDATE_ATTEMPTS} attempts to update it.`,
      hint: `Something else writes this ${noun} without pause. Give each writer a ${noun} of its own.`,
    });
  };
  const turn = lastUpdates.get(subject)?.then(work, work) ?? work();
  lastUpdates.set(subject, turn);
  try {
    return await turn;
  } finally {
    if (lastUpdates.get(subject) === turn) lastUpdates.delete(subject);
  }
}
