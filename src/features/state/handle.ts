import { isDeepStrictEqual } from 'node:util';
import { PillionError } from '../../base/errors.js';
import { jsonCopy } from '../../base/json.js';
import { commitFailed, notJson, rolledBack, schemaChanged, tooLarge } from './errors.js';
import { type Migrate, type Migration, type MigrationPlan, stageMigration } from './migration.js';
import type { Precedence } from './precedence.js';
import { refused, RetiredState, type Change, type Swapped } from './retired-state.js';
import type { StateFile } from './state-file.js';
import { type Draft, stateLimits, valueAt, type Values } from './values.js';
import type { WriteQueue, Writer } from './write-queue.js';

/** What all handles of one extension in one host share. */
export interface SharedState {
  readonly extension: string;
  readonly file: StateFile;
  readonly writes: WriteQueue;
  readonly closing: AbortSignal;
  /** The handles whose migration awaits commit or rollback. */
  readonly migrating: Set<StateHandle>;
  /** The schema version last committed here; before that, the first opened. */
  servingVersion: number;
  /** That of the handle last committed. */
  migrate?: Migrate | undefined;
  /** What the handles of the serving version have in common. The next migration leaves them the state as it was. */
  era: { retired?: RetiredState };
  readonly precedence: Precedence;
  /** Runs work that closing the store waits for, and turns what it throws into a `PillionError`. */
  track<T>(work: () => Promise<T>): Promise<T>;
  report(error: PillionError): void;
}

/** One process's view of its extension's state. A write resolves once it is on disk. */
export class StateHandle {
  #phase: 'staged' | 'committed' | 'rolled-back' = 'staged';
  /** Until this handle has met a file of its own version, another host may make the first write in an older one. */
  #metOwnVersion: boolean;
  #catchingUp: Promise<void> | undefined;
  #era: SharedState['era'];

  constructor(
    private readonly shared: SharedState,
    private readonly version: number,
    private readonly migrate: Migrate | undefined,
    private migration: Migration | undefined,
    foundFile: boolean,
  ) {
    this.#metOwnVersion = foundFile || migration !== undefined;
    this.#era = migration ? {} : shared.era;
    if (migration) shared.migrating.add(this);
  }

  get(key: string, reader: Writer = {}): Promise<unknown> {
    return this.shared.track(async () =>
      structuredClone(
        this.#retired ? await this.#retired.read(key, reader) : valueAt(await this.#read(), key),
      ),
    );
  }

  keys(): Promise<string[]> {
    return this.shared.track(async () => Object.keys(await this.#read()));
  }

  async set(key: string, value: unknown, writer?: Writer): Promise<void> {
    await this.#write({ key, value: this.#copy(key, value) }, writer);
  }

  async delete(key: string, writer?: Writer): Promise<void> {
    await this.#write({ key, value: undefined }, writer);
  }

  /** Sets the key only if it holds `expected` (`undefined`: nothing). Otherwise gives what it holds. */
  async swap(key: string, expected: unknown, value: unknown, writer?: Writer): Promise<Swapped> {
    const swap = { expected: expected === undefined ? undefined : this.#copy(key, expected) };
    return this.#write({ key, value: this.#copy(key, value), swap }, writer);
  }

  /** Lets writes proceed although there is a migrated copy. What it returns makes that anew, and must succeed before `commit`. */
  suspend(): (() => Promise<void>) | undefined {
    const { shared, migration: stale } = this;
    if (!stale) return undefined;
    const released = stale.transaction.release();
    const renew = async () => {
      await released;
      if (this.migration !== stale) return;
      const fresh = await this.#stage((stored = stale.before) =>
        stored.schemaVersion === this.version ? undefined : stored,
      );
      if (this.migration !== stale) return fresh?.transaction.release();
      this.migration = fresh;
      if (fresh) return;
      shared.migrating.delete(this);
      this.#era = shared.era;
    };
    return () => shared.track(renew);
  }

  /** Call it at the cutover. Puts a migrated copy in place. A failure is reported, not thrown, and loses nothing. */
  commit(): void {
    if (this.#phase !== 'staged') return;
    this.#phase = 'committed';
    const { shared } = this;
    shared.servingVersion = this.version;
    shared.migrate = this.migrate;
    this.#endMigration(({ before, transaction }) => {
      transaction.publishSync();
      if (before.schemaVersion < this.version) shared.era.retired = new RetiredState(shared, before);
      shared.era = this.#era;
      // The rename has happened, so a failure here undoes nothing. The next write syncs the folder again.
      return transaction.syncFolder().catch(() => {});
    });
  }

  /** Drops a migrated copy and lets writes proceed. Does nothing without a migration, or after `commit`. */
  rollback(): void {
    this.#endMigration(async () => {
      this.#phase = 'rolled-back';
    });
  }

  /** Calls `finish`, and reports what it throws, before returning. The lock is released afterwards. */
  #endMigration(finish: (migration: Migration) => Promise<void>): void {
    const { shared, migration } = this;
    if (!migration) return;
    this.migration = undefined;
    shared.migrating.delete(this);
    shared
      .track(async () => {
        try {
          await finish(migration);
        } catch (thrown) {
          shared.report(commitFailed(shared.extension, thrown));
        } finally {
          await migration.transaction.release();
        }
      })
      // Only `report` itself can have thrown, and there is nobody else to tell.
      .catch(() => {});
  }

  async #read(): Promise<Values> {
    const { shared } = this;
    if (this.migration) return this.migration.after.values;
    if (this.#phase === 'rolled-back') throw rolledBack(shared.extension);
    const stored = await shared.file.read({ signal: shared.closing });
    if (!stored) return {};
    if (stored.schemaVersion === this.version) {
      this.#metOwnVersion = true;
      return stored.values;
    }
    if (this.#mayCatchUp(stored.schemaVersion)) {
      // Nothing may change before cutover: until then, the state reads as `open` found it.
      if (this.#phase === 'staged') return {};
      await this.#catchUp();
      return this.#read();
    }
    if (this.#retired) return this.#retired.values;
    throw schemaChanged(shared.extension, this.version, stored.schemaVersion);
  }

  /** Only another host's migration leaves a handle behind without it. */
  get #retired(): RetiredState | undefined {
    const { retired } = this.#era;
    return retired?.version === this.version ? retired : undefined;
  }

  #write(change: Change, writer: Writer = {}): Promise<Swapped> {
    const { shared, version } = this;
    return shared.track(async () => {
      const end = shared.precedence.begin(version);
      let merged: Swapped | undefined;
      try {
        const turn = version === shared.servingVersion && shared.precedence.turnOf(version, writer);
        if (turn) await turn;
        // The cutover may come while it waits for the file.
        const stored = this.#retired ? undefined : await this.#store(change, writer);
        return stored ?? (merged = await this.#retired!.write(change, writer));
      } finally {
        end(merged);
      }
    });
  }

  /** Resolves to nothing if the state has been retired meanwhile. */
  async #store({ key, value, swap }: Change, { waiting, scope }: Writer): Promise<Swapped | undefined> {
    const { shared } = this;
    let behind = false;
    const apply = (draft: Draft, storedVersion: number | undefined) => {
      if (this.#phase === 'rolled-back') throw rolledBack(shared.extension);
      if (this.#retired) return undefined;
      const version = storedVersion ?? shared.servingVersion;
      behind = this.#mayCatchUp(version);
      if (version !== this.version) throw schemaChanged(shared.extension, this.version, version);
      if (storedVersion !== undefined) this.#metOwnVersion = true;
      if (swap && !isDeepStrictEqual(draft.get(key), swap.expected)) return refused(draft.get(key));
      const bytes = draft.bytesWith(key, value);
      if (value !== undefined && bytes > stateLimits.bytes) throw tooLarge(shared.extension, key, bytes);
      draft.set(key, value);
      return { swapped: true };
    };
    const push = () => shared.writes.push({ schemaVersion: this.version, apply, waiting, scope });
    try {
      return await push();
    } catch (thrown) {
      if (!behind || !(thrown instanceof PillionError)) throw thrown;
      const endWait = waiting?.();
      await this.#catchUp().finally(endWait);
      return push();
    }
  }

  #mayCatchUp(storedVersion: number): boolean {
    return (
      !this.#metOwnVersion && storedVersion < this.version && this.shared.servingVersion === this.version
    );
  }

  /** Runs the migration that `open` would have run, had the other host's first write come before it. */
  #catchUp(): Promise<void> {
    const run = async () => {
      const migration = await this.#stage((stored) =>
        stored && this.#mayCatchUp(stored.schemaVersion) ? stored : undefined,
      );
      try {
        await migration?.transaction.publish();
      } finally {
        await migration?.transaction.release();
      }
      this.#metOwnVersion = true;
    };
    return (this.#catchingUp ??= run().finally(() => (this.#catchingUp = undefined)));
  }

  #stage(source: MigrationPlan['source']): Promise<Migration | undefined> {
    const { extension, file, closing: signal } = this.shared;
    const { version: schemaVersion, migrate } = this;
    return stageMigration(file, { extension, schemaVersion, migrate, signal, source });
  }

  #copy(key: string, value: unknown): unknown {
    try {
      return jsonCopy(value);
    } catch (thrown) {
      throw notJson(this.shared.extension, key, thrown);
    }
  }
}
