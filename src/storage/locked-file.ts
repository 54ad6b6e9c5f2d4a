import { existsSync, renameSync } from 'node:fs';
import { open, rename } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type FileLock, randomHex } from './file-lock.js';
import { hasCode, StorageError } from './storage-error.js';

/** The ways to change a file under its lock. Each is atomic, and fails if the lock has been taken away. */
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
    const draft = await open(this.#draft, 'w', 0o600).catch((thrown) => this.#fail(thrown));
    try {
      await draft.writeFile(content);
      await draft.sync();
    } finally {
      await draft.close();
    }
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

  async syncFolder(): Promise<void> {
    if (process.platform === 'win32') return;
    const folder = await open(dirname(this.#path), 'r');
    try {
      await folder.sync();
    } catch (thrown) {
      if (!hasCode(thrown, 'EINVAL', 'ENOTSUP')) throw thrown;
    } finally {
      await folder.close();
    }
  }

  /** Keeps `content` under a new name beside the file, removes the file, and returns that name. */
  async setAside(content: Uint8Array): Promise<string> {
    const keptAt = `${this.#path}.corrupt-${new Date().toISOString().slice(0, 10)}-${randomHex()}`;
    // Both steps pass through the claim. A plain rename by a holder that lost its lock could take a sound file.
    await this.stage(content);
    await this.#move(this.#draft, keptAt);
    await this.#move(this.#path, this.#draft);
    return keptAt;
  }

  /** Drops what was staged and not published. Safe to repeat; never rejects. */
  release(): Promise<void> {
    return this.#lock.release();
  }

  async #move(from: string, to: string): Promise<void> {
    // Windows refuses for as long as a reader or a virus scanner has the file open.
    for (let triesLeft = process.platform === 'win32' ? 40 : 0; ; triesLeft--) {
      try {
        return await rename(from, to);
      } catch (thrown) {
        if (triesLeft === 0 || !hasCode(thrown, 'EPERM', 'EACCES', 'EBUSY')) this.#fail(thrown);
        await sleep(25);
      }
    }
  }

  #fail(thrown: unknown): never {
    if (!hasCode(thrown, 'ENOENT') || existsSync(this.#draft)) throw thrown;
    throw new StorageError('lock-lost', `the lock on ${this.#path} was taken away before the write`);
  }
}
