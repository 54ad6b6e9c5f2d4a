import type { JournalData, Mark } from './format.js';

export interface Retention {
  /** For each scope. */
  readonly keep: number;
  /** Of replaced content, for all scopes together. */
  readonly maxBytes: number;
}

export const journalLimits = { marks: 2_000, changes: 10_000 } as const;

/** By digest, the size of each content that a rewind may need. */
export const contentsOf = ({ changes }: Pick<JournalData, 'changes'>) =>
  new Map(changes.flatMap(({ before }) => (before ? [[before.digest, before.size] as const] : [])));

/** Drops the oldest marks until the journal is within its bounds. Returns those that were the last of their scope. */
export function prune(journal: JournalData, { keep, maxBytes }: Retention): Mark[] {
  const later = new Map<string | undefined, number>();
  const isKept = ({ scope }: Mark) => {
    later.set(scope, (later.get(scope) ?? 0) + 1);
    return (later.get(scope) ?? 0) <= keep;
  };
  journal.marks = journal.marks.toReversed().filter(isKept).toReversed();

  const dropped: Mark[] = [];
  for (;;) {
    dropUncoveredChanges(journal);
    const bytes = [...contentsOf(journal).values()].reduce((sum, size) => sum + size, 0);
    const isTooLarge = bytes > maxBytes || journal.changes.length > journalLimits.changes;
    if (!isTooLarge && journal.marks.length <= journalLimits.marks) break;
    // Dropping a mark that no change follows would free nothing.
    const scopes = new Map(journal.changes.map(({ scope, since }) => [scope, since]));
    const isCostly = ({ scope, number }: Mark) => scope === undefined || (scopes.get(scope) ?? -1) >= number;
    dropped.push(...journal.marks.splice(isTooLarge ? journal.marks.findIndex(isCostly) : 0, 1));
  }
  const left = new Set(journal.marks.map(({ scope }) => scope));
  return [...new Map(dropped.filter(({ scope }) => !left.has(scope)).map((it) => [it.scope, it])).values()];
}

function dropUncoveredChanges(journal: JournalData): void {
  const oldest = new Map(journal.marks.toReversed().map(({ scope, number }) => [scope, number]));
  const covers = (scope: string | undefined, since: number) => since >= (oldest.get(scope) ?? Infinity);
  journal.changes = journal.changes.filter(
    ({ scope, since }) => covers(scope, since) || covers(undefined, since),
  );
}
