import { relative } from 'node:path';
import type { HostContract } from '../actors/sidecar/mismatches.js';
import { PillionError, reworded } from '../base/errors.js';
import type { ListedEntry, Revision, ScanResult } from '../generations/member.js';
import { checkConfig } from '../manifest/config-check.js';
import { checkDeclaredContributions } from '../manifest/contribution-check.js';
import { fileSetOf } from '../manifest/file-set.js';
import { Fingerprinter } from '../manifest/fingerprint.js';
import { LinkedCode } from '../manifest/linked-code.js';
import { asError, claim, findManifest, unitsOf } from '../manifest/read-manifest.js';
import type { ExtensionDescriptor } from '../ports/descriptor.js';
import type { HostedDialect } from '../ports/dialect.js';
import type { PresumedPoints, ReadContext } from '../ports/format.js';
import { runSettingsOf } from '../ports/run-settings.js';
import { rethrowTransient } from '../base/transient.js';

/** Reads listed paths: the units of their manifests, and a fingerprint of each unit's files. */
export class Scanner {
  readonly #fingerprinter = new Fingerprinter();
  readonly #linked = new LinkedCode(this.#fingerprinter);
  /** By id. */
  readonly #presumed = new Map<string, { readonly files: string; readonly points?: PresumedPoints }>();

  constructor(
    private readonly dialects: readonly HostedDialect[],
    private readonly contract: HostContract & ReadContext,
  ) {}

  /**
   * Never rejects: what cannot be read is a result with an error.
   *
   * @param knownIds The units that this path had, for when its manifest no longer says.
   * @param follow Hears of the other files that bear on them.
   */
  async read(
    entry: ListedEntry,
    knownIds: readonly string[],
    follow?: ReadContext['follow'],
  ): Promise<ScanResult[]> {
    try {
      if (entry.selected?.refusal) throw entry.selected.refusal;
      const { units, format, dialect } = await this.#unitsOf(entry, follow);
      const connectorOf = (name: string) =>
        (this.dialects.find((it) => it.name === name) ?? dialect).connector();
      const formerId = units.length === 1 && knownIds.length === 1 ? knownIds[0] : undefined;
      return await Promise.all(
        units.map(async (descriptor) =>
          descriptor instanceof PillionError
            ? { ...failed(entry, descriptor), isGuard: false, presumed: undefined }
            : this.#readUnit(
                entry,
                { descriptor, format, connector: await connectorOf(descriptor.dialect) },
                formerId,
              ),
        ),
      );
    } catch (thrown) {
      return knownIds.length > 0 ? knownIds.map((id) => failed(entry, thrown, id)) : [failed(entry, thrown)];
    }
  }

  /** Whether the path still holds this unit as it did. */
  async isCurrent(entry: ListedEntry, { descriptor: { id }, stamps }: Revision): Promise<boolean> {
    try {
      const { units } = await this.#unitsOf(entry);
      const unit = units.find((it): it is ExtensionDescriptor => 'id' in it && it.id === id);
      if (!unit) return false;
      const { stamps: now } = await this.#stamp(entry, unit);
      const isSame = now.manifest === stamps.manifest && now.files === stamps.files;
      return isSame && (await entry.selected?.hasAgreedCode(unit)) !== false;
    } catch (thrown) {
      rethrowTransient(thrown);
      return false;
    }
  }

  /** Forgets what it has learnt of all other units. */
  retain(units: readonly ScanResult[]): void {
    const places = units.flatMap(({ entry, revision }) => [
      { folder: revision?.descriptor.folder ?? entry.path },
      ...(revision?.linked ?? []),
    ]);
    this.#fingerprinter.retain(places.map(({ folder }) => folder));
    this.#linked.retain(places);
    const ids = new Set(units.map(({ id }) => id));
    for (const id of this.#presumed.keys()) if (!ids.has(id)) this.#presumed.delete(id);
  }

  async #unitsOf(entry: ListedEntry, follow?: ReadContext['follow']) {
    const { workspaceRoot, home } = this.contract;
    const { dialects } = this;
    const manifest =
      (entry.inline && claim(entry.inline, dialects)) ?? (await findManifest(entry.path, dialects, entry));
    return { ...manifest, ...(await unitsOf(manifest, { workspaceRoot, home, follow })) };
  }

  async #readUnit(
    entry: ListedEntry,
    unit: Omit<Revision, 'stamps' | 'linked'>,
    formerId?: string,
  ): Promise<ScanResult> {
    const { descriptor, format } = unit;
    const { id } = descriptor;
    const { hooks, kinds } = this.contract;
    try {
      // This descriptor is the one that is launched, so it is the one that the consent must cover.
      await entry.selected?.admit(descriptor);
    } catch (thrown) {
      if (descriptor.partOf) return failedPart(entry, thrown, descriptor);
      return failed(entry, thrown, formerId ?? id, (await format.presumeGuards?.(descriptor, hooks))?.failed);
    }
    let scan: ScanResult | undefined;
    try {
      const revision = { ...unit, ...(await this.#stamp(entry, descriptor)) };
      scan = { id, entry, revision, presumed: await this.#presume(revision) };
      if (!entry.selected) await checkConfig(descriptor, entry.config);
      await checkDeclaredContributions(descriptor, kinds);
      return scan;
    } catch (thrown) {
      if (!scan) return failed(entry, thrown, formerId ?? id);
      return { ...scan, error: asError(thrown, entry.path), isGuard: false };
    }
  }

  async #presume({ descriptor, format, stamps: { files } }: Revision): Promise<PresumedPoints | undefined> {
    const known = this.#presumed.get(descriptor.id);
    if (known?.files === files) return known.points;
    const points = await format.presumeGuards?.(descriptor, this.contract.hooks);
    this.#presumed.set(descriptor.id, { files, points });
    return points;
  }

  async #stamp(
    entry: ListedEntry,
    descriptor: ExtensionDescriptor,
  ): Promise<Pick<Revision, 'stamps' | 'linked'>> {
    const { required, priority, config, env, restart, source } = entry;
    const set = fileSetOf(descriptor);
    // A listed file counts for a unit only as far as its descriptor has changed, so an edit restarts no other.
    const listed = relative(descriptor.folder, entry.path).replaceAll('\\', '/');
    const includes = (path: string) => path !== listed && set.includes(path);
    const files = await this.#fingerprinter.files(descriptor, { ...set, includes });
    const linked = await this.#linked.of(descriptor, files);
    const stamps = {
      // A warning moves with its line, and sources count by their content.
      manifest: JSON.stringify({ ...descriptor, warnings: undefined, sources: undefined }),
      config: JSON.stringify({ required, priority, config, env, restart, source, ...runSettingsOf(entry) }),
      files: [files, ...linked.map(({ stamp }) => stamp).sort()].join(),
    };
    return { stamps, linked };
  }
}

/** @param guessed Where it may guard, besides what it was agreed to for. */
function failed(
  entry: ListedEntry,
  thrown: unknown,
  knownId?: string,
  guessed: readonly string[] = [],
): ScanResult {
  const { path, selected } = entry;
  const error = asError(thrown, path);
  const id = knownId ?? error.extension ?? path;
  return {
    id,
    entry,
    error: reworded(error, { extension: id }),
    isGuard: selected?.isGuard,
    presumed: selected && { starting: [], failed: [...selected.hooks, ...guessed] },
  };
}

/** Of the points that its path was agreed to for, it closes only its own. */
function failedPart(
  entry: ListedEntry,
  thrown: unknown,
  { id, subscriptions }: ExtensionDescriptor,
): ScanResult {
  const own = entry.selected?.hooks.filter((point) => subscriptions.some(({ name }) => name === point)) ?? [];
  return { ...failed(entry, thrown, id), isGuard: false, presumed: { starting: [], failed: own } };
}
