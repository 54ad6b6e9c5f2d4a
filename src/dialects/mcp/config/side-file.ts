import { readFileSync, statSync } from 'node:fs';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { messageOf } from '../../../base/errors.js';
import { formatBytes, MiB } from '../../../base/limits.js';
import { FILE_START, manifestError } from '../../../manifest/manifest-error.js';
import { hasCode } from '../../../storage/storage-error.js';

/** `~/.claude.json` holds a history too, and grows to many megabytes. */
export const LARGEST_CONFIG_BYTES = 64 * MiB;

/** The text of a file that a config relies on, if it exists. Throws `MANIFEST_INVALID`. */
export function readSideFile(path: string): string | undefined {
  try {
    const stats = statSync(path);
    if (!stats.isFile()) throw new Error('it is not a regular file');
    if (stats.size > LARGEST_CONFIG_BYTES)
      throw new Error(`it has over ${formatBytes(LARGEST_CONFIG_BYTES)}`);
    const bytes = readFileSync(path);
    return new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8', { fatal: true }).decode(bytes);
  } catch (thrown) {
    if (hasCode(thrown, 'ENOENT', 'ENOTDIR')) return undefined;
    const problem = `The file cannot be read: ${messageOf(thrown)}.`;
    const hint = 'Check that the host may read the file, and that it is saved as UTF-8.';
    throw manifestError(path, [{ ...FILE_START, path: [], problem }], { hint });
  }
}
