import { setImmediate as nextTurn } from 'node:timers/promises';

const SLICE = 256;

/**
 * `Promise.all` over a map, for lists of any length: between two slices the thread is free for calls. What `work` adds
 * to `items` is taken too, so a tree needs no recursion.
 */
export async function mapInSlices<T, Result>(
  items: readonly T[],
  work: (item: T) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  while (results.length < items.length) {
    const slice = items.slice(results.length, results.length + SLICE);
    results.push(...(await Promise.all(slice.map(work))));
    if (slice.length === SLICE) await nextTurn();
  }
  return results;
}
