import { isDeepStrictEqual as isEqual } from 'node:util';
import { isValues, valueAt } from './values.js';

/** One place in four versions of the state. `undefined` stands for no value. */
export interface Sides {
  /** What both began from. */
  readonly base: unknown;
  /** The same, migrated once more. Where it differs, the migration makes a value up, such as the time. */
  readonly again: unknown;
  /** With the replaced process's write. */
  readonly changed: unknown;
  readonly stored: unknown;
}

export type Path = readonly string[];

/**
 * A three-way merge: objects by key, and lists by what was added at their end.
 *
 * @param resolve Gives the value for any other place that both have changed.
 */
export function merge(
  sides: Sides,
  resolve: (sides: Sides, path: Path) => unknown,
  path: Path = [],
): unknown {
  const { base, again, changed, stored } = sides;
  if (isEqual(changed, base)) return stored;
  if (isSame(stored, base)) return changed;
  if (isValues(changed) && isValues(stored)) {
    const entries = Object.keys({ ...stored, ...changed }).map((key) => {
      const of = (side: unknown) => at(side, [key]);
      const inner = { base: of(base), again: of(again), changed: of(changed), stored: of(stored) };
      return [key, merge(inner, resolve, [...path, key])];
    });
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }
  const isMadeUp = !isEqual(base, again);
  const list = base ?? [];
  if (Array.isArray(list) && Array.isArray(changed) && Array.isArray(stored)) {
    const added = changed.slice(list.length);
    if (added.length > 0 && (isMadeUp || isEqual([...list, ...added], changed))) return [...stored, ...added];
    if (changed.length !== list.length) return resolve(sides, path);
  }
  return isMadeUp ? stored : resolve(sides, path);
}

/** Equal, or for a number with a fraction, equal but for the rounding in a migration's arithmetic. */
export function isSame(a: unknown, b: unknown): boolean {
  if (typeof a !== 'number' || typeof b !== 'number' || [a, b].every(Number.isInteger)) return isEqual(a, b);
  return Math.abs(a - b) <= 4 * Number.EPSILON * Math.abs(a);
}

/** The places where two values differ, as deep as both are objects. */
export function differences(a: unknown, b: unknown, path: Path = []): Path[] {
  if (!isValues(a) || !isValues(b)) return isSame(a, b) ? [] : [path];
  return Object.keys({ ...a, ...b }).flatMap((key) =>
    differences(valueAt(a, key), valueAt(b, key), [...path, key]),
  );
}

/** Whether this place holds one of those, or lies within one. */
export function overlaps(path: Path, others: readonly Path[]): boolean {
  return others.some((other) => other.every((key, depth) => key === (path[depth] ?? key)));
}

export function at(value: unknown, path: Path): unknown {
  return path.reduce((inner, key) => (isValues(inner) ? valueAt(inner, key) : undefined), value);
}
