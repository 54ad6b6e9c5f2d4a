import type { PillionError } from '../../../base/errors.js';
import { randomHex } from '../../../storage/owner.js';
import { CorruptFileError, hasCode, isNewerFormat } from '../../../storage/storage-error.js';
import type { Checkpoint } from '../../../contract/workspace.js';
import type { Contents } from './contents.js';
import { evicted, setAside, torn, unavailable, unknownCheckpoint } from './errors.js';
import { findJournalFolder, noteRoot } from './folder.js';
import type { Change, Mark, Target } from './format.js';
import { isAmong, OpenHosts } from './hosts.js';
import { JournalFile, type Keep, type UpdateOptions } from './journal-file.js';
import type { JournalIndex } from './journal-index.js';
import { DAY_MS, forgetIdleWorkspaces, prune, type Retention } from './retention.js';
import { historiesOf, identityOf, versionOf, type History, type Snapshot } from './versions.js';
import { definedFields } from '../../../base/collections.js';
import { lazy } from '../../../base/transient.js';

export type { Retention };

/** A change that is about to be made. */
export interface PendingChange {
  readonly target: Target;
  readonly scope?: string | undefined;
  readonly before: Snapshot | null;
  readonly after: Snapshot | null;
}

/** What there is to undo since one checkpoint. */
export interface UndoLog {
  readonly mark: Mark;
  readonly histories: readonly History[];
  readonly contents: Contents;
}

/** The marks of one workspace, and what was changed since. Hosts that share the home share it, each with its own marks. */
export class Journal {
  /** While a rewind of this host runs, what it records must not push its checkpoint out. */
  #rewinds = 0;
  #hasWarned = false;
  #isClosed = false;
  #file: JournalFile | undefined;
  readonly #folder = lazy(async () => findJournalFolder(this.all, await this.realRoot()));
  #tidiedAt = 0;
  readonly #hosts = new OpenHosts(() => this.#folder());

  constructor(
    private readonly all: string,
    private readonly realRoot: () => Promise<string>,
    private readonly retention: Retention,
    private readonly warn: (error: PillionError) => void,
  ) {}

  async mark(scope: string | undefined, label: string | undefined): Promise<Checkpoint> {
    const mark = { id: randomHex(), number: 0, createdAt: Date.now(), scope, label, host: this.#hosts.own };
    await this.#update(
      (index) => index.add({ type: 'mark', mark: { ...mark, number: index.lastNumber + 1 } }),
      { onCorrupt: (facts) => this.warn(setAside(facts)) },
    );
    // Without the note, the checkpoint still serves for as long as the workspace stays.
    await noteRoot(await this.#folder(), await this.realRoot()).catch(() => {});
    if (mark.createdAt - this.#tidiedAt > DAY_MS) {
      this.#tidiedAt = mark.createdAt;
      await forgetIdleWorkspaces(this.all);
    }
    return describe(mark);
  }

  list(scope: string | undefined): Promise<Checkpoint[]> {
    return this.#read((index, others) => marksOf(index, scope, others).map(describe));
  }

  async drop(scope: string | undefined): Promise<void> {
    if ((await this.list(scope)).length === 0) return;
    let spare: (() => Promise<void>)[] | undefined;
    for (;;) {
      try {
        return await this.#update((index, others) => index.drop(marksOf(index, scope, others)));
      } catch (thrown) {
        if (!hasCode((thrown as Error).cause, 'ENOSPC', 'EDQUOT')) throw thrown;
        // The lock and the entry need room too. It is made from what was about to go, and no more than it takes.
        const remove = (spare ??= await this.#removalsAfterDrop(scope).catch(() => [])).pop();
        if (!remove) throw thrown;
        await remove();
      }
    }
  }

  /** One for each content that only these marks need, the largest last. */
  async #removalsAfterDrop(scope: string | undefined): Promise<(() => Promise<void>)[]> {
    const others = await this.#hosts.others();
    // A reading of its own, since the drop is only tried out.
    const file = new JournalFile(await this.#folder());
    return file.read((index) => {
      const sizes = new Map(
        index.changes.flatMap(({ before }) => (before ? [[before.digest, before.size]] : [])),
      );
      const needed = [...sizes].filter(([digest]) => index.needs(digest));
      index.drop(marksOf(index, scope, others));
      return needed
        .filter(([digest]) => !index.needs(digest))
        .sort(([, one], [, other]) => one - other)
        .map(
          ([digest]) =>
            () =>
              file.contentsOf(index).remove(digest),
        );
    });
  }

  /** Given a scope, only among its own. */
  async find(id: string, scope: string | undefined): Promise<Checkpoint> {
    const found = await this.#read((index) => marksOf(index, scope, []).find((mark) => mark.id === id));
    if (!found) throw unknownCheckpoint(id);
    return describe(found);
  }

  undoLogOf(id: string): Promise<UndoLog> {
    return this.#read((index, others, file) => {
      const mark = index.marks.find((it) => it.id === id);
      if (!mark) throw unknownCheckpoint(id);
      const histories = historiesOf(index.changesSince(mark), (it) => this.#hosts.mayUndo(it, mark, others));
      return { mark, histories, contents: file.contentsOf(index) };
    });
  }

  /** Whether any of these scopes has a checkpoint to go back to. A journal that is past reading has none. */
  async covers(...scopes: (string | undefined)[]): Promise<boolean> {
    try {
      return await (await this.#open()).read((index) => scopes.some((scope) => index.covers(scope)));
    } catch (thrown) {
      if (!(thrown instanceof CorruptFileError || isNewerFormat(thrown))) throw unavailable(thrown);
      if (!this.#hasWarned) this.warn(unavailable(thrown));
      this.#hasWarned = true;
      return false;
    }
  }

  /** Resolves when the changes, and what they replace, are on disk. Only then may they be made. */
  async record(changes: readonly PendingChange[] | AsyncIterable<PendingChange>): Promise<void> {
    if (Array.isArray(changes) && changes.length === 0) return;
    await this.#update(async (index, others, keep) => {
      const origin = {
        host: this.#hosts.own,
        at: Date.now(),
        beside: others.length > 0 ? others : undefined,
      };
      for await (const { target, scope, ...snapshots } of changes) {
        if (!index.covers(scope)) continue;
        const [before, after] = [versionOf(snapshots.before), versionOf(snapshots.after)];
        let change: Change = {
          id: randomHex(),
          target,
          scope,
          since: index.lastNumber,
          before,
          after,
          ...origin,
        };
        const last = index.latestOf(target);
        if (last && continues(last, change)) change = { ...last, ...origin, previous: before, after };
        else if (before && snapshots.before && index.mayBeUndone(change))
          await keep(before.digest, snapshots.before.bytes);
        index.add({ type: 'change', change });
      }
    });
  }

  /** Notes on the mark that `work` is under way. If it throws, or the host dies, the note stays. */
  async whileRewinding<T>(id: string, work: () => Promise<T>): Promise<T> {
    const note = (rewinding: true | undefined) =>
      this.#update((index, others) => {
        const own = index.marks.find((mark) => mark.id === id);
        if (!own) return;
        const isSuperseded = (it: Mark) =>
          it.rewinding && it.scope === own.scope && (it === own || !isAmong(it, others));
        for (const mark of index.marks.filter(isSuperseded))
          index.add({ type: 'mark', mark: { ...mark, rewinding: undefined } });
        if (rewinding) index.add({ type: 'mark', mark: { ...own, rewinding } });
      });
    this.#rewinds++;
    const result = await note(true)
      .then(work)
      .finally(() => this.#rewinds--);
    await note(undefined);
    return result;
  }

  /** From here on, this host's marks are those of whichever host comes next. */
  close(): Promise<void> {
    this.#isClosed = true;
    return this.#hosts.leave();
  }

  async #open(): Promise<JournalFile> {
    const folder = await this.#folder();
    return (this.#file ??= new JournalFile(folder, (path) => this.warn(torn(path))));
  }

  async #read<T>(look: (index: JournalIndex, others: string[], file: JournalFile) => T): Promise<T> {
    try {
      const file = await this.#open();
      const others = await this.#hosts.others();
      return await file.read((index) => look(index, others, file));
    } catch (thrown) {
      throw unavailable(thrown);
    }
  }

  async #update(
    change: (index: JournalIndex, others: string[], keep: Keep) => void | Promise<void>,
    options?: UpdateOptions,
  ) {
    try {
      const file = await this.#open();
      const dropped = await file.update(async (index, keep) => {
        const others = await this.#hosts.others();
        await change(index, others, keep);
        const pruned = this.#rewinds > 0 ? [] : prune(index, this.retention, others);
        await (index.size.marks > 0 && !this.#isClosed ? this.#hosts.join() : this.#hosts.leave());
        return pruned;
      }, options);
      for (const mark of dropped) this.warn(evicted(mark));
      this.#hasWarned = false;
    } catch (thrown) {
      throw unavailable(thrown);
    }
  }
}

const marksOf = ({ marks }: JournalIndex, scope: string | undefined, others: readonly string[]) =>
  marks.filter((mark) => (scope === undefined || mark.scope === scope) && !isAmong(mark, others));

/** With no mark and no other writer in between, one entry serves both: only the first `before` can be gone back to. */
function continues(last: Change, next: Change): boolean {
  const { after, previous = last.before } = last;
  return (
    last.since === next.since &&
    last.scope === next.scope &&
    last.host === next.host &&
    String(last.beside) === String(next.beside) &&
    JSON.stringify(last.target) === JSON.stringify(next.target) &&
    [after, previous].map(identityOf).includes(identityOf(next.before))
  );
}

function describe({ id, createdAt, scope, label, rewinding }: Mark): Checkpoint {
  return { id, createdAt, ...definedFields({ scope, label }), ...(rewinding && { unfinishedRewind: true }) };
}
