import { jsonCopy } from '../../base/json.js';
import { unlessAborted } from '../../base/signals.js';
import type { Transaction } from '../../storage/versioned-file.js';
import { migrationFailed, newerState, overLimit } from './errors.js';
import type { StateFile, StoredState } from './state-file.js';
import { isValues, jsonBytes, stateLimits, type Values } from './values.js';

export type Migrate = (values: Values, from: number) => Promise<Values>;

/** A migrated copy that is on disk, and the lock that keeps every write waiting until it is released. */
export interface Migration {
  readonly before: StoredState;
  readonly after: StoredState;
  readonly transaction: Transaction<StoredState>;
}

export interface MigrationPlan {
  readonly extension: string;
  readonly schemaVersion: number;
  readonly migrate: Migrate | undefined;
  readonly signal: AbortSignal;
  /** Says, under the lock, what to migrate from. `undefined` if there is no need after all. */
  source(stored: StoredState | undefined): StoredState | undefined;
}

export async function stageMigration(file: StateFile, plan: MigrationPlan): Promise<Migration | undefined> {
  const { extension, schemaVersion, signal } = plan;
  const transaction = await file.begin({ waitMs: stateLimits.waitMs, signal });
  let migration: Migration | undefined;
  try {
    const before = plan.source(transaction.current);
    if (!before) return undefined;
    const values = transaction.current ? await unlessAborted(signal, () => migrateValues(before, plan)) : {};
    const after = { extension, schemaVersion, values };
    await transaction.stage(after);
    return (migration = { before, after, transaction });
  } finally {
    if (!migration) await transaction.release();
  }
}

export async function migrateValues(
  before: StoredState,
  plan: Omit<MigrationPlan, 'signal' | 'source'>,
): Promise<Values> {
  // A migration knows only the versions before its own, and would drop what it does not know.
  if (before.schemaVersion > plan.schemaVersion) {
    if (Object.keys(before.values).length === 0) return {};
    throw newerState(plan.extension, plan.schemaVersion, before.schemaVersion);
  }
  try {
    if (!plan.migrate) throw new Error('the extension has no migration');
    const values = await plan.migrate(structuredClone(before.values), before.schemaVersion);
    const copy = isValues(values) ? jsonCopy(values) : undefined;
    if (!isValues(copy)) throw new Error('the migration did not return an object of keys and values');
    const bytes = jsonBytes(copy);
    if (bytes > stateLimits.bytes) throw new Error(`the result has ${overLimit(bytes)}`);
    return copy;
  } catch (thrown) {
    throw migrationFailed(plan.extension, before.schemaVersion, plan.schemaVersion, thrown);
  }
}
