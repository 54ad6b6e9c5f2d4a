import { readdir, rmdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { removeTree } from '../../../storage/paths.js';
import type { Change, Mark } from './format.js';
import { isAmong } from './hosts.js';
import { JournalFile } from './journal-file.js';
import type { JournalIndex } from './journal-index.js';

export interface Retention {
  /** For each scope. */
  readonly keep: number;
  /** Of replaced content, for all scopes of one host together. */
  readonly maxBytes: number;
}

const journalLimits = { marks: 2_000, changes: 10_000, idleDays: 30 } as const;
export const DAY_MS = 86_400_000;

/**
 * Drops the oldest marks until the journal is within its bounds. Returns those that were the last of their scope.
 *
 * @param others The other open hosts. Each has a retention of its own, so only the journal's limits take their marks.
 */
export function prune(index: JournalIndex, { keep, maxBytes }: Retention, others: readonly string[]): Mark[] {
  const own = <T extends Mark | Change>(all: readonly T[]) => all.filter((it) => !isAmong(it, others));
  const later = new Map<string | undefined, number>();
  const isSurplus = ({ scope }: Mark) => {
    later.set(scope, (later.get(scope) ?? 0) + 1);
    return (later.get(scope) ?? 0) > keep;
  };
  index.drop(own(index.marks).toReversed().filter(isSurplus));

  const nextToGo = () => {
    const { marks, changes, bytes } = index.size;
    if (changes > journalLimits.changes) return oldestCostly(index.marks, index.changes);
    const isTooLarge = bytes > maxBytes && index.bytesOf(own(index.changes)) > maxBytes;
    const costly = isTooLarge ? oldestCostly(own(index.marks), own(index.changes)) : undefined;
    return costly ?? (marks > journalLimits.marks ? index.marks[0] : undefined);
  };
  const dropped: Mark[] = [];
  for (let oldest; (oldest = nextToGo());) {
    index.drop([oldest]);
    dropped.push(oldest);
  }
  const left = new Set(own(index.marks).map(({ scope }) => scope));
  return [...new Map(dropped.filter(({ scope }) => !left.has(scope)).map((it) => [it.scope, it])).values()];
}

/** Dropping a mark that no change follows would free nothing. */
function oldestCostly(marks: readonly Mark[], changes: readonly Change[]): Mark | undefined {
  const latest = new Map(changes.map(({ scope, since }) => [scope, since]));
  return marks.find(({ scope, number }) => scope === undefined || (latest.get(scope) ?? -1) >= number);
}

/**
 * Forgets the checkpoints of each workspace in `all` that has long been idle. It never rejects: a journal that is in
 * use, corrupt or of a later format stays as it is.
 */
export async function forgetIdleWorkspaces(all: string): Promise<void> {
  for (const name of await readdir(all).catch(() => [])) await forgetIfIdle(join(all, name)).catch(() => {});
}

async function forgetIfIdle(folder: string): Promise<void> {
  const file = new JournalFile(folder);
  const isIdle = async () => {
    const { mtimeMs } = await stat(file.path).catch(() => stat(folder));
    return Date.now() - mtimeMs > journalLimits.idleDays * DAY_MS;
  };
  if (!(await isIdle())) return;
  const lock = `${file.path}.lock`;
  await file.update(
    async (index) => {
      if (index.size.marks > 0 && !(await isIdle())) return;
      index.drop(index.marks);
      // Journals that were set aside go too, with their contents.
      for (const path of (await readdir(folder)).map((name) => join(folder, name)))
        if (path !== file.path && path !== lock) await removeTree(path);
    },
    { waitMs: 0 },
  );
  // Both stay if a host has come meanwhile.
  await rmdir(lock);
  await rmdir(folder);
}
