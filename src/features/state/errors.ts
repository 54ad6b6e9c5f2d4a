import { messageOf, PillionError, toPillionError } from '../../base/errors.js';
import { formatBytes } from '../../base/limits.js';
import { NEWER_FORMAT_HINT, StorageError, type StorageFailure } from '../../storage/storage-error.js';
import { stateLimits } from './values.js';

const storageHints: Record<StorageFailure, string> = {
  locked: 'A host on the same home is migrating this state. Try again when its reload has ended.',
  'lock-lost': 'The host stalled while another was waiting. Nothing was changed: try again.',
  'newer-format': NEWER_FORMAT_HINT,
};

export const unavailable = (extension: string, thrown: unknown) =>
  toPillionError(thrown, 'STATE_UNAVAILABLE', {
    extension,
    doing: `The state of "${extension}" is not available`,
    hint:
      thrown instanceof StorageError
        ? storageHints[thrown.failure]
        : "Check the permissions and the free space of the host's home folder.",
  });

export const corrupt = (extension: string, facts: { problem: string; keptAt: string }) =>
  new PillionError('STATE_CORRUPT', {
    extension,
    message: `The state file of "${extension}" is corrupt: ${facts.problem}. It is kept as ${facts.keptAt}.`,
    hint: 'The extension goes on with empty state. To restore it, repair that file and cut its name after ".json".',
    details: facts,
  });

export const schemaChanged = (extension: string, own: number, stored: number) =>
  new PillionError('STATE_SCHEMA_CHANGED', {
    extension,
    message: `The state of "${extension}" has schema version ${stored}, and this process uses version ${own}.`,
    hint: 'Another version of the extension has taken the state over. If this one still serves, reload it.',
    details: { own, stored },
  });

export const notMerged = (extension: string, key: string, cause?: PillionError) =>
  new PillionError('STATE_SCHEMA_CHANGED', {
    extension,
    message: `A replaced process of "${extension}" cannot write ${JSON.stringify(key)} to the migrated state. ${cause?.message ?? 'Its successor has changed the same value.'}`,
    hint: 'Nothing was changed. Writes from both sides are joined where the migration keeps, renames or wraps a value, or scales a number.',
    details: { key },
    cause,
  });

export const migrationFailed = (extension: string, from: number, to: number, thrown: unknown) =>
  toPillionError(thrown, 'STATE_MIGRATION_FAILED', {
    extension,
    doing: `The state of "${extension}" could not be migrated from schema version ${from} to ${to}`,
    hint: `The state is unchanged. Make the extension migrate from version ${from}, or set "stateSchemaVersion" back.`,
  });

export const newerState = (extension: string, own: number, stored: number) =>
  new PillionError('STATE_MIGRATION_FAILED', {
    extension,
    message: `The state of "${extension}" has schema version ${stored}, which is newer than this code's version ${own}.`,
    hint: `The state is unchanged. Run the newer code again, or give this code version ${stored + 1} and a migration from ${stored}.`,
    details: { own, stored },
  });

export const commitFailed = (extension: string, thrown: unknown) =>
  new PillionError('STATE_MIGRATION_FAILED', {
    extension,
    message: `The migrated state of "${extension}" could not be put in place: ${messageOf(thrown)}`,
    hint: 'Nothing is lost. Force a reload of the extension to migrate again.',
    cause: thrown,
  });

export const rolledBack = (extension: string) =>
  new PillionError('FENCED', {
    extension,
    message: `The migration of the state of "${extension}" was rolled back.`,
    hint: 'This process never became part of the active generation. The reload report says why.',
  });

export const overLimit = (bytes: number) =>
  `${bytes} bytes, over the limit of ${formatBytes(stateLimits.bytes)}`;

export const tooLarge = (extension: string, key: string, bytes: number) =>
  new PillionError('LIMIT_EXCEEDED', {
    extension,
    message: `Setting ${JSON.stringify(key)} would bring the state of "${extension}" to ${overLimit(bytes)}.`,
    hint: 'Nothing was changed. Delete keys that are no longer needed, or keep large data in files.',
    details: { bytes, limit: stateLimits.bytes },
  });

export const tooManyWrites = (extension: string) =>
  new PillionError('LIMIT_EXCEEDED', {
    extension,
    message: `"${extension}" already has ${stateLimits.queuedWrites} state writes waiting.`,
    hint: 'Wait for earlier writes before making more.',
  });

export const notJson = (extension: string, key: string, thrown: unknown) =>
  toPillionError(thrown, 'INVALID_PARAMS', {
    extension,
    doing: `The value for the state key ${JSON.stringify(key)} cannot be stored`,
    hint: 'State holds JSON values. To remove a key, delete it.',
  });

export const closed = () =>
  new PillionError('HOST_STOPPED', {
    message: 'Extension state was used while or after the host stopped.',
    hint: 'Write state as it changes, or in the shutdown handler at the latest.',
  });
