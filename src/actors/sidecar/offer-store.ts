import { hash, randomUUID } from 'node:crypto';
import { mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { MiB } from '../../base/limits.js';
import { Semaphore } from '../../base/semaphore.js';
import { mapInSlices } from '../../base/slices.js';
import { OPEN_FILES } from '../../manifest/digests.js';
import { namesIn, tryStat } from '../../storage/paths.js';

export const OFFER_FORMAT_VERSION = 1;
export const offerLimits = { files: 4_096, bytes: 128 * MiB, fileBytes: 8 * MiB } as const;
/** A sweep looks at every file, so it comes with a host's first write and then only after this many. */
const WRITES_PER_SWEEP = 256;

/**
 * One JSON file for each fingerprint. Any of them may be deleted at any time, so there is no lock and no flush: the
 * checksum tells a file that is not whole.
 */
export class OfferStore<Kept> {
  readonly #files = new Semaphore(OPEN_FILES);
  #writes = 0;

  constructor(
    private readonly folder: string,
    private readonly limits: Record<keyof typeof offerLimits, number> = offerLimits,
  ) {}

  /** Nothing, for a file that is missing, damaged or of another version. */
  async read(fingerprint: string): Promise<Kept | undefined> {
    try {
      const text = await this.#files.run(() => readFile(this.#pathOf(fingerprint), 'utf8'));
      const { formatVersion, checksum, kept } = JSON.parse(text);
      const isWhole = checksum === checksumOf(fingerprint, JSON.stringify(kept));
      return formatVersion === OFFER_FORMAT_VERSION && isWhole ? kept : undefined;
    } catch {
      return undefined;
    }
  }

  async write(fingerprint: string, json: string): Promise<void> {
    if (Buffer.byteLength(json) > this.limits.fileBytes)
      throw new Error(`it is larger than ${this.limits.fileBytes / MiB} MiB`);
    const path = this.#pathOf(fingerprint);
    const draft = `${path}.${randomUUID()}.tmp`;
    const text = `{"formatVersion":${OFFER_FORMAT_VERSION},"checksum":"${checksumOf(fingerprint, json)}","kept":${json}}\n`;
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    try {
      await writeFile(draft, text, { mode: 0o600 });
      await rename(draft, path);
    } catch (thrown) {
      await rm(draft, { force: true });
      throw thrown;
    }
    if (this.#writes++ % WRITES_PER_SWEEP === 0) await this.#sweep();
  }

  remove(fingerprint: string): Promise<void> {
    return rm(this.#pathOf(fingerprint), { force: true, recursive: true });
  }

  #pathOf(fingerprint: string): string {
    return join(this.folder, `${fingerprint}.json`);
  }

  /** Those that were written longest ago go first. */
  async #sweep(): Promise<void> {
    const files = await mapInSlices(await namesIn(this.folder), async (name) => {
      const path = join(this.folder, name);
      const { size = 0, mtimeMs = 0 } = (await tryStat(path)) ?? {};
      return { path, size, mtimeMs };
    });
    let bytes = 0;
    for (const [index, { path, size }] of files.sort((a, b) => b.mtimeMs - a.mtimeMs).entries())
      if ((bytes += size) > this.limits.bytes || index >= this.limits.files) await rm(path, { force: true });
  }
}

const checksumOf = (fingerprint: string, json: string) => hash('sha256', fingerprint + json);
