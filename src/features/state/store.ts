import { abortError, type PillionError } from '../../base/errors.js';
import { onAbort } from '../../base/signals.js';
import { storedName, type DataKey } from '../../storage/stored-name.js';
import { closed, unavailable } from './errors.js';
import { StateHandle, type SharedState } from './handle.js';
import { type Migrate, stageMigration } from './migration.js';
import { Precedence } from './precedence.js';
import { stateFile, type StateFile, type StoredState } from './state-file.js';
import { stateLimits } from './values.js';
import { type BeforeWrite, WriteQueue } from './write-queue.js';

export interface StateStoreOptions {
  readonly folder: string;
  /** Hears what has no caller to fail: a corrupt file, or a commit that did not take. */
  report(this: void, error: PillionError): void;
  readonly beforeWrite?: BeforeWrite;
  /** False for what belongs to another application in the same home. */
  isOwn?(key: DataKey): Promise<boolean>;
}

export interface OpenOptions extends Pick<DataKey, 'tag'> {
  /**
   * Brings stored values to the new schema. If `open` found no file, it can also be called later:
   * when another host has since made the first write, in an older schema.
   */
  readonly migrate?: Migrate | undefined;
  /** Aborts `open`. Once that has resolved, only `commit` or `rollback` ends a migration. */
  readonly signal: AbortSignal;
}

/** Extensions' state, one file each, in a folder that several hosts may share. */
export class StateStore {
  readonly #extensions = new Map<string, SharedState>();
  readonly #underWay = new Set<Promise<unknown>>();
  readonly #openings = new Set<AbortController>();
  readonly #closing = new AbortController();
  readonly #giveUp = new AbortController();

  constructor(private readonly options: StateStoreOptions) {}

  /**
   * If the stored state has another schema version, migrates a copy. From then until the handle's `commit`
   * or `rollback`, writes and other migrations wait, in every host.
   */
  open(extension: string, schemaVersion: number, options: OpenOptions): Promise<StateHandle> {
    const shared = this.#shared({ extension, tag: options.tag }, schemaVersion);
    return shared.track(async () => {
      // Not `AbortSignal.any`, which on Node 20 leaves a trace of each use on the long-lived signal.
      const opening = new AbortController();
      if (options.signal.aborted) throw abortError(options.signal);
      const unlisten = onAbort(options.signal, () => opening.abort(abortError(options.signal)));
      this.#openings.add(opening);
      try {
        return await openHandle(shared, schemaVersion, { ...options, signal: opening.signal });
      } finally {
        unlisten();
        this.#openings.delete(opening);
      }
    });
  }

  async isOwn(key: DataKey): Promise<boolean> {
    return this.options.isOwn?.(key) ?? true;
  }

  /** All of an extension's state, whether or not it runs. */
  read(key: DataKey): Promise<StoredState | undefined> {
    return this.#track(key.extension, () => this.#file(key).read({ signal: this.#closing.signal }));
  }

  /** Replaces all of it, under its lock. `undefined` leaves it as it is. */
  replace(
    key: DataKey,
    change: (stored: StoredState | undefined) => Promise<StoredState | undefined>,
  ): Promise<void> {
    const options = { waitMs: stateLimits.waitMs, signal: this.#giveUp.signal };
    return this.#track(key.extension, () => this.#file(key).update(change, options));
  }

  /** Rolls back open migrations, and waits for writes under way. Safe to repeat. */
  async close(): Promise<void> {
    for (const { migrating } of this.#extensions.values()) for (const handle of migrating) handle.rollback();
    for (const controller of [this.#closing, ...this.#openings]) controller.abort(closed());
    const patience = setTimeout(() => this.#giveUp.abort(closed()), stateLimits.closeWaitMs);
    await Promise.allSettled(this.#underWay);
    clearTimeout(patience);
  }

  #shared(key: DataKey, schemaVersion: number): SharedState {
    const { extension } = key;
    const known = this.#extensions.get(storedName(key));
    if (known) return known;
    const file = this.#file(key);
    const shared: SharedState = {
      extension,
      file,
      writes: new WriteQueue(key, file, this.#giveUp.signal, this.options.beforeWrite),
      closing: this.#closing.signal,
      migrating: new Set(),
      servingVersion: schemaVersion,
      era: {},
      precedence: new Precedence(),
      track: (work) => this.#track(extension, work),
      report: this.options.report,
    };
    this.#extensions.set(storedName(key), shared);
    return shared;
  }

  #file(key: DataKey): StateFile {
    return stateFile(this.options.folder, key, this.options.report);
  }

  async #track<T>(extension: string, work: () => Promise<T>): Promise<T> {
    this.#closing.signal.throwIfAborted();
    const running = work();
    this.#underWay.add(running);
    try {
      return await running;
    } catch (thrown) {
      throw unavailable(extension, thrown);
    } finally {
      this.#underWay.delete(running);
    }
  }
}

async function openHandle(
  shared: SharedState,
  schemaVersion: number,
  options: OpenOptions,
): Promise<StateHandle> {
  const { extension, file } = shared;
  const { migrate, signal } = options;
  // Without a file, a change of schema still migrates, from nothing: the old process must not make the first write.
  const source = (stored: StoredState | undefined) => {
    const before = stored ?? { extension, schemaVersion: shared.servingVersion, values: {} };
    return before.schemaVersion === schemaVersion ? undefined : before;
  };
  const stored = await file.read({ signal });
  const migration =
    source(stored) && (await stageMigration(file, { extension, schemaVersion, migrate, signal, source }));
  if (signal.aborted) {
    await migration?.transaction.release();
    throw abortError(signal);
  }
  return new StateHandle(shared, schemaVersion, migrate, migration, stored !== undefined);
}
