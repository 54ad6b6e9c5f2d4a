import { checkConfig } from '../manifest/config-check.js';
import { checkDeclaredContributions } from '../manifest/contribution-check.js';
import type { ExtensionDescriptor } from '../ports/descriptor.js';
import { Fingerprinter } from '../manifest/fingerprint.js';
import { asError, readManifest, type ReadManifest } from '../manifest/read-manifest.js';
import type { Dialect, Dialects, PresumedPoints } from '../ports/dialect.js';
import { PillionError } from '../base/errors.js';
import type { HostContract } from '../actors/sidecar/mismatches.js';
import type { ScanResult, ExtensionEntry, ListedEntry, Revision } from '../generations/member.js';

/** Reads listed folders: their manifests, and a fingerprint of their files. */
export class Scanner {
  readonly #fingerprinter = new Fingerprinter();
  readonly #manifests = new Map<string, ReadManifest<Dialect>>();
  readonly #presumed = new Map<string, { readonly files: string; readonly points?: PresumedPoints }>();

  constructor(
    private readonly dialects: Dialects,
    private readonly contract: HostContract,
  ) {}

  /**
   * Never rejects: what cannot be read is a result with an error.
   *
   * @param knownId The id that this folder had, for when its manifest no longer says.
   */
  async read(entry: ListedEntry, knownId: string | undefined): Promise<ScanResult> {
    const { path, selected } = entry;
    let id = knownId ?? path;
    let guessed: readonly string[] = [];
    try {
      if (selected?.refusal) throw selected.refusal;
      const { descriptor, format: dialect } = await this.#manifestIn(path);
      // This descriptor is the one that is launched, so it is the one that the consent must cover.
      await selected?.admit(descriptor).catch(async (thrown: unknown) => {
        guessed =
          (await dialect.presumeGuards?.(descriptor, this.contract.hooks).catch(() => {}))?.failed ?? [];
        throw thrown;
      });
      id = descriptor.id;
      const revision = { descriptor, dialect, stamps: await this.#stamp(entry, descriptor) };
      const presumed = await this.#presume(revision);
      try {
        if (!selected) await checkConfig(descriptor, entry.config);
        await checkDeclaredContributions(descriptor, this.contract.kinds);
        return { id, entry, revision, presumed };
      } catch (thrown) {
        return { id, entry, revision, presumed, error: asError(thrown, path), isGuard: false };
      }
    } catch (thrown) {
      const error = asError(thrown, path);
      id = knownId ?? error.extension ?? id;
      return {
        id,
        entry,
        error: new PillionError(error.code, { ...error.toJSON(), extension: id, cause: error.cause }),
        isGuard: selected?.isGuard,
        presumed: selected && { starting: [], failed: [...selected.hooks, ...guessed] },
      };
    }
  }

  /** Whether the folder still holds what it did. */
  async isCurrent(entry: ListedEntry, { stamps }: Revision): Promise<boolean> {
    try {
      const { descriptor } = await this.#manifestIn(entry.path);
      const now = await this.#stamp(entry, descriptor);
      const isSame = now.manifest === stamps.manifest && now.files === stamps.files;
      return isSame && (await entry.selected?.hasAgreedCode(descriptor)) !== false;
    } catch {
      return false;
    }
  }

  retain(entries: readonly ExtensionEntry[]): void {
    const folders = new Set(entries.map(({ path }) => path));
    this.#fingerprinter.retain(folders);
    for (const cache of [this.#manifests, this.#presumed])
      for (const folder of cache.keys()) if (!folders.has(folder)) cache.delete(folder);
  }

  async #presume({ descriptor, dialect, stamps: { files } }: Revision): Promise<PresumedPoints | undefined> {
    const known = this.#presumed.get(descriptor.folder);
    if (known?.files === files) return known.points;
    const points = await dialect.presumeGuards?.(descriptor, this.contract.hooks);
    this.#presumed.set(descriptor.folder, { files, points });
    return points;
  }

  async #manifestIn(folder: string): Promise<ReadManifest<Dialect>> {
    const manifest = await readManifest(folder, this.dialects, this.#manifests.get(folder));
    this.#manifests.set(folder, manifest);
    return manifest;
  }

  async #stamp(entry: ExtensionEntry, descriptor: ExtensionDescriptor): Promise<Revision['stamps']> {
    const { required, priority, config, env, restart, source } = entry;
    return {
      manifest: JSON.stringify(descriptor),
      config: JSON.stringify({ required, priority, config, env, restart, source }),
      files: await this.#fingerprinter.files(descriptor),
    };
  }
}
