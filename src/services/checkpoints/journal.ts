import { statSync } from 'node:fs';
import { join } from 'node:path';
import type { PillionError } from '../../protocol/errors.js';
import { randomHex } from '../../storage/owner.js';
import { CorruptFileError } from '../../storage/storage-error.js';
import { VersionedFile } from '../../storage/versioned-file.js';
import type { Checkpoint } from '../workspace/api.js';
import { Contents } from './contents.js';
import { evicted, isNewer, setAside, unavailable, unknownCheckpoint } from './errors.js';
import { changesSince, FORMAT_VERSION, isFor, parseJournal } from './format.js';
import type { Change, JournalData, Mark, Target, Version } from './format.js';
import { contentsOf, prune, type Retention } from './retention.js';
import { historiesOf, identityOf, nameOf, versionOf, type History, type Snapshot } from './versions.js';

export type { Retention };

/** A change that is about to be made. */
export interface Observed {
  readonly target: Target;
  readonly scope?: string | undefined;
  readonly before: Snapshot | null;
  readonly after: Snapshot | null;
}

/** The way back to one checkpoint. */
export interface Route {
  readonly mark: Mark;
  readonly histories: readonly History[];
  readonly contents: Contents;
}

type Keep = (version: Version, bytes: Uint8Array) => Promise<void>;

/** The marks of one workspace, and what was changed since. Hosts that share the home share it. */
export class Journal {
  /** While a rewind of this host runs, what it records must not push its checkpoint out. */
  #rewinds = 0;
  #hasWarned = false;
  /** The file as this host last wrote it. While that is still the one on disk, it need not be checked again. */
  #written: { readonly stamp: string; readonly marks: readonly Mark[] } | undefined;

  constructor(
    private readonly folder: () => Promise<string>,
    private readonly retention: Retention,
    private readonly warn: (error: PillionError) => void,
  ) {}

  async mark(scope: string | undefined, label: string | undefined): Promise<Checkpoint> {
    const mark = { id: randomHex(), number: 0, createdAt: Date.now(), scope, label };
    await this.#update(
      (journal) => void journal.marks.push({ ...mark, number: ++journal.lastNumber }),
      'afresh',
    );
    return describe(mark);
  }

  async list(scope: string | undefined): Promise<Checkpoint[]> {
    const { marks = [] } = (await this.#read()) ?? {};
    return marks.filter((mark) => scope === undefined || mark.scope === scope).map(describe);
  }

  async drop(scope: string | undefined): Promise<void> {
    if ((await this.list(scope)).length === 0) return;
    await this.#update((journal) => {
      journal.marks = journal.marks.filter((mark) => scope !== undefined && mark.scope !== scope);
    });
  }

  /** Given a scope, only among its own. */
  async find(id: string, scope: string | undefined): Promise<Checkpoint> {
    const found = (await this.list(scope)).find((checkpoint) => checkpoint.id === id);
    if (!found) throw unknownCheckpoint(id);
    return found;
  }

  async routeTo(id: string): Promise<Route> {
    const journal = await this.#read();
    const mark = journal?.marks.find((it) => it.id === id);
    if (!journal || !mark) throw unknownCheckpoint(id);
    const contents = new Contents(join(await this.folder(), journal.store));
    return { mark, histories: historiesOf(changesSince(journal, mark)), contents };
  }

  /** Whether any of these scopes has a checkpoint to go back to. A journal that is past reading has none. */
  async covers(...scopes: (string | undefined)[]): Promise<boolean> {
    try {
      const file = await this.#file();
      const { marks = [] } = this.#ifUnchanged(file.path) ?? (await file.read()) ?? {};
      return marks.some((mark) => scopes.some((scope) => isFor(mark, scope)));
    } catch (thrown) {
      if (!(thrown instanceof CorruptFileError || isNewer(thrown))) throw unavailable(thrown);
      if (!this.#hasWarned) this.warn(unavailable(thrown));
      this.#hasWarned = true;
      return false;
    }
  }

  /** Resolves when the changes, and what they replace, are on disk. Only then may they be made. */
  async record(changes: readonly Observed[] | AsyncIterable<Observed>): Promise<void> {
    if (Array.isArray(changes) && changes.length === 0) return;
    await this.#update(async (journal, keep) => {
      const latest = new Map(journal.changes.map((change) => [nameOf(change.target), change]));
      for await (const { target, scope, ...snapshots } of changes) {
        if (!journal.marks.some((mark) => isFor(mark, scope))) continue;
        const [before, after] = [versionOf(snapshots.before), versionOf(snapshots.after)];
        const change: Change = { target, scope, since: journal.lastNumber, before, after };
        const last = latest.get(nameOf(target));
        if (last && continues(last, change)) Object.assign(last, { previous: before, after });
        else {
          if (before && snapshots.before) await keep(before, snapshots.before.bytes);
          journal.changes.push(change);
          latest.set(nameOf(target), change);
        }
      }
    });
  }

  /** Notes on the mark that `work` is under way. If it throws, or the host dies, the note stays. */
  async whileRewinding<T>(id: string, work: () => Promise<T>): Promise<T> {
    const note = (rewinding: true | undefined) =>
      this.#update(({ marks }) => {
        const own = marks.find((mark) => mark.id === id);
        for (const mark of marks) if (own && mark.scope === own.scope) mark.rewinding = undefined;
        if (own) own.rewinding = rewinding;
      });
    this.#rewinds++;
    const result = await note(true)
      .then(work)
      .finally(() => this.#rewinds--);
    await note(undefined);
    return result;
  }

  async #file(ifCorrupt?: 'afresh'): Promise<VersionedFile<JournalData>> {
    const path = join(await this.folder(), 'journal.json');
    return new VersionedFile({
      path,
      formatVersion: FORMAT_VERSION,
      parse: (fields) => (this.#ifUnchanged(path) ? (fields as JournalData) : parseJournal(fields)),
      onCorrupt: ifCorrupt && ((facts) => this.warn(setAside(facts))),
    });
  }

  #ifUnchanged(path: string) {
    return this.#written && this.#written.stamp === stampOf(path) ? this.#written : undefined;
  }

  async #read(): Promise<JournalData | undefined> {
    try {
      return await (await this.#file()).read();
    } catch (thrown) {
      throw unavailable(thrown);
    }
  }

  async #update(change: (journal: JournalData, keep: Keep) => void | Promise<void>, ifCorrupt?: 'afresh') {
    try {
      const file = await this.#file(ifCorrupt);
      const transaction = await file.begin();
      try {
        const journal = transaction.current ?? { store: randomHex(), lastNumber: 0, marks: [], changes: [] };
        const contents = new Contents(join(await this.folder(), journal.store));
        const stored = contentsOf(journal);
        await change(journal, async ({ digest, size }, bytes) => {
          if (!stored.has(digest)) await contents.add(digest, bytes, transaction);
          stored.set(digest, size);
        });
        const dropped = this.#rewinds > 0 ? [] : prune(journal, this.retention);
        await transaction.stage(journal);
        await transaction.publish();
        this.#written = { stamp: stampOf(file.path), marks: journal.marks };
        const needed = contentsOf(journal);
        // A new mark also sweeps what a host left that died between a content and its entry.
        if (ifCorrupt || needed.size < stored.size) await contents.sweep(needed);
        for (const mark of dropped) this.warn(evicted(mark));
        this.#hasWarned = false;
      } finally {
        await transaction.release();
      }
    } catch (thrown) {
      throw unavailable(thrown);
    }
  }
}

function stampOf(path: string): string {
  const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
  return stats ? `${stats.ino} ${stats.size} ${stats.ctimeNs}` : 'missing';
}

/** With no mark and no other writer in between, one entry serves both: only the first `before` can be gone back to. */
function continues(last: Change, next: Change): boolean {
  const { after, previous = last.before } = last;
  return (
    last.since === next.since &&
    last.scope === next.scope &&
    JSON.stringify(last.target) === JSON.stringify(next.target) &&
    [after, previous].map(identityOf).includes(identityOf(next.before))
  );
}

function describe({ id, createdAt, scope, label, rewinding }: Mark): Checkpoint {
  return {
    id,
    createdAt,
    ...(scope !== undefined && { scope }),
    ...(label !== undefined && { label }),
    ...(rewinding && { unfinishedRewind: true }),
  };
}
