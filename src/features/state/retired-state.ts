import { isDeepStrictEqual as isEqual } from 'node:util';
import { keepLatest } from '../../base/collections.js';
import type { PillionError } from '../../base/errors.js';
import { Semaphore } from '../../base/semaphore.js';
import { notMerged, schemaChanged, tooLarge } from './errors.js';
import type { SharedState } from './handle.js';
import { differences, merge, overlaps, type Path, type Sides } from './merge.js';
import { migrateValues } from './migration.js';
import { findOldForm } from './old-form.js';
import type { StoredState } from './state-file.js';
import { Draft, jsonBytes, stateLimits, valueAt, type Values } from './values.js';
import type { Writer } from './write-queue.js';

/** A migration has no effects, so one that a crash or a reload has cut off is run again. */
const ATTEMPTS = 3;
const REMEMBERED_READS = 256;
const EVERYWHERE: readonly Path[] = [[]];

export interface Change {
  readonly key: string;
  /** `undefined` removes the key. */
  readonly value: unknown;
  /** Given for an update, which starts over if the key does not hold what it expects. */
  readonly swap?: { readonly expected: unknown };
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
  /** By key: the successor's changes that its last read could not show. */
  readonly #unseen = new Map<string, readonly Path[]>();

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

  /** Gives what the successor has stored, where that has an old form. Otherwise, what the key held last. */
  read(key: string, { waiting }: Writer): Promise<unknown> {
    const endWait = waiting?.();
    const read = async () => {
      const { shared } = this;
      const stored = await shared.file.read({ signal: shared.closing });
      const unseen =
        stored?.schemaVersion === shared.servingVersion
          ? await this.#catchUp(key, stored.values, valueAt(this.#values, key))
          : EVERYWHERE;
      this.#unseen.delete(key);
      keepLatest(this.#unseen.set(key, unseen), REMEMBERED_READS);
      return valueAt(this.#values, key);
    };
    return this.#turns.run(read).finally(endWait);
  }

  write(change: Change, writer: Writer): Promise<Swapped> {
    const endWait = writer.waiting?.();
    return this.#turns.run(() => this.#write(change, writer)).finally(endWait);
  }

  async #write({ key, value, swap }: Change, writer: Writer): Promise<Swapped> {
    const { shared } = this;
    const current = valueAt(this.#values, key);
    if (swap && !isEqual(current, swap.expected)) return refused(current);
    const next = this.#with(key, value);
    const bytes = jsonBytes(next);
    if (bytes > stateLimits.bytes) throw tooLarge(shared.extension, key, bytes);

    // A plain write is the last word, as between any two processes, unless it rests on a read that was out of date.
    const mayReplace = (path: Path) => !swap && !overlaps(path, this.#unseen.get(key) ?? []);
    const outcome = await this.#carry(key, next, writer, mayReplace);
    if (outcome && 'paths' in outcome && swap) {
      await this.#catchUp(key, outcome.stored, current ?? value);
      if (!isEqual(valueAt(this.#values, key), current)) return refused(valueAt(this.#values, key));
    }
    if (outcome) throw notMerged(shared.extension, key, 'paths' in outcome ? undefined : outcome);
    this.#values = next;
    return { swapped: true };
  }

  /** Resolves to what has kept the change from being stored, if anything has. */
  async #carry(key: string, next: Values, { scope }: Writer, mayReplace: (path: Path) => boolean) {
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
        if (storedVersion === schemaVersion) return this.#mergeInto(draft, key, sides, mayReplace);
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
    return {
      base: await this.#migrateOwn(),
      changed: await this.#migrate(next),
      again: await this.#migrateOwn(),
    };
  }

  /** A migration need not expect to be given nothing. */
  #migrateOwn(): Promise<Values> {
    return this.#migrate(this.#values).catch((error) => (isEmpty(this.#values) ? {} : Promise.reject(error)));
  }

  #mergeInto(
    draft: Draft,
    key: string,
    sides: Omit<Sides, 'stored'>,
    mayReplace: (path: Path) => boolean,
  ): Conflict | undefined {
    // With nothing stored no migration has run, so the defaults that it would have set are missing.
    const stored = { ...(isEmpty(this.before.values) && (sides.base as Values)), ...draft.toValues() };
    const paths: Path[] = [];
    const merged = merge({ ...sides, stored }, ({ changed }, path) => (paths.push(path), changed)) as Values;
    if (!paths.every(mayReplace)) return { stored, paths };
    const bytes = jsonBytes(merged);
    if (bytes > stateLimits.bytes) throw tooLarge(this.shared.extension, key, bytes);
    for (const name of Object.keys({ ...stored, ...merged }))
      if (!isEqual(valueAt(merged, name), valueAt(stored, name))) draft.set(name, valueAt(merged, name));
    return undefined;
  }

  /** Takes over what the successor has made of a key. If it cannot, resolves to where that may have changed. */
  async #catchUp(key: string, stored: Values, like: unknown): Promise<readonly Path[]> {
    const migrateAgain = () => this.#migrateOwn().catch(() => undefined);
    const migrateWith = (value: unknown) => this.#migrate(this.#with(key, value)).catch(() => undefined);
    const base = await migrateAgain();
    if (!base) return EVERYWHERE;
    const found = await findOldForm({ like, base, stored, migrateAgain, migrateWith });
    if (!found) return differences(base, stored);
    this.#values = this.#with(key, found.value);
    return [];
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
