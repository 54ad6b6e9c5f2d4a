import { isFor, type Change, type JournalEntry, type Mark, type Target } from './format.js';
import { wasMadeBeside } from './hosts.js';
import { nameOf } from './versions.js';

/** What a journal's entries add up to. Adding a change costs the same however many there are. */
export class JournalIndex {
  /** Both by id, oldest first. */
  readonly #marks = new Map<string, Mark>();
  readonly #changes = new Map<string, Change>();
  readonly #latest = new Map<string, Change>();
  /** By digest, how many changes need each content. */
  readonly #uses = new Map<string, number>();
  /** The ids of the changes that are counted there. */
  readonly #counted = new Set<string>();
  readonly #unsaved: JournalEntry[] = [];
  #bytes = 0;
  #lastNumber = 0;

  constructor(readonly store: string) {}

  get marks(): Mark[] {
    return [...this.#marks.values()];
  }

  get changes(): Change[] {
    return [...this.#changes.values()];
  }

  /** `bytes` are those of the contents that a rewind may need. */
  get size() {
    return { marks: this.#marks.size, changes: this.#changes.size, bytes: this.#bytes };
  }

  /** A mark made now has to have a higher number. */
  get lastNumber(): number {
    return this.#lastNumber;
  }

  covers(scope: string | undefined): boolean {
    return this.marks.some((mark) => isFor(mark, scope));
  }

  needs(digest: string): boolean {
    return this.#uses.has(digest);
  }

  /** A change that only other hosts' marks cover is there to be reported, and needs no content. */
  mayBeUndone(change: Change): boolean {
    const { beside, since, scope } = change;
    return (
      !beside ||
      this.marks.some((mark) => since >= mark.number && isFor(mark, scope) && !wasMadeBeside(change, mark))
    );
  }

  /** The size of the contents that these changes need. */
  bytesOf(changes: readonly Change[]): number {
    const needed = changes.flatMap(({ id, before }) => (before && this.#counted.has(id) ? [before] : []));
    const sizes = new Map(needed.map(({ digest, size }) => [digest, size]));
    return [...sizes.values()].reduce((sum, size) => sum + size, 0);
  }

  latestOf(target: Target): Change | undefined {
    return this.#latest.get(nameOf(target));
  }

  changesSince(mark: Mark): Change[] {
    return this.changes.filter(({ since, scope }) => since >= mark.number && isFor(mark, scope));
  }

  /** Takes in entries that are on disk already. */
  replay(entries: readonly JournalEntry[]): void {
    for (const entry of entries) this.#apply(entry);
    if (entries.some(({ type }) => type === 'drop')) this.#forgetUncovered();
  }

  add(...entries: JournalEntry[]): void {
    this.replay(entries);
    this.#unsaved.push(...entries);
  }

  drop(marks: readonly Mark[]): void {
    this.add(...marks.map(({ id }) => ({ type: 'drop', id }) as const));
  }

  /** What was added since the last call. */
  takeUnsaved(): JournalEntry[] {
    return this.#unsaved.splice(0);
  }

  /** The fewest entries that add up to the same. */
  compacted(): JournalEntry[] {
    return [
      ...this.marks.map((mark) => ({ type: 'mark', mark }) as const),
      ...this.changes.map((change) => ({ type: 'change', change }) as const),
    ];
  }

  #apply(entry: JournalEntry): void {
    if (entry.type === 'drop') this.#marks.delete(entry.id);
    else if (entry.type === 'mark') {
      this.#marks.set(entry.mark.id, entry.mark);
      this.#lastNumber = Math.max(this.#lastNumber, entry.mark.number);
    } else {
      const { change } = entry;
      const replaced = this.#changes.get(change.id);
      if (replaced) this.#count(replaced, -1);
      if (this.mayBeUndone(change)) this.#count(change, 1);
      this.#changes.set(change.id, change);
      this.#latest.set(nameOf(change.target), change);
      this.#lastNumber = Math.max(this.#lastNumber, change.since);
    }
  }

  #forgetUncovered(): void {
    const oldest = new Map(this.marks.toReversed().map(({ scope, number }) => [scope, number]));
    const covers = (scope: string | undefined, since: number) => since >= (oldest.get(scope) ?? Infinity);
    for (const change of this.#changes.values()) {
      if (covers(change.scope, change.since) || covers(undefined, change.since)) {
        if (this.#counted.has(change.id) && !this.mayBeUndone(change)) this.#count(change, -1);
        continue;
      }
      this.#changes.delete(change.id);
      this.#count(change, -1);
      if (this.latestOf(change.target) === change) this.#latest.delete(nameOf(change.target));
    }
  }

  #count({ id, before }: Change, by: 1 | -1): void {
    if (!before || (by === -1 && !this.#counted.delete(id))) return;
    if (by === 1) this.#counted.add(id);
    const had = this.#uses.get(before.digest) ?? 0;
    if (had + by === 0) this.#uses.delete(before.digest);
    else this.#uses.set(before.digest, had + by);
    if (had === 0 || had + by === 0) this.#bytes += by * before.size;
  }
}
