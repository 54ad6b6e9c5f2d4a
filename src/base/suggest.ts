import { distance } from 'fastest-levenshtein';

const LONGEST_NAME = 200;
const NAMES_LISTED = 20;

/** The valid name that `name` is most likely a slip for, if any is close. */
export function nearest(name: string, valid: Iterable<string>): string | undefined {
  if (name.length > LONGEST_NAME) return undefined;
  let best: string | undefined;
  let bestDistance = Math.max(2, Math.floor(name.length / 3)) + 1;
  for (const candidate of valid) {
    const apart = distance(name.toLowerCase(), candidate.toLowerCase());
    if (apart < bestDistance) [best, bestDistance] = [candidate, apart];
  }
  return best;
}

/** A sentence for an error: the nearest valid name, or else the valid ones. */
export function suggest(name: string, valid: Iterable<string>): string {
  const names = [...valid];
  const match = nearest(name, names);
  if (match !== undefined) return `Did you mean "${match}"?`;
  if (names.length === 0) return 'There are none.';
  return `Known: ${names.slice(0, NAMES_LISTED).join(', ')}${names.length > NAMES_LISTED ? ', …' : '.'}`;
}
