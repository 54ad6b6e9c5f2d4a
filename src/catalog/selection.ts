import { mkdir } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import { keepLatest } from '../base/collections.js';
import { PillionError } from '../base/errors.js';
import { Semaphore } from '../base/semaphore.js';
import { isWithin, realPathOf } from '../storage/paths.js';
import { installedFolder } from './candidates.js';
import { closedHooksOf } from './code/consent.js';
import { consentRequired, permissionsOf } from './consent.js';
import { sourceOf } from './data/source.js';
import { LEDGER_FILE, type Ledger, type LedgerContent } from './ledger.js';
import type { ExtensionDescriptor } from '../ports/descriptor.js';
import type { CatalogLink, HostView, Selected } from '../ports/host-link.js';
import { catchUp } from './install/kept.js';
import { collect, HeldCopies } from './install/store.js';
import { compareCode, judge, recordPresumedCode, runPipeline, type Entry } from './pipeline.js';
import { isAgreed } from './sandbox.js';
import { sameId, type Settings } from './settings.js';
import { denial } from './validate.js';
import { wholeOf } from '../manifest/whole.js';

const READ_ATTEMPTS = 10;
const MOST_AWAITED = 256;

/** Tells one host what to run, and keeps the installed files that it uses from being collected. */
export class Selection implements CatalogLink {
  readonly ledger: CatalogLink['ledger'];
  readonly #held: HeldCopies;
  /** The copies of the last selection: a reload may be about to start them. */
  #selected: readonly string[] = [];
  /** The latest folders that were meant to run and are gone, or would run if they had a manifest. */
  readonly #awaited = new Set<string>();
  readonly #entries = new WeakMap<Selected, Entry>();
  readonly #queue = new Semaphore();
  #isClosed = false;

  constructor(
    private readonly settings: Settings,
    private readonly source: Ledger,
    private readonly host: HostView,
    private readonly onClose: () => void,
  ) {
    const folder = settings.home;
    const createFolder = () => mkdir(folder, { recursive: true, mode: 0o700 }).catch(() => {});
    this.ledger = { folder, file: LEDGER_FILE, createFolder };
    this.#held = new HeldCopies(settings.home);
  }

  places(): readonly string[] {
    const { roots, imports } = this.settings;
    return [...Object.values(roots).flat(), ...imports.map(({ path }) => path), ...this.#awaited];
  }

  async select(isDryRun: boolean, kept: readonly Selected[] = []): Promise<Selected[]> {
    const content = await (isDryRun ? this.source.read() : this.#queue.run(() => this.#readAndHold()));
    const held = this.#selected;
    if (!isDryRun) await this.#catchUp();
    const hosted = [...this.host.status().extensions.values()].filter(({ isNamed }) => !isNamed);
    const knownIds = new Map(hosted.map(({ folder, id }) => [folder, id]));
    const entries = await runPipeline(this.settings, content, knownIds);
    const blind = entries.find(({ hidesEnabled }) => hidesEnabled);
    if (blind?.error) throw blind.error;
    if (!isDryRun) await recordPresumedCode(entries, content, this.source);

    // A folder without a manifest is no extension, unless it is known to have been one.
    const isStray = ({ verdict, choice, folder }: Entry) =>
      verdict?.error?.code === 'MANIFEST_NOT_FOUND' && !choice?.grant && !knownIds.has(folder);
    const wanted = entries.filter((entry) => entry.isWanted && !isStray(entry));
    if (!isDryRun) {
      const installed = installedFolder(await realPathOf(this.settings.home));
      for (const folder of knownIds.keys()) if (!isWithin(folder, installed)) this.#awaited.add(folder);
      for (const entry of entries)
        this.#awaited[entry.isWanted && isStray(entry) ? 'add' : 'delete'](entry.folder);
      keepLatest(this.#awaited, MOST_AWAITED);
    }
    // A read that outlived its reload must not undo a later one's.
    if (this.#selected === held && !isDryRun) this.#selected = wanted.map(({ folder }) => folder);
    const hasVanished = ({ key, id, folder, install, imported, isOnByDefault }: Entry) =>
      !install &&
      !imported &&
      (content.choices[key]?.enabled ?? isOnByDefault) &&
      !entries.some((it) => it.folder === folder) &&
      !wanted.some((it) => sameId(it.id, id));
    const vanished = kept.flatMap((it) => this.#entries.get(it) ?? []).filter(hasVanished);
    return [...wanted, ...vanished.map((entry) => ({ ...entry, error: guardIsGone(entry) }))].map((entry) => {
      const selected = this.#toSelected(entry);
      this.#entries.set(selected, entry);
      return selected;
    });
  }

  async tidy(): Promise<void> {
    await this.#queue
      .run(async () => {
        const inUse = this.#isClosed ? [] : [...this.#selected, ...this.host.foldersInUse()];
        if (await this.#held.keepOnly(inUse)) await collect(this.settings.home, this.source);
      })
      .catch(() => {});
  }

  close(): Promise<void> {
    this.#isClosed = true;
    this.onClose();
    return this.tidy();
  }

  /**
   * A collector reads the leases after its change to the ledger, and this reads the ledger after taking its
   * leases. So either the collector sees the lease, or this sees the change.
   */
  async #readAndHold(): Promise<LedgerContent> {
    for (let attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
      const content = await this.source.read();
      this.#selected = content.installs.flatMap(({ copy }) => copy ?? []);
      if (this.#isClosed || !(await this.#held.add(this.#selected))) return content;
    }
    throw new PillionError('STATE_UNAVAILABLE', {
      message: `The extensions in ${this.settings.home} changed ${READ_ATTEMPTS} times while they were being read.`,
      hint: 'Reload when the installs have ended.',
    });
  }

  /** What cannot be handed on now stays in the old copy, and is tried again before that is deleted. */
  #catchUp(): Promise<void> {
    return catchUp(this.settings.home, this.source).catch(() => {});
  }

  #toSelected(entry: Entry): Selected {
    const { id, folder, config, choice, agreedCode, descriptor: judged } = entry;
    const isOpen = (name: string) =>
      judged?.subscriptions.some((it) => it.name === name && it.required === false);
    // Each unit is judged by itself, so that one which asks for more does not stop its siblings.
    const asJudged = (unit: ExtensionDescriptor) => (judged?.units ? wholeOf(judged, [unit]) : unit);
    const changesOf = (unit: ExtensionDescriptor) => compareCode(entry, asJudged(unit), this.settings);
    return {
      id,
      path: folder,
      hasUnits: judged?.units !== undefined,
      source: sourceOf({ ...entry, origin: entry.install?.origin ?? entry.imported?.origin }),
      config,
      runSettings: entry.runSettings,
      isAgreed: isAgreed(entry),
      isGuard: choice?.grant?.required ?? agreedCode?.required ?? (judged && permissionsOf(judged).required),
      hooks:
        agreedCode?.hooks ??
        choice?.grant?.hooks.filter((name) => !isOpen(name)) ??
        (judged ? closedHooksOf(judged) : []),
      refusal: entry.error,
      hasAgreedCode: async (descriptor) => (await changesOf(descriptor)).length === 0,
      beforeStart: async (descriptor) => {
        if (entry.install?.copy) await this.#catchUp();
        const changes = await changesOf(descriptor);
        if (changes.length > 0) throw consentRequired(id, changes);
      },
      admit: async (descriptor) => {
        // The host reads the manifest for itself, and it may have changed since it was judged.
        const isJudged = isDeepStrictEqual(descriptor, judged);
        const verdict = isJudged ? entry.verdict : await judge(entry, asJudged(descriptor), this.settings);
        const error =
          verdict?.error ?? denial(descriptor.id, { policy: { deny: this.settings.policy.deny } });
        if (error) throw error;
      },
    };
  }
}

function guardIsGone({ id, folder }: Entry): PillionError {
  return new PillionError('MANIFEST_NOT_FOUND', {
    extension: id,
    message: `${folder} is gone, and calls may not go without "${id}".`,
    hint: 'Put it back. To go on without it, call reload() or start the host again.',
  });
}
