import { readFile, stat } from 'node:fs/promises';
import type * as z from 'zod/mini';
import { decode } from '../base/validate.js';
import { decodeText } from '../base/text.js';
import { lockFile, type LockOptions } from './file-lock.js';
import { LockedFile } from './locked-file.js';
import { isSettled, stampOf } from './paths.js';
import { CorruptFileError, StorageError, unlessMissing } from './storage-error.js';
import { rethrowTransient } from '../base/transient.js';

export interface VersionedFileOptions<T> {
  readonly path: string;
  /** Written as `formatVersion`. A file with a higher one is refused and left alone. */
  readonly formatVersion: number;
  /** An earlier one to write, for content that an earlier release can be trusted with. */
  versionOf?(data: T): number;
  /** Checks the fields of a file of this or an earlier format. A throw marks the file as corrupt. */
  parse(fields: Record<string, unknown>, formatVersion: number): T;
  /** Keeps the content for as long as the file is unchanged. All readers then share it, and none may change it. */
  readonly isCached?: boolean;
  /**
   * Called once for a corrupt file, in the process that set it aside. From then on it reads as missing.
   * Without this, the file stays where it is, and every use throws a `CorruptFileError`.
   */
  onCorrupt?(facts: { readonly problem: string; readonly keptAt: string }): void;
}

/** A hold on the file's lock, for a change whose last step has to be synchronous. */
export interface Transaction<T> extends Pick<
  LockedFile,
  'publish' | 'publishSync' | 'syncFolder' | 'release'
> {
  /** What the file held when the lock was taken. */
  readonly current: T | undefined;
  stage(next: T): Promise<void>;
}

/** How often `update` starts over after losing its lock. */
const maxRetries = 3;

/** A JSON file that several processes may read and change. Readers take no lock, and see only whole versions. */
export class VersionedFile<T extends object> {
  readonly path: string;
  readonly #options: VersionedFileOptions<T>;
  #cached: { readonly bytes: Buffer; readonly data: T; stamp?: string } | undefined;

  constructor(options: VersionedFileOptions<T>) {
    this.path = options.path;
    this.#options = options;
  }

  /** Gives `undefined` for a missing file, and creates nothing. Only a corrupt file makes it take the lock. */
  async read(options?: LockOptions): Promise<T | undefined> {
    const lookedAt = Date.now();
    const stats = this.#cached && (await stat(this.path).catch(unlessMissing));
    if (stats && this.#cached?.stamp === stampOf(stats)) return this.#cached.data;
    const found = await this.#load();
    if ('data' in found) {
      if (stats && isSettled(stats, lookedAt) && this.#cached && this.#cached.data === found.data)
        this.#cached.stamp = stampOf(stats);
      return found.data;
    }
    const transaction = await this.begin(options);
    await transaction.release();
    return transaction.current;
  }

  /**
   * Durably replaces the content with what `change` returns; `undefined` leaves it as it is.
   * `change` runs again, on fresh content, if the lock was lost before the write.
   */
  async update(
    change: (current: T | undefined) => T | undefined | Promise<T | undefined>,
    options?: LockOptions,
  ): Promise<void> {
    for (let retries = 0; ; retries++) {
      const transaction = await this.begin(options);
      try {
        const next = await change(transaction.current);
        if (next === undefined) return;
        await transaction.stage(next);
        return await transaction.publish();
      } catch (thrown) {
        const lost = thrown instanceof StorageError && thrown.failure === 'lock-lost';
        if (!lost || retries === maxRetries) throw thrown;
      } finally {
        await transaction.release();
      }
    }
  }

  /** Takes the lock and reads. The caller must release it. */
  async begin(options?: LockOptions): Promise<Transaction<T>> {
    const file = new LockedFile(this.path, await lockFile(this.path, options));
    try {
      const found = await this.#load();
      if ('problem' in found) {
        this.#options.onCorrupt?.({ problem: found.problem, keptAt: await file.setAside(found.bytes) });
      }
      return {
        current: 'data' in found ? found.data : undefined,
        stage: (next) => {
          const formatVersion = this.#options.versionOf?.(next) ?? this.#options.formatVersion;
          const bytes = Buffer.from(`${JSON.stringify({ formatVersion, ...next })}\n`);
          // It is used only if the file is then found to hold these bytes.
          if (this.#options.isCached) this.#cached = { bytes, data: next };
          return file.stage(bytes);
        },
        publish: () => file.publish(),
        publishSync: () => file.publishSync(),
        syncFolder: () => file.syncFolder(),
        release: () => file.release(),
      };
    } catch (thrown) {
      await file.release();
      throw thrown;
    }
  }

  async #load(): Promise<{ data: T | undefined } | { problem: string; bytes: Uint8Array }> {
    const bytes = await readFile(this.path).catch(unlessMissing);
    if (!bytes) return { data: undefined };
    if (this.#cached?.bytes.equals(bytes)) return { data: this.#cached.data };
    const text = await decodeText(bytes).catch(rethrowTransient);
    try {
      const { fields, formatVersion } = decodeVersioned(this.path, text, this.#options.formatVersion);
      const data = this.#options.parse(fields, formatVersion);
      if (this.#options.isCached) this.#cached = { bytes, data };
      return { data };
    } catch (thrown) {
      if (thrown instanceof StorageError || !(thrown instanceof Error)) throw thrown;
      if (!this.#options.onCorrupt) throw new CorruptFileError(`${this.path} is corrupt: ${thrown.message}`);
      return { problem: thrown.message, bytes };
    }
  }
}

/** A `parse` for a format that has had one version. Problems name their field under `root`. */
export function parserOf<T>(schema: z.ZodMiniType<T>, root: string) {
  return (fields: unknown): T => {
    const checked = decode(schema, fields, root);
    if (checked.problem !== undefined) throw new Error(checked.problem);
    return checked.value;
  };
}

/** Throws a `StorageError` for a format later than `known`, and a plain error for what is corrupt. */
export function decodeVersioned(path: string, text: string | undefined, known: number) {
  const { formatVersion, ...fields } = parseStoredJson(text) ?? {};
  if (typeof formatVersion !== 'number' || !Number.isInteger(formatVersion))
    throw new Error('it has no "formatVersion"');
  if (formatVersion > known) {
    const message = `${path} has format version ${formatVersion}, and this release reads up to ${known}`;
    throw new StorageError('newer-format', message);
  }
  return { fields, formatVersion };
}

/** @param text Nothing, for bytes that are no text. */
export function parseStoredJson(text = ''): Record<string, unknown> | null {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's own message quotes the content, which may be secret.
    throw new Error('it is not valid JSON');
  }
}
