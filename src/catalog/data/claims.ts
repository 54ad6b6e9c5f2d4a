import { hash } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import type { PillionError } from '../../base/errors.js';
import { hasCode } from '../../storage/storage-error.js';
import type { DataKey } from '../../storage/stored-name.js';
import type { ExtensionDescriptor } from '../../ports/descriptor.js';
import { defaultHome } from '../../base/home.js';
import { Ledger } from '../ledger.js';
import { findApplication, type Application } from './application.js';
import { claimantOf, findOwner, ownersIn, updated, type Claimant } from './match.js';
import { isStored, ownersFile, pathsOf, unavailable, type Owner, type Owners } from './owners-file.js';
import { APPLICATION, sourcesIn } from './source.js';
import {
  AS_FOUND,
  copyStored,
  couldHaveWritten,
  existedAt,
  firstRecord,
  isInDoubt,
  notHandedOver,
} from './unowned.js';
import { lazy } from '../../base/transient.js';

interface Planned {
  readonly extension: ExtensionDescriptor;
  /** Absent for the application's own. */
  readonly source?: string | undefined;
}

interface Decision {
  readonly key: DataKey;
  /** Absent when the file says all this already. */
  readonly next?: Owners;
  /** To be made before `next` is written. */
  readonly copy?: readonly [from: DataKey, to: DataKey];
  /** What it does not get, though it may have written it. */
  readonly withheld?: DataKey;
}

/** Gives each extension of one host the state and data that belong to its source and its application. */
export class DataClaims {
  readonly #keys = new WeakMap<Planned, DataKey>();
  /** By id. */
  readonly #listed = new Map<string, DataKey>();
  readonly #cwd = process.cwd();
  readonly #isDefaultHome: boolean;
  readonly #application = lazy(() => findApplication(this.#cwd));

  constructor(
    private readonly home: string,
    private readonly hasName: boolean,
    private readonly report: (error: PillionError) => void,
  ) {
    this.#isDefaultHome = home === defaultHome();
  }

  /** The same at each restart. */
  async keyOf(planned: Planned): Promise<DataKey> {
    const { extension, source = APPLICATION } = planned;
    const key =
      this.#keys.get(planned) ??
      (await this.#claim(extension, source).catch((thrown: unknown) => {
        throw unavailable(extension.id, thrown);
      }));
    this.#keys.set(planned, key);
    if (source === APPLICATION) this.#listed.set(extension.id, key);
    return key;
  }

  /** Makes the folder. A host may run from a home that it can only read, so failing at that is only a warning. */
  async dataDirOf(planned: Planned): Promise<string | undefined> {
    const { id, dialect, partOf } = planned.extension;
    const owner = partOf
      ? { source: planned.source, extension: { ...planned.extension, id: partOf } }
      : planned;
    const { data } = pathsOf(this.home, await this.keyOf(owner), dialect);
    try {
      await mkdir(data, { recursive: true, mode: 0o700 });
      return data;
    } catch (thrown) {
      this.report(unavailable(id, thrown, `"${id}" runs without a data folder`));
      return undefined;
    }
  }

  /** Whether it is this application's, or nobody's yet. */
  async isOwn({ extension, tag }: DataKey): Promise<boolean> {
    if (!this.#isDefaultHome) return true;
    const owner = (await ownersFile(this.home, extension).read())?.owners.find((it) => it.tag === tag);
    if (!owner) return true;
    for await (const some of ownersIn(await this.#unnamed(), [owner])) if (some.length > 0) return true;
    return false;
  }

  /** This application, if it shares its home with others. */
  async #unnamed(): Promise<Application | undefined> {
    return this.#isDefaultHome && !this.hasName ? this.#application() : undefined;
  }

  async #claim({ id, folder }: ExtensionDescriptor, source: string): Promise<DataKey> {
    const application = await this.#unnamed();
    const claimant = await claimantOf(source, { runsFrom: folder, home: this.home, application });
    const file = ownersFile(this.home, id);
    const known = await file.read().catch((thrown: unknown) => {
      if (!hasCode(thrown, 'ENOTDIR', 'EACCES') || isStored(this.home, { extension: id })) throw thrown;
      return undefined;
    });
    let decision = await this.#decide(id, known, claimant);
    if (!decision.next) return decision.key;
    try {
      await file.update(async (latest) => {
        decision = await this.#decide(id, latest, claimant);
        if (decision.copy) await copyStored(this.home, ...decision.copy);
        // This one write is the claim. Before it, nothing that was stored has changed.
        return decision.next;
      });
    } catch (thrown) {
      const isReadOnly = hasCode(thrown, 'EACCES', 'EPERM', 'EROFS', 'ENOENT', 'ENOTDIR');
      const isFull = hasCode(thrown, 'ENOSPC', 'EDQUOT');
      // The next host comes to the same decision, unless that rests on a copy.
      if (decision.copy ? !isReadOnly || decision.key.tag !== undefined : !isReadOnly && !isFull)
        throw thrown;
    }
    const { key, withheld } = decision;
    if (withheld && isStored(this.home, withheld)) this.report(notHandedOver(this.home, withheld, key));
    return key;
  }

  async #decide(extension: string, known: Owners | undefined, claimant: Claimant): Promise<Decision> {
    const ledger = () => new Ledger(this.home).read();
    const record = known ?? (await firstRecord(this.home, extension, ledger));
    const { owners, found } = record;
    const saving = (owner: Owner, others: readonly Owner[]): Decision => ({
      key: { extension, tag: owner.tag },
      next: { ...record, owners: [...others, { ...updated(owner, claimant), changedAt: Date.now() }] },
    });

    const owner = await findOwner(owners, claimant, this.#listed.get(extension));
    if (owner) {
      const others = owners.filter((other) => other !== owner);
      const isCurrent = JSON.stringify(updated(owner, claimant)) === JSON.stringify(owner);
      return isCurrent ? { key: { extension, tag: owner.tag } } : saving(owner, others);
    }

    const isHeir = found && couldHaveWritten(found, claimant, sourcesIn(await ledger(), extension));
    const isUnclaimed = owners.every(({ tag }) => tag !== undefined);
    const isFirst = isUnclaimed && (!found || isHeir);
    const tag = isFirst ? undefined : newTag(owners, claimant);
    const decision = saving({ tag, source: claimant.source, folders: [], changedAt: 0 }, owners);
    const asFound = { extension, tag: AS_FOUND };
    if (!isHeir)
      return found && isInDoubt(found)
        ? { ...decision, withheld: isUnclaimed ? { extension } : asFound }
        : decision;

    if (!isFirst)
      return (await existedAt(found.at, claimant))
        ? { ...decision, copy: [asFound, decision.key] }
        : { ...decision, withheld: asFound };
    const mayHaveOthers = this.#isDefaultHome || found.sources.some((it) => it !== claimant.source);
    return mayHaveOthers ? { ...decision, copy: [decision.key, asFound] } : decision;
  }
}

/** Not random, so that a claim which was cut short leaves no copy that the next does not replace. */
function newTag(owners: readonly Owner[], { source, folder, application }: Claimant): string {
  for (let attempt = 0; ; attempt++) {
    const parts = [source, folder?.path, application?.folder, application?.name, attempt];
    const tag = hash('sha256', JSON.stringify(parts)).slice(0, 12);
    if (owners.every((owner) => owner.tag !== tag)) return tag;
  }
}
