import { hash } from 'node:crypto';
import { join } from 'node:path';
import type { PillionError } from '../../protocol/errors.js';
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

export function stateFile(
  folder: string,
  extension: string,
  report: (error: PillionError) => void,
): StateFile {
  // The hash keeps ids apart that differ only in case, or in characters that a file name cannot hold.
  const digest = hash('sha256', extension).slice(0, 16);
  const readable = extension.replace(/[^\w-]/g, '_').slice(-48);
  return new VersionedFile({
    path: join(folder, `${readable}-${digest}.json`),
    formatVersion: 1,
    parse({ schemaVersion, values }) {
      if (typeof schemaVersion !== 'number') throw new Error('"schemaVersion" is not a number');
      if (!isValues(values)) throw new Error('"values" is not an object');
      return { extension, schemaVersion, values };
    },
    onCorrupt: (facts) => report(corrupt(extension, facts)),
  });
}
