import { isSameKey, storedName, type DataKey } from '../../../storage/stored-name.js';
import type { StoredState } from '../../state/state-file.js';
import { Draft, jsonBytes, stateLimits } from '../../state/values.js';
import type { KeyChange } from '../../state/write-queue.js';
import type { RewindReport } from '../../../contract/workspace.js';
import type { Journal, UndoLog } from './journal.js';
import { versionOf, type Snapshot } from './versions.js';

export type StateOutcome = Pick<RewindReport, 'state' | 'conflicts'>;

const snapshotOf = (value: unknown): Snapshot | null =>
  value === undefined ? null : { kind: 'value', mode: 0, bytes: Buffer.from(JSON.stringify(value)) };

/** Call under the lock of the state's file, before the changes are written. */
export async function recordState(journal: Journal, changes: readonly KeyChange[]): Promise<void> {
  if (!(await journal.covers(...changes.map(({ scope }) => scope)))) return;
  await journal.record(
    changes.map(({ extension, tag, key, schemaVersion, scope, before, after }) => ({
      target: { extension, tag, key, schemaVersion },
      scope,
      before: snapshotOf(before),
      after: snapshotOf(after),
    })),
  );
}

export function extensionsOn({ histories }: UndoLog): DataKey[] {
  const keys = histories.flatMap(({ changes: [{ target }] }) => ('extension' in target ? [target] : []));
  return [...new Map(keys.map((key) => [storedName(key), key])).values()];
}

/** What a rewind makes of one extension's state. It changes nothing, and throws if a content that it needs is damaged. */
export async function planState(log: UndoLog, owner: DataKey, stored: StoredState | undefined) {
  const { extension, tag } = owner;
  const draft = new Draft(stored?.values ?? {});
  const changes: KeyChange[] = [];
  const conflicts: StateOutcome['conflicts'][number][] = [];
  for (const history of log.histories) {
    const { target } = history.changes[0];
    if (!('extension' in target) || !isSameKey(target, owner)) continue;
    const { key, schemaVersion } = target;
    const before = draft.get(key);
    const current = versionOf(snapshotOf(before));
    if (history.isAtOriginal(current)) continue;
    // The code that runs now could not read a value of the old schema.
    if (stored && stored.schemaVersion !== schemaVersion)
      conflicts.push({ extension, key, reason: 'migrated' });
    else if (!stored || !history.isUntouched(current)) conflicts.push({ extension, key, reason: 'changed' });
    else {
      const bytes = history.original && (await log.contents.read(history.original));
      const after: unknown = bytes ? JSON.parse(Buffer.from(bytes).toString()) : undefined;
      draft.set(key, after);
      changes.push({ extension, tag, key, schemaVersion, scope: log.mark.scope, before, after });
    }
  }
  const values = draft.toValues();
  // Other scopes may have filled the room that these values once had.
  if (jsonBytes(values) > stateLimits.bytes)
    conflicts.push(...changes.splice(0).map(({ key }) => ({ extension, key, reason: 'full' as const })));
  const outcome: StateOutcome = { state: changes.map(({ key }) => ({ extension, key })), conflicts };
  return { outcome, changes, next: stored && changes.length > 0 ? { ...stored, values } : undefined };
}
