import { basename, dirname } from 'node:path';
import { tryStat } from '../storage/paths.js';
import type { ScannedFolder } from '../ports/feature.js';
import {
  linkToHost,
  type CatalogLink,
  type HostedExtension,
  type HostStatus,
  type Selected,
} from '../ports/host-link.js';
import { isRunnable } from '../ports/descriptor.js';
import { PillionError } from '../base/errors.js';
import {
  failureOf,
  type ScanResult,
  type ExtensionEntry,
  type ListedEntry,
  type Member,
} from '../generations/member.js';
import { failsClosed, presumedSubscriptions } from '../generations/guards.js';
import type { Place } from '../manifest/linked-code.js';
import type { Failure } from '../contract/reload-report.js';
import type { LazyScanner } from './lazy-scanner.js';
import type { Roster, RosterDeps } from './roster.js';

interface ListingOptions {
  /** It changes nothing. Any other listing also tells those who observe folders. */
  readonly isDryRun: boolean;
  /** A catalog's guard whose folder is gone is not removed, since only a change of files speaks for that. */
  readonly keepsGuards: boolean;
}

/** Scans for a reload the folders that the host names, and those that its catalog selects. */
export class Listing {
  readonly #catalog: CatalogLink | undefined;
  /** What the catalog last selected. It stays watched after a rollback, so that its repair is seen. */
  #selected: readonly string[] = [];
  /** The keys of the linked code that the last reload has found. It stays watched for the same reason. */
  #linked: string[] = [];
  #rollback: HostStatus['rollback'];

  constructor(
    private readonly roster: Pick<Roster, 'members' | 'entries' | 'foldersInUse'>,
    private readonly scanner: LazyScanner,
    private readonly deps: Pick<RosterDeps, 'features' | 'catalog' | 'hooks'>,
  ) {
    this.#catalog = deps.catalog?.[linkToHost]({
      status: () => this.#status(),
      foldersInUse: () => roster.foldersInUse(),
    });
  }

  async all(named: readonly ExtensionEntry[], options: ListingOptions): Promise<ScanResult[]> {
    try {
      return await this.#readAll(named, options);
    } finally {
      // No `settle` follows it, so what was learnt of other folders would pile up.
      if (options.isDryRun) this.scanner.retain(this.roster.members);
    }
  }

  async #readAll(
    named: readonly ExtensionEntry[],
    { isDryRun, keepsGuards }: ListingOptions,
  ): Promise<ScanResult[]> {
    if (!isDryRun) this.#linked = [];
    const knownIds = new Map<string, string[]>();
    for (const { entry, id } of this.roster.members)
      knownIds.set(entry.path, [...(knownIds.get(entry.path) ?? []), id]);
    const read = (entry: ListedEntry) => this.#read(entry, knownIds.get(entry.path), isDryRun);
    const own = (await Promise.all(named.map(read))).flat();
    if (!this.#catalog) return own;

    const taken = new Set(own.flatMap(({ id, entry }) => [id.toLowerCase(), entry.path]));
    const guards = keepsGuards ? this.#guards() : [];
    const selection = (await this.#select(this.#catalog, isDryRun, guards)).filter(
      ({ id, path }) => !taken.has(id.toLowerCase()) && !taken.has(path),
    );
    if (!isDryRun) this.#selected = selection.map(({ path }) => path);
    const paths = new Map(selection.map(({ id, path }) => [id.toLowerCase(), path]));
    // A path's further units, such as the servers of a config file, take the id of no other extension.
    const isFree = ({ id, entry }: ScanResult) =>
      !entry.selected?.hasUnits ||
      (!taken.has(id.toLowerCase()) && (paths.get(id.toLowerCase()) ?? entry.path) === entry.path);
    return [...own, ...(await Promise.all(selection.map(toEntry).map(read))).flat().filter(isFree)];
  }

  /** After a crash with changed files: the members, with that one read again. New code needs today's consent. */
  async forRecovery(id: string): Promise<ScanResult[]> {
    const members = this.roster.members;
    let entry = members.find((member) => member.id === id)?.entry;
    if (!entry) return [...members];
    const { path, selected } = entry;
    if (selected) {
      const now = (await this.#catalog?.select(true))?.find((it) => it.path === path);
      entry = toEntry(now ?? { ...selected, refusal: noLongerEnabled(id) });
    }
    const units = await this.#read(entry, [id], false);
    // Under another name it is still the same, unless that is a sibling's.
    const unit =
      units.find((it) => it.id === id) ?? units.find((it) => !members.some((member) => member.id === it.id));
    return members.flatMap((member) => (member.id === id ? (unit ?? []) : member));
  }

  /** Ends a reload. `failed` is given when it was rolled back. */
  settle(failed?: readonly Failure[]): void {
    const { members } = this.roster;
    const entries = [...this.roster.entries, ...members.map(({ entry }) => entry)];
    this.#rollback = failed && { folders: new Set(this.#selected), failed };
    this.scanner.retain(members);
    const places = [...(this.#catalog ? placesOf(this.#catalog) : []), ...members.flatMap(linkedOf)];
    const keys = [
      ...entries.map(({ path }) => path),
      ...members.map(keyOf),
      ...places.map(({ key }) => key),
      ...this.#selected,
      ...this.#linked,
    ];
    for (const observer of this.deps.features.folders) observer.retain(keys);
    this.tidy();
  }

  /** Tells the catalog that some folders may no longer be in use. */
  tidy(): void {
    void this.#catalog?.tidy();
  }

  async close(): Promise<void> {
    await this.#catalog?.close();
  }

  async #read(
    entry: ListedEntry,
    knownIds: readonly string[] | undefined,
    isDryRun: boolean,
  ): Promise<ScanResult[]> {
    const others: Place[] = [];
    const ids = knownIds ?? (entry.selected ? [entry.selected.id] : []);
    const read = () =>
      this.scanner.read(
        entry,
        ids,
        (path) => void others.push({ folder: dirname(path), file: basename(path) }),
      );
    const scan = await read();
    if (isDryRun || this.deps.features.folders.length === 0) return scan;
    const follow = async (units: readonly ScanResult[]) => {
      const linked = [
        ...units.flatMap(linkedOf),
        ...followed(others, `${entry.path}#`, units[0]?.id ?? entry.path),
      ];
      this.#linked.push(...linked.map(({ key }) => key));
      return this.#follow([...(await foldersOf(entry, units)), ...linked]);
    };
    // An edit made before a new watch was in place would be missed, so the folder is read again.
    if (!(await follow(scan))) return scan;
    const latest = await read();
    await follow(latest);
    return latest;
  }

  /** Those of the catalog's that no call may go without. */
  #guards(): Selected[] {
    const isGuard = (member: Member) => {
      const subscriptions =
        member.sidecar?.offer?.announced.subscriptions ?? presumedSubscriptions(member, 'failed');
      return member.required || subscriptions.some((it) => failsClosed(member, it, this.deps.hooks));
    };
    return [...new Set(this.roster.members.filter(isGuard).flatMap(({ entry }) => entry.selected ?? []))];
  }

  /** An install, a choice or a new folder, made by any process, is live at once. */
  async #select(
    catalog: CatalogLink,
    isDryRun: boolean,
    guards: readonly Selected[],
  ): Promise<readonly Selected[]> {
    if (isDryRun || this.deps.features.folders.length === 0) return catalog.select(isDryRun);
    await catalog.ledger.createFolder();
    await this.#follow(placesOf(catalog));
    const selection = await catalog.select(false, guards);
    return (await this.#follow(placesOf(catalog))) ? catalog.select(false, guards) : selection;
  }

  async #follow(folders: readonly ScannedFolder[]): Promise<boolean> {
    const following = this.deps.features.folders.flatMap((it) => folders.map((folder) => it.follow(folder)));
    return (await Promise.all(following)).includes(true);
  }

  #status(): HostStatus {
    const hosted = this.roster.members.map((member) => [member.id.toLowerCase(), toHosted(member)] as const);
    return { extensions: new Map(hosted), rollback: this.#rollback };
  }
}

/** Where a change concerns this entry: in its path, and in the files of each of its units. */
async function foldersOf(
  { path, inline }: ListedEntry,
  units: readonly ScanResult[],
): Promise<ScannedFolder[]> {
  const own = units.flatMap((unit) => {
    const descriptor = unit.revision?.descriptor;
    return descriptor ? [{ key: keyOf(unit), id: unit.id, path: descriptor.folder, descriptor }] : [];
  });
  const [first, ...others] = own;
  if (first?.path === path) return [{ ...first, key: path }, ...others];
  if (inline) return own;
  const isFile = (await tryStat(path))?.isFile();
  const listed = isFile ? { path: dirname(path), only: [basename(path)] } : { path };
  return [{ key: path, id: units[0]?.id ?? path, ...listed }, ...own];
}

function linkedOf(unit: ScanResult): ScannedFolder[] {
  const { linked = [], descriptor } = unit.revision ?? {};
  return followed(linked, keyOf(unit), unit.id, descriptor?.sources !== undefined);
}

/** The files of one folder share a watch. */
function followed(places: readonly Place[], owner: string, id: string, withCode = false): ScannedFolder[] {
  const folders = new Map<string, ScannedFolder>();
  for (const { folder: path, file } of places) {
    const key = `${owner}#${path}${file === undefined ? '' : '#files'}`;
    const only = file === undefined ? undefined : [...new Set(folders.get(key)?.only).add(file)].sort();
    folders.set(key, { key, id, path, only, withCode });
  }
  return [...folders.values()];
}

function placesOf(catalog: CatalogLink): ScannedFolder[] {
  const { ledger } = catalog;
  return [
    { key: ledger.folder, id: ledger.file, path: ledger.folder, only: [ledger.file] },
    ...catalog
      .places()
      .map((path) => ({ key: `catalog#${path}`, id: basename(path), path, isShallow: true })),
  ];
}

function keyOf({ entry, id }: ScanResult): string {
  return `${entry.path}#${id}`;
}

function toEntry(selected: Selected): ListedEntry {
  const { path, config, source, runSettings } = selected;
  return { ...runSettings, path, config, source, selected };
}

function toHosted(member: Member): HostedExtension {
  const { id, entry, revision, sidecar } = member;
  const common = { id, folder: entry.path, isNamed: !entry.selected };
  const error = failureOf(member)?.toJSON();
  if (!error && revision && !isRunnable(revision.descriptor)) return { ...common, state: 'nothing-to-run' };
  if (!sidecar || sidecar.stopReason) return { ...common, state: 'stopped', error };
  const isUp = sidecar.role$.value === 'active' && (sidecar.isDormant || sidecar.peerFor(true) !== undefined);
  return { ...common, state: isUp ? 'running' : 'starting', pid: sidecar.instance?.peer.pid };
}

function noLongerEnabled(extension: string): PillionError {
  return new PillionError('CONSENT_REQUIRED', {
    extension,
    message: `The files of "${extension}" have changed, and the catalog no longer has this copy enabled.`,
    hint: 'Reload, to run what the catalog has now.',
  });
}
