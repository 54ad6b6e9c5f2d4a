import type { RequestOptions, Sidecar } from '../actors/sidecar/sidecar.js';
import type { InvokeRequest } from '../ports/peer.js';
import type { Call } from '../ports/work.js';
import type { Contribution, Kind } from '../contract/kind.js';
import { PillionError, toPillionError } from '../base/errors.js';
import { plainText } from '../base/plain-text.js';
import { shorten } from '../base/shorten.js';
import { suggest } from '../base/suggest.js';
import { Diagnostics } from '../actors/sidecar/diagnostics.js';
import type { Accepted } from '../actors/sidecar/offer.js';

/** A kind as one host has it. */
export interface HostedKind {
  readonly name: string;
  readonly noun: string;
  readonly kind: Kind;
  /** The host's options for it, checked. */
  readonly options: unknown;
}

/** The `extension` of the host's own contributions. No extension can have it as its id. */
export const HOST = '(host)';

/** A contribution that runs in the host's own process. */
export interface OwnContribution extends Accepted {
  readonly sidecar?: undefined;
  run(
    request: InvokeRequest,
    options: RequestOptions & { readonly isResultGuarded: boolean },
    call: Call,
  ): Promise<unknown>;
}

/** A contribution that is in force. */
export type TableEntry = (OwnContribution | (Accepted & { readonly sidecar: Sidecar })) & {
  /** The owner of its slot, if that is another. */
  readonly owner?: Sidecar;
  /** That slot, as its owner spells it. */
  readonly slot?: string;
};

/** Whose it is, as a message says it. */
export function nameOf({ sidecar }: TableEntry): string {
  return sidecar ? `"${sidecar.id}"` : 'the host';
}

/** One kind's contributions in one generation, after its conflict rule. It never changes. */
export class ContributionTable {
  /** The host's own, then in the host's order of extensions, and each extension's own. */
  readonly entries: readonly TableEntry[];
  readonly #diagnostics = new Diagnostics();
  /** Why a contribution, or an alias, was left out. */
  readonly diagnostics: readonly PillionError[] = this.#diagnostics.list;
  readonly #byName = new Map<string, TableEntry>();
  readonly #normalize: (name: string) => string;
  readonly #claims = new Map<string | false, { owner: Sidecar; slot: string }>();

  constructor(
    readonly hosted: HostedKind,
    sidecars: readonly Sidecar[],
    own: readonly OwnContribution[],
  ) {
    const { name, kind, options } = hosted;
    const { normalize = (it: string) => it, slot, aliases, reserved } = kind.conflicts ?? {};
    this.#normalize = normalize;
    const claims = this.#claims;
    for (const owner of slot === undefined ? [] : sidecars)
      for (const { name: claimed } of owner.spec.extension.slots)
        if (claimed.startsWith(`${slot}:`))
          claims.set(this.#keyOf(claimed.slice(`${slot}:`.length)), { owner, slot: claimed });
    const claimOn = ({ listed }: Accepted) =>
      claims.size > 0 ? claims.get(this.#keyOf(listed.id)) : undefined;
    const ownerOf = (entry: Accepted) => claimOn(entry)?.owner;
    const announced = sidecars.flatMap((sidecar) =>
      (sidecar.offer?.contributions ?? []).map((accepted): TableEntry => ({ ...accepted, sidecar })),
    );
    const offered = [...own, ...announced]
      .filter((entry) => entry.kind === name)
      .map((entry): TableEntry =>
        ownerOf(entry) === entry.sidecar ? entry : { ...entry, ...claimOn(entry) },
      )
      .filter((entry) => this.#guarded(entry, () => kind.offers?.(entry.listed, options) ?? true));

    const hostsOwn = new Set(this.#guarded(undefined, () => reserved?.(options)?.map(normalize)) || []);
    const isOwner = (entry: TableEntry) => !!entry.sidecar && ownerOf(entry) === entry.sidecar;
    const placed = new Set<TableEntry>();
    // One that joined late takes nothing from those that were serving.
    const ranked = offered.toSorted(
      (a, b) => (a.sidecar?.joinedLateIn ?? 0) - (b.sidecar?.joinedLateIn ?? 0),
    );
    for (const entry of this.#chosen(ranked).toSorted((a, b) => Number(isOwner(b)) - Number(isOwner(a)))) {
      const place = () =>
        !this.#isOutdone(entry, placed) &&
        this.#takeId(entry, isOwner(entry) || !entry.sidecar ? undefined : hostsOwn);
      if (this.#guarded(entry, place)) placed.add(entry);
    }
    this.entries = offered.filter((entry) => placed.has(entry));
    for (const entry of aliases ? placed : [])
      this.#guarded(entry, () =>
        aliases?.(entry.listed)?.forEach((alias) => this.#take(alias, entry, hostsOwn)),
      );
  }

  /** Those of an extension that has stopped for good are left out. */
  list(): Contribution[] {
    return this.entries.filter(({ sidecar }) => !sidecar?.stopReason).map(({ listed }) => listed);
  }

  get(asked: string): TableEntry | undefined {
    if (typeof asked !== 'string') return undefined;
    for (const candidate of this.hosted.kind.lookup?.(asked) ?? [asked]) {
      const entry = this.#byName.get(this.#normalize(candidate));
      if (entry) return entry;
    }
    return undefined;
  }

  /** Throws `UNKNOWN_CONTRIBUTION`. */
  find(asked: string): TableEntry {
    const entry = this.get(asked);
    if (entry) return entry;
    const { name, noun } = this.hosted;
    const ids = this.entries.map(({ listed }) => listed.id);
    throw new PillionError('UNKNOWN_CONTRIBUTION', {
      message: plainText(`There is no ${noun} "${shorten(asked, 200)}". ${suggest(asked, ids)}`),
      hint: `list('${name}') has those on offer. If one is missing there, see snapshot(), and the host's contributions.${name} option.`,
    });
  }

  /** The entry for a contribution that comes with its call. It stands as the host's own do: only a slot's owner outdoes it. */
  entryFor(own: OwnContribution): TableEntry {
    const claim = this.#claims.get(this.#keyOf(own.listed.id));
    const listed = this.get(own.listed.id);
    return claim && listed?.sidecar === claim.owner ? listed : { ...own, ...claim };
  }

  #keyOf(name: string): string | false {
    return this.#guarded(undefined, () => this.#normalize(name));
  }

  /** The host's choice comes first, and so outdoes the others. */
  #chosen(offered: readonly TableEntry[]): readonly TableEntry[] {
    const { name, noun, kind, options } = this.hosted;
    const choice = kind.conflicts?.exclusive ? kind.conflicts.choice?.(options) : undefined;
    if (choice === undefined) return offered;
    if (choice === false) return [];
    const byId = offered.filter(({ listed }) => this.#normalize(listed.id) === this.#normalize(choice));
    const chosen = byId.length > 0 ? byId : offered.filter(({ sidecar }) => sidecar?.id === choice);
    if (chosen.length > 0) return [...new Set([...chosen, ...offered])];
    const ids = offered.map(({ listed }) => listed.id);
    this.#diagnostics.add(
      undefined,
      () =>
        new PillionError('UNKNOWN_CONTRIBUTION', {
          message: `The host has chosen the ${noun} "${choice}", which no extension contributes. ${suggest(choice, ids)}`,
          hint: `No other takes its place. Run that extension, or correct the host's contributions.${name} option.`,
        }),
    );
    return [];
  }

  #isOutdone(entry: TableEntry, placed: ReadonlySet<TableEntry>): boolean {
    const { exclusive, overlap } = this.hosted.kind.conflicts ?? {};
    if (!exclusive && !overlap) return false;
    for (const rival of placed) {
      const why = exclusive ? 'only one can be in force' : overlap?.(entry.listed, rival.listed);
      if (why === undefined) continue;
      this.#conflict(entry, entry.listed.id, rival, why);
      return true;
    }
    return false;
  }

  #takeId(entry: TableEntry, hostsOwn: ReadonlySet<string> | undefined): boolean {
    const { id, extension } = entry.listed;
    if (!this.hosted.kind.conflicts?.shared) return this.#take(id, entry, hostsOwn);
    const isAvailable = this.#byName.has(this.#normalize(id)) || this.#take(id, entry, hostsOwn);
    return isAvailable && this.#take(`${extension}/${id}`, entry, hostsOwn);
  }

  #take(name: string, entry: TableEntry, hostsOwn: ReadonlySet<string> | undefined): boolean {
    const key = this.#normalize(name);
    const rival = this.#byName.get(key);
    if (rival === entry) return true;
    if (rival || hostsOwn?.has(key)) {
      this.#conflict(entry, name, rival, rival ? 'the name is taken' : 'the name is reserved');
      return false;
    }
    this.#byName.set(key, entry);
    return true;
  }

  #conflict(entry: TableEntry, name: string, rival: TableEntry | undefined, why: string): void {
    const { listed, sidecar } = entry;
    const { name: kind, noun } = this.hosted;
    const { conflicts } = this.hosted.kind;
    const loser = `${name === listed.id ? 'The' : `The alias "${name}" of the`} ${noun} "${listed.id}" of ${nameOf(entry)}`;
    const winner = rival ? `the ${noun} "${rival.listed.id}" of ${nameOf(rival)}` : 'the host';
    this.#diagnostics.add(
      sidecar?.id,
      () =>
        new PillionError('CONTRIBUTION_CONFLICT', {
          extension: sidecar?.id,
          message: plainText(`${loser} is left out in favour of ${winner}: ${why}.`),
          hint: conflicts?.exclusive
            ? `Run only one of them${conflicts.choice ? `, or choose with the host's contributions.${kind} option` : ''}.`
            : rival?.sidecar && sidecar
              ? "Change one of them. The extension that comes first in the host's list wins, unless it started too late."
              : 'Give it another name.',
          details: {
            kind,
            id: listed.id,
            claimants: [...(rival ? [rival.listed.extension] : []), listed.extension],
          },
        }),
    );
  }

  /** A kind's functions run in the middle of a cutover, which nothing may break off. */
  #guarded<T>(entry: TableEntry | undefined, rule: () => T): T | false {
    try {
      return rule();
    } catch (thrown) {
      const { name, noun } = this.hosted;
      this.#diagnostics.add(entry?.sidecar?.id, () =>
        toPillionError(thrown, 'INVALID_OPTIONS', {
          extension: entry?.sidecar?.id,
          doing: `A rule of the kind "${name}" threw${entry ? ` on the ${noun} "${entry.listed.id}"` : ''}`,
          hint: "The fault is in the kind's definition.",
        }),
      );
      return false;
    }
  }
}
