import { mkdir, open, rename, stat, type FileHandle } from 'node:fs/promises';
import { dirname } from 'node:path';
import { messageOf, PillionError } from '../base/errors.js';
import { MiB } from '../base/limits.js';
import { lockFile } from './file-lock.js';
import { unlessMissing } from './storage-error.js';

export interface LineLogOptions {
  readonly path: string;
  /** A file this large is renamed to `<path>.1`, and the older ones move up. */
  readonly maxBytes: number;
  /** How many rotated files are kept. */
  readonly keep: number;
}

export const lineLogDefaults = { maxBytes: 10 * MiB, keep: 5 } as const;
const WRITE_EVERY_MS = 200;
const QUEUE_LIMIT = 50_000;

/** A JSONL file that grows. Adding only puts an item in a queue: the rest is done in batches. */
export class LineLog<Item> {
  #queue: Item[] = [];
  #dropped = 0;
  #timer: NodeJS.Timeout | undefined;
  #writing = Promise.resolve();
  #isFailing = false;
  #isStuck = false;
  /** A crash or a full disk may have left half a line, which must not swallow the next record. */
  #mayBeTorn = true;

  /** @param name What messages call it, as `audit log`. */
  constructor(
    private readonly name: string,
    private readonly options: LineLogOptions,
    private readonly recordsOf: (item: Item) => readonly object[],
    private readonly warn: (error: PillionError) => void,
  ) {}

  add(item: Item): void {
    if (this.#queue.length < QUEUE_LIMIT) this.#queue.push(item);
    else this.#dropped++;
    this.#timer ??= setTimeout(() => void this.flush(), WRITE_EVERY_MS);
  }

  /** Resolves when all that was added is written, or reported as lost. It never rejects. */
  flush(): Promise<void> {
    clearTimeout(this.#timer);
    return (this.#writing = this.#writing.then(() => this.#writeQueue()));
  }

  async #writeQueue(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const items = this.#queue.splice(0);
    if (this.#dropped > 0) this.#report(`${this.#dropped} calls came faster than they could be written`);
    this.#dropped = 0;
    try {
      const records = items.flatMap((item) => this.recordsOf(item));
      if (records.length === 0) return;
      await this.#append(records.map((record) => `${JSON.stringify(record)}\n`).join(''));
      this.#isFailing = false;
    } catch (thrown) {
      if (!this.#isFailing) this.#report(messageOf(thrown));
      this.#isFailing = true;
    }
  }

  // Opened anew for each batch, and written in one call: other hosts append to it and rotate it too.
  async #append(text: string): Promise<void> {
    const { path, maxBytes } = this.options;
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    // A log that cannot be rotated grows: that is better than one with a hole.
    if ((await sizeOf(path)) >= maxBytes)
      await this.#rotate().then(
        () => (this.#isStuck = false),
        (thrown: unknown) => this.#reportStuck(thrown),
      );
    await using file = await open(path, 'a+', 0o600);
    const opening = this.#mayBeTorn && (await endsMidLine(file)) ? '\n' : '';
    this.#mayBeTorn = true;
    for (let rest = Buffer.from(opening + text); rest.length > 0;)
      rest = rest.subarray((await file.write(rest)).bytesWritten);
    this.#mayBeTorn = false;
    await file.datasync();
  }

  async #rotate(): Promise<void> {
    const { path, maxBytes, keep } = this.options;
    const lock = await lockFile(path);
    try {
      if ((await sizeOf(path)) < maxBytes) return;
      for (let age = keep; age > 0; age--) {
        await rename(age === 1 ? path : `${path}.${age - 1}`, `${path}.${age}`).catch(unlessMissing);
      }
    } finally {
      await lock.release();
    }
  }

  #reportStuck(thrown: unknown): void {
    if (this.#isStuck) return;
    this.#isStuck = true;
    this.warn(
      new PillionError('AUDIT_FAILED', {
        message: `The ${this.name} ${this.options.path} cannot be rotated, and grows: ${messageOf(thrown)}`,
        hint: 'Check that its folder is writable, and that the older files in it may be replaced.',
      }),
    );
  }

  #report(why: string): void {
    this.warn(
      new PillionError('AUDIT_FAILED', {
        message: `The ${this.name} ${this.options.path} is missing records: ${why}`,
        hint: 'Check that its folder is writable, and its disk neither full nor slow. Calls go on meanwhile.',
      }),
    );
  }
}

async function endsMidLine(file: FileHandle): Promise<boolean> {
  const { size } = await file.stat();
  return size > 0 && (await file.read(Buffer.alloc(1), 0, 1, size - 1)).buffer.toString() !== '\n';
}

async function sizeOf(path: string): Promise<number> {
  return (await stat(path).catch(unlessMissing))?.size ?? 0;
}
