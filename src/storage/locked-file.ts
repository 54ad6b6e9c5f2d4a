import { existsSync, renameSync, writeFileSync } from 'node:fs';
import { open, rename, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { FileLock } from './file-lock.js';
import { randomHex } from './owner.js';
import { hasCode, StorageError } from './storage-error.js';

/** The ways to change a file under its lock. All but `append` are atomic, and each fails if the lock has been taken away. */
export class LockedFile {
  readonly #path: string;
  readonly #lock: FileLock;
  readonly #draft: string;

  constructor(path: string, lock: FileLock) {
    this.#path = path;
    this.#lock = lock;
    this.#draft = join(lock.claim, 'draft');
  }

  /** Puts the next content on disk, without showing it to anyone. */
  async stage(content: string | Uint8Array): Promise<void> {
    await writeFile(this.#draft, content, { mode: 0o600, flush: true }).catch((thrown) => this.#fail(thrown));
  }

  /** Replaces the file with what was staged, durably. */
  async publish(): Promise<void> {
    await this.#move(this.#draft, this.#path);
    await this.syncFolder();
  }

  /** Replaces the file in one system call. That outlasts the process; after `syncFolder`, a power cut too. */
  publishSync(): void {
    try {
      renameSync(this.#draft, this.#path);
    } catch (thrown) {
      this.#fail(thrown);
    }
  }

  syncFolder(): Promise<void> {
    return syncFolder(dirname(this.#path));
  }

  /** Adds to the file's end, durably. A crash or a full disk may leave a part of `text` there. */
  async append(text: string): Promise<void> {
    await using file = await open(this.#path, 'a', 0o600);
    if (!this.#lock.isHeld()) throw this.#lost();
    writeFileSync(file.fd, text);
    await file.datasync();
    // A successor may have replaced the file with one that lacks this.
    if (!this.#lock.isHeld()) throw this.#lost();
  }

  /** Takes no room on the disk. */
  remove(): Promise<void> {
    return this.#move(this.#path, this.#draft);
  }

  /** Writes another file that this lock guards, on the same file system. It drops what was staged. */
  async putBeside(path: string, content: Uint8Array): Promise<void> {
    await this.stage(content);
    await this.#move(this.#draft, path);
  }

  /** Keeps `content` under a new name beside the file, removes the file, and returns that name. */
  async setAside(content: Uint8Array): Promise<string> {
    const keptAt = `${this.#path}.corrupt-${new Date().toISOString().slice(0, 10)}-${randomHex()}`;
    // Both steps pass through the claim. A plain rename by a holder that lost its lock could take a sound file.
    await this.putBeside(keptAt, content);
    await this.remove();
    return keptAt;
  }

  /** Drops what was staged and not published. Safe to repeat; never rejects. */
  release(): Promise<void> {
    return this.#lock.release();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }

  #move(from: string, to: string): Promise<void> {
    return patiently(() => rename(from, to)).catch((thrown) => this.#fail(thrown));
  }

  #fail(thrown: unknown): never {
    if (!hasCode(thrown, 'ENOENT') || existsSync(this.#draft)) throw thrown;
    throw this.#lost();
  }

  #lost(): StorageError {
    return new StorageError('lock-lost', `the lock on ${this.#path} was taken away before the write`);
  }
}

/** Makes a rename or a removal in this folder outlast a power cut. */
export async function syncFolder(path: string): Promise<void> {
  if (process.platform === 'win32') return;
  await using folder = await open(path, 'r');
  await folder.sync().catch((thrown: unknown) => {
    if (!hasCode(thrown, 'EINVAL', 'ENOTSUP')) throw thrown;
  });
}

/** Windows refuses to replace or remove a file for as long as a reader or a virus scanner has it open. */
export async function patiently(change: () => void | Promise<void>): Promise<void> {
  for (let triesLeft = process.platform === 'win32' ? 40 : 0; ; triesLeft--) {
    try {
      return await change();
    } catch (thrown) {
      if (triesLeft === 0 || !hasCode(thrown, 'EPERM', 'EACCES', 'EBUSY')) throw thrown;
      await sleep(25);
    }
  }
}
