import { isDeepStrictEqual as isEqual } from 'node:util';
import type { PillionError } from '../../base/errors.js';
import { Semaphore } from '../../base/semaphore.js';
import { notMerged, schemaChanged, tooLarge } from './errors.js';
import type { SharedState } from './handle.js';
import { at, merge, type Path, type Sides } from './merge.js';
import { migrateValues } from './migration.js';
import type { StoredState } from './state-file.js';
import { Draft, jsonBytes, stateLimits, valueAt, type Values } from './values.js';
import type { Writer } from './write-queue.js';

/** A migration has no effects, so one that a crash or a reload has cut off is run again. */
const ATTEMPTS = 3;
const MOST_GUESSES = 8;

export interface Change {
  readonly key: string;
  /** `undefined` removes the key. */
  readonly value: unknown;
  /** Given for an update, which starts over if the key does not hold what it expects. */
  readonly swap?: { readonly expected: unknown };
  /** It rests on nothing that was read, so it may replace a newer value. */
  readonly isBlind: boolean;
}

export type Swapped = { swapped: boolean; current?: unknown };

/** Where the stored values stood against a write. Nothing was written. */
interface Conflict {
  readonly stored: Values;
  readonly paths: readonly Path[];
}

/**
 * The state as it was before a migration, which the replaced process uses until its calls and turns have ended.
 * Each of its writes is migrated too, and merged into what its successor has stored since.
 */
export class RetiredState {
  #values: Values;
  readonly #turns = new Semaphore();

  constructor(
    private readonly shared: SharedState,
    private readonly before: StoredState,
  ) {
    this.#values = before.values;
  }

  get version(): number {
    return this.before.schemaVersion;
  }

  get values(): Values {
    return this.#values;
  }

  write(change: Change, writer: Writer): Promise<Swapped> {
    const endWait = writer.waiting?.();
    return this.#turns.run(() => this.#write(change, writer)).finally(endWait);
  }

  async #write({ key, value, swap, isBlind }: Change, writer: Writer): Promise<Swapped> {
    const { shared } = this;
    const current = valueAt(this.#values, key);
    if (swap && !isEqual(current, swap.expected)) return refused(current);
    const next = this.#with(key, value);
    const bytes = jsonBytes(next);
    if (bytes > stateLimits.bytes) throw tooLarge(shared.extension, key, bytes);

    const outcome = await this.#carry(key, next, writer, isBlind);
    if (outcome && 'paths' in outcome) {
      const inOldForm = swap && (await this.#findOldForm(key, current ?? value, outcome));
      if (inOldForm) return refused(valueAt((this.#values = inOldForm), key));
    }
    // The call goes on all the same: a reload fails none.
    if (outcome) shared.report(notMerged(shared.extension, key, 'paths' in outcome ? undefined : outcome));
    this.#values = next;
    return { swapped: true };
  }

  /** Resolves to what has kept the change from being stored, if anything has. */
  async #carry(key: string, next: Values, { scope }: Writer, isBlind: boolean) {
    const { shared } = this;
    for (let attempt = 1; ; attempt++) {
      const schemaVersion = shared.servingVersion;
      let sides: Omit<Sides, 'stored'>;
      try {
        sides = await this.#migrateAround(next);
      } catch (thrown) {
        if (attempt < ATTEMPTS) continue;
        return thrown as PillionError;
      }
      const apply = (draft: Draft, storedVersion = schemaVersion) => {
        if (storedVersion === schemaVersion) return this.#mergeInto(draft, key, sides, isBlind);
        throw schemaChanged(shared.extension, this.before.schemaVersion, storedVersion);
      };
      try {
        return await shared.writes.push({ schemaVersion, apply, scope });
      } catch (thrown) {
        if (schemaVersion === shared.servingVersion) throw thrown;
      }
    }
  }

  async #migrateAround(next: Values): Promise<Omit<Sides, 'stored'>> {
    // A migration need not expect to be given nothing.
    const now = () =>
      this.#migrate(this.#values).catch((error) => (isEmpty(this.#values) ? {} : Promise.reject(error)));
    return { base: await now(), changed: await this.#migrate(next), again: await now() };
  }

  #mergeInto(
    draft: Draft,
    key: string,
    sides: Omit<Sides, 'stored'>,
    isBlind: boolean,
  ): Conflict | undefined {
    // With nothing stored no migration has run, so the defaults that it would have set are missing.
    const stored = { ...(isEmpty(this.before.values) && (sides.base as Values)), ...draft.toValues() };
    const paths: Path[] = [];
    const merged = merge({ ...sides, stored }, ({ changed }, path) => (paths.push(path), changed)) as Values;
    if (paths.length > 0 && !isBlind) return { stored, paths };
    const bytes = jsonBytes(merged);
    if (bytes > stateLimits.bytes) throw tooLarge(this.shared.extension, key, bytes);
    for (const name of Object.keys({ ...stored, ...merged }))
      if (!isEqual(valueAt(merged, name), valueAt(stored, name))) draft.set(name, valueAt(merged, name));
    return undefined;
  }

  /**
   * No migration leads back. But most only keep, rename or wrap a value, so its old form is among the stored ones:
   * the one that migrates to what is stored. An update can start over from that.
   */
  async #findOldForm(key: string, like: unknown, { stored, paths }: Conflict): Promise<Values | undefined> {
    const guesses = paths.flatMap((path) => path.map((_, depth) => at(stored, path.slice(0, depth + 1))));
    const plausible = [...new Set(guesses)].filter((it) => it === undefined || typeOf(it) === typeOf(like));
    for (const guess of plausible.slice(0, MOST_GUESSES)) {
      const values = this.#with(key, guess);
      const migrated = await this.#migrate(values).catch(() => undefined);
      if (migrated && paths.every((path) => isEqual(at(migrated, path), at(stored, path)))) return values;
    }
    return undefined;
  }

  #migrate(values: Values): Promise<Values> {
    const { extension, servingVersion: schemaVersion, migrate } = this.shared;
    return migrateValues({ ...this.before, values }, { extension, schemaVersion, migrate });
  }

  #with(key: string, value: unknown): Values {
    const draft = new Draft(this.#values);
    draft.set(key, value);
    return draft.toValues();
  }
}

export const refused = (current: unknown): Swapped => ({
  swapped: false,
  ...(current !== undefined && { current }),
});
const isEmpty = (values: Values) => Object.keys(values).length === 0;
const typeOf = (value: unknown) => Object.prototype.toString.call(value);
