import { hash, randomBytes } from 'node:crypto';
import { MiB, wireLimits } from '../../base/limits.js';
import type { ResultOf } from '../../protocol/v2/methods.js';

interface Content {
  readonly bytes: Buffer;
  readonly sha256: string;
  needed: boolean;
}

export interface StoredContent {
  readonly contentRef: string;
  readonly totalBytes: number;
  readonly sha256: string;
}

/** What is kept beyond the needs of pending calls, for observers; and the most that those may need. */
export const contentLimits = { spareObjects: 256, spareBytes: 32 * MiB, neededBytes: 256 * MiB } as const;

/** Payloads too large to travel inline, for one connection to read in pages. */
export class ContentStore {
  readonly #contents = new Map<string, Content>();
  #neededBytes = 0;
  /** Oldest first. */
  readonly #spare = new Map<string, number>();
  #spareBytes = 0;

  /** It is never evicted before `release`. Returns nothing when pending calls already need all the room. */
  put(bytes: Buffer): StoredContent | undefined {
    if (this.#neededBytes + bytes.length > contentLimits.neededBytes) return undefined;
    const contentRef = `content_${randomBytes(12).toString('hex')}`;
    const sha256 = hash('sha256', bytes);
    this.#contents.set(contentRef, { bytes, sha256, needed: true });
    this.#neededBytes += bytes.length;
    return { contentRef, totalBytes: bytes.length, sha256 };
  }

  /** With `linger` it stays readable until newer content pushes it out: nothing says when an observer is done. */
  release(contentRef: string, linger: boolean): void {
    const content = this.#contents.get(contentRef);
    if (!content?.needed) return;
    content.needed = false;
    this.#neededBytes -= content.bytes.length;
    if (!linger) return void this.#contents.delete(contentRef);

    this.#spare.set(contentRef, content.bytes.length);
    this.#spareBytes += content.bytes.length;
    for (const [oldest, size] of this.#spare) {
      if (this.#spare.size <= contentLimits.spareObjects && this.#spareBytes <= contentLimits.spareBytes)
        break;
      this.#spare.delete(oldest);
      this.#contents.delete(oldest);
      this.#spareBytes -= size;
    }
  }

  /** The whole text, if the store has it with this size and hash. */
  text({ contentRef, totalBytes, sha256 }: StoredContent): string | undefined {
    const content = this.#contents.get(contentRef);
    return content?.sha256 === sha256 && content.bytes.length === totalBytes
      ? content.bytes.toString()
      : undefined;
  }

  /** Returns nothing for an unknown reference, or an offset past the end. */
  page(contentRef: string, offset: number): ResultOf<'host/content/read'> | undefined {
    const content = this.#contents.get(contentRef);
    if (!content || offset > content.bytes.length) return undefined;
    const { bytes, sha256 } = content;
    const end = Math.min(offset + wireLimits.contentPageBytes, bytes.length);
    return {
      contentRef,
      offset,
      dataBase64: bytes.toString('base64', offset, end),
      ...(end < bytes.length && { nextOffset: end }),
      totalBytes: bytes.length,
      sha256,
      encoding: 'utf8',
    };
  }
}
