import { mkdir, readdir, readFile, rm, rmdir } from 'node:fs/promises';
import { join } from 'node:path';
import { syncFolder, type LockedFile } from '../../../storage/locked-file.js';
import { hasCode } from '../../../storage/storage-error.js';
import { damaged } from './errors.js';
import type { Version } from './format.js';
import { digestOf } from './versions.js';

/** What changes replaced, one file for each digest. It is added to and swept under the journal's lock. */
export class Contents {
  constructor(private readonly folder: string) {}

  async add(digest: string, bytes: Uint8Array, journal: LockedFile): Promise<void> {
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    await journal.putBeside(join(this.folder, digest), bytes);
    await syncFolder(this.folder);
  }

  async read({ digest }: Version): Promise<Uint8Array> {
    const path = join(this.folder, digest);
    const bytes = await readFile(path).catch((thrown: unknown) => {
      throw hasCode(thrown, 'ENOENT') ? damaged(path, 'is missing') : thrown;
    });
    if (digestOf(bytes) !== digest) throw damaged(path, 'is corrupt');
    return bytes;
  }

  /** What cannot be removed now is tried again at the next sweep. */
  remove(digest: string): Promise<void> {
    return rm(join(this.folder, digest), { force: true }).catch(() => {});
  }

  async sweep(isNeeded: (digest: string) => boolean): Promise<void> {
    const names = await readdir(this.folder).catch(() => []);
    const spare = names.filter((name) => !isNeeded(name));
    for (const name of spare) await this.remove(name);
    if (spare.length === names.length) await rmdir(this.folder).catch(() => {});
  }
}
