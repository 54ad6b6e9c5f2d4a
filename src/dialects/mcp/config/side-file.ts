import { readFileSync, statSync } from 'node:fs';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { messageOf } from '../../../base/errors.js';
import { formatBytes } from '../../../base/limits.js';
import { FILE_START, manifestError } from '../../../manifest/manifest-error.js';
import { LISTED_FILE_BYTES } from '../../../manifest/manifest-text.js';
import { hasCode } from '../../../storage/storage-error.js';

/** The text of a file that a config relies on, if it exists. Throws `MANIFEST_INVALID`. */
export function readSideFile(path: string): string | undefined {
  try {
    const stats = statSync(path);
    if (!stats.isFile()) throw new Error('it is not a regular file');
    if (stats.size > LISTED_FILE_BYTES) throw new Error(`it has over ${formatBytes(LISTED_FILE_BYTES)}`);
    const bytes = readFileSync(path);
    return new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8', { fatal: true }).decode(bytes);
  } catch (thrown) {
    if (hasCode(thrown, 'ENOENT', 'ENOTDIR')) return undefined;
    const problem = `The file cannot be read: ${messageOf(thrown)}.`;
    const hint = 'Check that the host may read the file, and that it is saved as UTF-8.';
    throw manifestError(path, [{ ...FILE_START, path: [], problem }], { hint });
  }
}
