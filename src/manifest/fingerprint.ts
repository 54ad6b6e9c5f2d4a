import { hash } from 'node:crypto';
import { join } from 'node:path';
import { toPillionError } from '../base/errors.js';
import { mapInSlices } from '../base/slices.js';
import type { ExtensionDescriptor } from '../ports/descriptor.js';
import { DigestCache } from './digests.js';
import { fileSetOf, type FileSet } from './file-set.js';
import { listFiles, type ListingLimits } from './list-files.js';

export const DEFAULT_LIMITS: ListingLimits = { files: 20_000, entries: 200_000 };

/** Tells whether an extension's files have changed, reading only those that may have. */
export class Fingerprinter {
  readonly #digests = new DigestCache();

  constructor(private readonly limits: ListingLimits = DEFAULT_LIMITS) {}

  /** A hash of the names, contents and executable bits of the file set. Throws `FILES_UNREADABLE`. */
  async files(extension: ExtensionDescriptor, set = fileSetOf(extension)): Promise<string> {
    try {
      return await this.#hashFolder(extension.folder, set);
    } catch (thrown) {
      throw toPillionError(thrown, 'FILES_UNREADABLE', {
        extension: extension.id,
        doing: `The files of extension "${extension.id}" in ${extension.folder} cannot be checked for changes`,
        hint: 'List only its code under "files" in its pillion.json, or move the other files into a dot folder.',
      });
    }
  }

  /** Forgets what it knows of every other folder. */
  retain(folders: Iterable<string>): void {
    this.#digests.retain(folders);
  }

  async #hashFolder(folder: string, set: FileSet): Promise<string> {
    const files = await this.#digests.read(folder, async () => {
      const listed = await listFiles(folder, set, this.limits);
      return mapInSlices(listed, async ({ path, stats }) => ({
        name: path,
        path: join(folder, path),
        stats,
      }));
    });
    const lines = files.map(({ name, stats, digest }) =>
      digest === undefined ? '' : `${digest} ${stats.mode & 0o111 ? 'x' : '-'} ${name}\0`,
    );
    return hash('sha256', lines.join(''));
  }
}
