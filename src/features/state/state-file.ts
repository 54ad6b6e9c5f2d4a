import { join } from 'node:path';
import type { PillionError } from '../../base/errors.js';
import { storedName, type DataKey } from '../../storage/stored-name.js';
import { VersionedFile } from '../../storage/versioned-file.js';
import { corrupt } from './errors.js';
import { isValues, type Values } from './values.js';

export interface StoredState {
  /** For people who look into the folder: the file's name holds only part of the id. */
  readonly extension: string;
  readonly schemaVersion: number;
  readonly values: Values;
}

export type StateFile = VersionedFile<StoredState>;

export function stateFile(folder: string, key: DataKey, report: (error: PillionError) => void): StateFile {
  const { extension } = key;
  return new VersionedFile({
    path: join(folder, `${storedName(key)}.json`),
    formatVersion: 1,
    isCached: true,
    parse({ schemaVersion, values }) {
      if (typeof schemaVersion !== 'number') throw new Error('"schemaVersion" is not a number');
      if (!isValues(values)) throw new Error('"values" is not an object');
      return { extension, schemaVersion, values };
    },
    onCorrupt: (facts) => report(corrupt(extension, facts)),
  });
}
