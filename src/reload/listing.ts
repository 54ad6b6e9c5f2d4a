import type { Features, ScannedFolder } from '../ports/feature.js';
import {
  linkToHost,
  type CatalogLink,
  type HostedExtension,
  type HostStatus,
  type Linkable,
  type Selected,
} from '../ports/host-link.js';
import { PillionError } from '../base/errors.js';
import {
  failureOf,
  type ScanResult,
  type ExtensionEntry,
  type ListedEntry,
  type Member,
} from '../generations/member.js';
import type { Failure } from '../contract/reload-report.js';
import type { Scanner } from './scanner.js';

export interface ListingDeps {
  readonly scanner: Scanner;
  readonly features: Pick<Features, 'folders'>;
  readonly catalog?: Linkable;
  /** Those of the active generation. */
  members(): readonly Member[];
  foldersInUse(): readonly string[];
}

/** Scans for a reload the folders that the host names, and those that its catalog selects. */
export class Listing {
  readonly #catalog: CatalogLink | undefined;
  /** What the catalog last selected. It stays watched after a rollback, so that its repair is seen. */
  #selected: readonly string[] = [];
  #rollback: HostStatus['rollback'];

  constructor(private readonly deps: ListingDeps) {
    this.#catalog = deps.catalog?.[linkToHost]({
      status: () => this.#status(),
      foldersInUse: () => deps.foldersInUse(),
    });
  }

  /** A dry run changes nothing. Any other also tells those who observe folders. */
  async all(named: readonly ExtensionEntry[], isDryRun: boolean): Promise<ScanResult[]> {
    try {
      return await this.#readAll(named, isDryRun);
    } finally {
      // No `settle` follows it, so what was learnt of other folders would pile up.
      if (isDryRun) this.deps.scanner.retain(this.#entries());
    }
  }

  async #readAll(named: readonly ExtensionEntry[], isDryRun: boolean): Promise<ScanResult[]> {
    const knownIds = new Map(this.deps.members().map(({ entry, id }) => [entry.path, id]));
    const read = (entry: ListedEntry) => this.#read(entry, knownIds.get(entry.path), isDryRun);
    const own = await Promise.all(named.map(read));
    if (!this.#catalog) return own;

    if (!isDryRun) await this.#followLedger(this.#catalog);
    const taken = new Set(own.flatMap(({ id, entry }) => [id.toLowerCase(), entry.path]));
    const selection = (await this.#catalog.select(isDryRun)).filter(
      ({ id, path }) => !taken.has(id.toLowerCase()) && !taken.has(path),
    );
    if (!isDryRun) this.#selected = selection.map(({ path }) => path);
    return [...own, ...(await Promise.all(selection.map(toEntry).map(read)))];
  }

  /** After a crash with changed files: the members, with that one read again. New code needs today's consent. */
  forRecovery(id: string): Promise<ScanResult[]> {
    return Promise.all(
      this.deps.members().map(async (member) => {
        if (member.id !== id) return member;
        const { entry } = member;
        if (!entry.selected) return this.#read(entry, id, false);
        const now = (await this.#catalog?.select(true))?.find(({ path }) => path === entry.path);
        return this.#read(toEntry(now ?? { ...entry.selected, refusal: noLongerEnabled(id) }), id, false);
      }),
    );
  }

  /** Ends a reload. `failed` is given when it was rolled back. */
  settle(failed?: readonly Failure[]): void {
    const { scanner, features } = this.deps;
    const entries = this.#entries();
    this.#rollback = failed && { folders: new Set(this.#selected), failed };
    scanner.retain(entries);
    const ledger = this.#catalog ? [this.#catalog.ledger.folder] : [];
    const paths = [...entries.map(({ path }) => path), ...this.#selected, ...ledger];
    for (const observer of features.folders) observer.retain(paths);
    this.tidy();
  }

  /** Tells the catalog that some folders may no longer be in use. */
  tidy(): void {
    void this.#catalog?.tidy();
  }

  async close(): Promise<void> {
    await this.#catalog?.close();
  }

  async #read(entry: ListedEntry, knownId: string | undefined, isDryRun: boolean): Promise<ScanResult> {
    const read = () => this.deps.scanner.read(entry, knownId ?? entry.selected?.id);
    const scan = await read();
    if (isDryRun) return scan;
    const follow = ({ id, revision }: ScanResult) =>
      this.#follow({ id, path: entry.path, descriptor: revision?.descriptor });
    // An edit made before a new watch was in place would be missed, so the folder is read again.
    if (!(await follow(scan))) return scan;
    const latest = await read();
    await follow(latest);
    return latest;
  }

  /** An install or a choice, made by any process, is live at once. */
  async #followLedger({ ledger }: CatalogLink): Promise<void> {
    if (this.deps.features.folders.length === 0) return;
    await ledger.createFolder();
    await this.#follow({ id: ledger.file, path: ledger.folder, file: ledger.file });
  }

  async #follow(folder: ScannedFolder): Promise<boolean> {
    return (await Promise.all(this.deps.features.folders.map((it) => it.follow(folder)))).includes(true);
  }

  #entries(): ExtensionEntry[] {
    return this.deps.members().map(({ entry }) => entry);
  }

  #status(): HostStatus {
    const hosted = this.deps.members().map((member) => [member.id.toLowerCase(), toHosted(member)] as const);
    return { extensions: new Map(hosted), rollback: this.#rollback };
  }
}

function toEntry(selected: Selected): ListedEntry {
  return { path: selected.path, config: selected.config, source: selected.source, selected };
}

function toHosted(member: Member): HostedExtension {
  const { id, entry, revision, sidecar } = member;
  const common = { id, folder: entry.path, isNamed: !entry.selected };
  const error = failureOf(member)?.toJSON();
  if (!error && revision && !revision.descriptor.runtime) return { ...common, state: 'nothing-to-run' };
  if (!sidecar || sidecar.stopReason) return { ...common, state: 'stopped', error };
  const isUp = sidecar.role$.value === 'active' && sidecar.peerFor(true) !== undefined;
  return { ...common, state: isUp ? 'running' : 'starting', pid: sidecar.instance?.peer.pid };
}

function noLongerEnabled(extension: string): PillionError {
  return new PillionError('CONSENT_REQUIRED', {
    extension,
    message: `The files of "${extension}" have changed, and the catalog no longer has this copy enabled.`,
    hint: 'Reload, to run what the catalog has now.',
  });
}
