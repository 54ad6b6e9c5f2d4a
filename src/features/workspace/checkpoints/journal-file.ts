import { statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { messageOf } from '../../../base/errors.js';
import { Semaphore } from '../../../base/semaphore.js';
import { decodeUtf8 } from '../../../base/utf8.js';
import { lockFile, type LockOptions } from '../../../storage/file-lock.js';
import { LockedFile } from '../../../storage/locked-file.js';
import { randomHex } from '../../../storage/owner.js';
import { CorruptFileError, StorageError, unlessMissing } from '../../../storage/storage-error.js';
import { decodeVersioned, parseStoredJson } from '../../../storage/versioned-file.js';
import { Contents } from './contents.js';
import { forgetRoot } from './folder.js';
import { FORMAT_VERSION, parseEntry, parseHeader, type JournalEntry } from './format.js';
import { JournalIndex } from './journal-index.js';

/** Puts on disk what a change replaces. Call it before the change is added. */
export type Keep = (digest: string, bytes: Uint8Array) => Promise<void>;

export interface UpdateOptions extends LockOptions {
  /** Given this, a corrupt journal is set aside, and a new one begun. */
  readonly onCorrupt?: (facts: { readonly problem: string; readonly keptAt: string }) => void;
}

interface Loaded {
  readonly index: JournalIndex;
  /** None if there is no file. */
  readonly file?: Extent;
}

/** How much of which file an index has taken in. */
interface Extent {
  readonly formatVersion: number;
  readonly edition: string;
  readonly bytes: number;
  readonly entries: number;
  /** Half a line follows, so nothing can be appended. */
  readonly isTorn?: boolean;
}

/** The file is written anew when it has twice the entries that it needs, and this many more. */
const SLACK_ENTRIES = 64;

/** A journal on disk. An update appends to the file, and a host parses only the lines that it has not seen. */
export class JournalFile {
  readonly path: string;
  /** A reader must not see what an update has yet to save. */
  readonly #queue = new Semaphore();
  #known: (Loaded & { readonly stamp: string | undefined }) | undefined;

  /** @param onTorn Called when an update leaves out half a line. */
  constructor(
    private readonly folder: string,
    private readonly onTorn?: (path: string) => void,
  ) {
    this.path = join(folder, 'journal.jsonl');
  }

  contentsOf({ store }: JournalIndex): Contents {
    return new Contents(join(this.folder, store));
  }

  /** Takes no lock, and creates nothing. */
  read<T>(look: (index: JournalIndex) => T): Promise<T> {
    return this.#queue.run(async () => look((await this.#load()).index));
  }

  /** Resolves when what `change` has added is on disk. */
  update<T>(
    change: (index: JournalIndex, keep: Keep) => Promise<T>,
    options: UpdateOptions = {},
  ): Promise<T> {
    return this.#queue.run(async () => {
      await using locked = new LockedFile(this.path, await lockFile(this.path, options));
      const loaded = await this.#load(locked, options.onCorrupt);
      const { index } = loaded;
      const contents = this.contentsOf(index);
      this.#known = undefined;
      const result = await change(index, async (digest, bytes) => {
        if (!index.needs(digest)) await contents.add(digest, bytes, locked);
      });
      await this.#save(locked, loaded, contents);
      if (loaded.file?.isTorn) this.onTorn?.(this.path);
      return result;
    });
  }

  async #save(locked: LockedFile, { index, file }: Loaded, contents: Contents): Promise<void> {
    const added = index.takeUnsaved();
    const { marks, changes } = index.size;
    if (marks === 0) {
      if (file) await Promise.all([locked.remove(), forgetRoot(dirname(this.path))]);
      return contents.sweep(() => false);
    }
    const mayGrow =
      file?.formatVersion === FORMAT_VERSION &&
      !file.isTorn &&
      file.entries + added.length <= 2 * (marks + changes) + SLACK_ENTRIES;
    const saved = await (mayGrow ? append(locked, file, added) : rewrite(locked, index));
    // A holder that stalled may have put in a line of its own.
    const { stamp, size } = stampOf(this.path);
    if (size === saved.bytes) this.#known = { index, file: saved, stamp };
    // This also takes what a host left that died between a content and its entry.
    if (added.some(({ type }) => type !== 'change')) await contents.sweep((digest) => index.needs(digest));
  }

  async #load(locked?: LockedFile, onCorrupt?: UpdateOptions['onCorrupt']): Promise<Loaded> {
    const { stamp } = stampOf(this.path);
    const known = this.#known;
    if (known && known.stamp === stamp) return known;
    this.#known = undefined;
    const bytes = await readFile(this.path).catch(unlessMissing);
    if (!bytes) return { index: new JournalIndex(randomHex()) };
    try {
      this.#known = { ...parseJournal(this.path, bytes, known), stamp };
      return this.#known;
    } catch (thrown) {
      if (thrown instanceof StorageError) throw thrown;
      const problem = messageOf(thrown);
      if (!locked || !onCorrupt) throw new CorruptFileError(`${this.path} is corrupt: ${problem}`);
      onCorrupt({ problem, keptAt: await locked.setAside(bytes) });
      return { index: new JournalIndex(randomHex()) };
    }
  }
}

const linesOf = (items: readonly object[]) => items.map((item) => `${JSON.stringify(item)}\n`).join('');

async function append(locked: LockedFile, file: Extent, added: readonly JournalEntry[]): Promise<Extent> {
  const text = linesOf(added);
  await locked.append(text);
  return { ...file, bytes: file.bytes + Buffer.byteLength(text), entries: file.entries + added.length };
}

async function rewrite(locked: LockedFile, index: JournalIndex): Promise<Extent> {
  const [edition, entries] = [randomHex(), index.compacted()];
  const text = linesOf([{ formatVersion: FORMAT_VERSION, edition, store: index.store }, ...entries]);
  await locked.stage(text);
  await locked.publish();
  return { formatVersion: FORMAT_VERSION, edition, bytes: Buffer.byteLength(text), entries: entries.length };
}

/** Goes on from `known` if the file has only grown since. Half a line at the end is of an update that never resolved. */
function parseJournal(path: string, bytes: Buffer, known: Loaded | undefined): Loaded {
  const headerBytes = bytes.indexOf('\n') + 1;
  const firstLine = decodeUtf8(headerBytes ? bytes.subarray(0, headerBytes) : bytes);
  const header = decodeVersioned(path, firstLine, FORMAT_VERSION);
  const { edition, store } = parseHeader(header.fields);
  const { index, ...seen } =
    known?.file?.edition === edition && known.file.bytes < bytes.length
      ? { index: known.index, ...known.file }
      : { index: new JournalIndex(store), bytes: headerBytes, entries: 0 };
  const entries: JournalEntry[] = [];
  let start = seen.bytes;
  for (let end; (end = bytes.indexOf('\n', start)) !== -1; start = end + 1) {
    try {
      entries.push(parseEntry(parseStoredJson(decodeUtf8(bytes.subarray(start, end)))));
    } catch (thrown) {
      throw new Error(`in line ${seen.entries + entries.length + 2}, ${messageOf(thrown)}`, {
        cause: thrown,
      });
    }
  }
  index.replay(entries);
  const file = {
    formatVersion: header.formatVersion,
    edition,
    bytes: start,
    entries: seen.entries + entries.length,
    isTorn: start < bytes.length,
  };
  return { index, file };
}

/** The stamp differs after any change to the file. */
function stampOf(path: string): { readonly stamp?: string; readonly size?: number } {
  const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
  return stats ? { stamp: `${stats.ino} ${stats.size} ${stats.ctimeNs}`, size: Number(stats.size) } : {};
}
