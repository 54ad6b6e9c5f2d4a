import { Fingerprinter } from '../catalog/fingerprint.js';
import { readManifest } from '../catalog/read-manifest.js';
import type { Dialect } from '../protocol/dialect.js';
import { PillionError, toPillionError } from '../protocol/errors.js';
import type { Candidate, ExtensionEntry, Reading } from './member.js';

/** Reads listed folders: their manifests, and a fingerprint of their files. */
export class Surveyor {
  readonly #fingerprinter = new Fingerprinter();

  constructor(private readonly dialects: readonly Dialect[]) {}

  /**
   * Never rejects: what cannot be read is a candidate with an error.
   *
   * @param knownId The id that this folder had, for when its manifest no longer says.
   */
  async read(entry: ExtensionEntry, knownId: string | undefined): Promise<Candidate> {
    let id = knownId ?? entry.path;
    try {
      const { descriptor, format: dialect } = await readManifest(entry.path, this.dialects);
      id = descriptor.id;
      const { required = false, priority, config, env, restart } = entry;
      const stamps = {
        manifest: JSON.stringify(descriptor),
        config: JSON.stringify({ required, priority, config, env, restart }),
        files: await this.#fingerprinter.files(descriptor),
      };
      return { id, entry, reading: { descriptor, dialect, stamps } };
    } catch (thrown) {
      const error = toPillionError(thrown, 'FILES_UNREADABLE', {
        doing: `${entry.path} cannot be read`,
        hint: 'Check that the host may read the folder.',
      });
      id = knownId ?? error.extension ?? id;
      return {
        id,
        entry,
        error: new PillionError(error.code, { ...error.toJSON(), extension: id, cause: error.cause }),
      };
    }
  }

  /** Whether the folder still holds what it did. */
  async isCurrent(entry: ExtensionEntry, { stamps }: Reading): Promise<boolean> {
    const { reading } = await this.read(entry, undefined);
    return reading?.stamps.manifest === stamps.manifest && reading.stamps.files === stamps.files;
  }

  retain(entries: readonly ExtensionEntry[]): void {
    this.#fingerprinter.retain(entries.map(({ path }) => path));
  }
}
