/** How often an update starts over after another's write. */
export const UPDATE_ATTEMPTS = 32;

/** The last update of each thing. Updates from this process take turns, so they spend no attempts on each other. */
const lastUpdates = new Map<string, Promise<unknown>>();

export async function inTurn<T>(key: string, work: () => Promise<T>): Promise<T> {
  const turn = lastUpdates.get(key)?.then(work, work) ?? work();
  lastUpdates.set(key, turn);
  try {
    return await turn;
  } finally {
    if (lastUpdates.get(key) === turn) lastUpdates.delete(key);
  }
}
