import { at, differences, isSame, overlaps, type Path } from './merge.js';
import type { Values } from './values.js';

const MOST_GUESSES = 8;

export interface OldFormSearch {
  /** What the key holds in the old schema, or failing that, a value of its type. */
  readonly like: unknown;
  /** The old values, migrated. */
  readonly base: Values;
  readonly stored: Values;
  /** Migrates the old values once more. Nothing, if that fails. */
  migrateAgain(): Promise<Values | undefined>;
  /** The same, with this in the key. */
  migrateWith(value: unknown): Promise<Values | undefined>;
}

/**
 * What a key would hold in the old schema, now that the successor has written. No migration leads back. But most only
 * keep, rename or wrap a value, or scale or shift a number, so a guess is soon made, and the migration confirms it.
 */
export async function findOldForm(search: OldFormSearch): Promise<{ readonly value: unknown } | undefined> {
  const { base, stored } = search;
  const changed = await withoutMadeUp(differences(base, stored), search);
  if (changed.length === 0) return undefined;
  for await (const value of guesses(changed, search)) {
    const migrated = await search.migrateWith(value);
    const touched = migrated ? differences(base, migrated) : [];
    const wrong = touched.filter((path) => !isSame(at(migrated, path), at(stored, path)));
    if (touched.length > wrong.length && (await withoutMadeUp(wrong, search)).length === 0) return { value };
  }
  return undefined;
}

async function* guesses(changed: readonly Path[], search: OldFormSearch) {
  const { like, base, stored } = search;
  if (typeof like === 'number') {
    const stepped = await search.migrateWith(like + 1);
    for (const path of differences(base, stepped ?? base)
      .filter((it) => overlaps(it, changed))
      .slice(0, MOST_GUESSES)) {
      const [from, step, to] = [base, stepped, stored].map((values) => at(values, path));
      if (typeof from !== 'number' || typeof step !== 'number' || typeof to !== 'number') continue;
      yield from === like && step === like + 1 ? to : like + (to - from) / (step - from);
    }
  }
  const within = changed.flatMap((path) => path.map((_, depth) => at(stored, path.slice(0, depth + 1))));
  const isPlausible = (it: unknown) => it === undefined || like === undefined || typeOf(it) === typeOf(like);
  yield* [...new Set(within)].filter(isPlausible).slice(0, MOST_GUESSES);
}

/** Leaves out where the migration makes a value up, such as the time. */
async function withoutMadeUp(paths: Path[], search: OldFormSearch): Promise<Path[]> {
  if (paths.length === 0) return paths;
  const madeUp = differences(search.base, (await search.migrateAgain()) ?? search.base);
  return paths.filter((path) => !overlaps(path, madeUp));
}

const typeOf = (value: unknown) => Object.prototype.toString.call(value);
