import { isUtf8 } from 'node:buffer';
import { KiB } from '../../base/limits.js';

const NEWLINE = 0x0a;
/** A buffer up to this size serves line after line. A new one for each would be a fast stream's largest garbage. */
const REUSED_BYTES = 256 * KiB;

/** Thrown as soon as a line is known to pass the limit, so that no more than the limit is ever held. */
export class LineTooLongError extends Error {
  constructor(readonly limit: number) {
    super(`a frame is over the limit of ${limit} bytes`);
  }
}

/**
 * Cuts bytes into lines. Lines are pulled one by one, so a reader can stop between any two, and
 * are decoded only when whole, so a character may be split across any number of chunks.
 */
export class LineSplitter {
  /** The size of the line that `next` or `rest` last returned, without its newline. */
  lineBytes = 0;
  /** False if that line has U+FFFD in place of bytes. It is still returned: its envelope says which call to fail. */
  isUtf8 = true;

  /** The size of the chunks that are not used up yet. */
  unreadBytes = 0;

  #unread: Buffer[] = [];
  #offset = 0;
  /** The start of a line, copied out of its chunks: a byte at a time must not cost a buffer each. */
  #partial: Buffer | undefined;
  #partialBytes = 0;

  /** @param limit The most bytes in a line, its newline included. */
  constructor(private readonly limit: number) {}

  push(chunk: Buffer): void {
    this.#unread.push(chunk);
    this.unreadBytes += chunk.length;
  }

  /** The next whole line, or `undefined` when more bytes are needed. */
  next(): string | undefined {
    for (let chunk = this.#unread[0]; chunk; chunk = this.#unread[0]) {
      const start = this.#offset;
      const newline = chunk.indexOf(NEWLINE, start);
      const end = newline < 0 ? chunk.length : newline;
      if (this.#partialBytes + end - start >= this.limit) throw new LineTooLongError(this.limit);

      this.#offset = end + 1;
      if (this.#offset >= chunk.length) {
        this.#unread.shift();
        this.unreadBytes -= chunk.length;
        this.#offset = 0;
      }
      if (newline >= 0 && this.#partialBytes === 0) return this.#decode(chunk.subarray(start, end));
      this.#keep(chunk, start, end);
      if (newline >= 0) return this.rest();
    }
    return undefined;
  }

  /** At the end of input, once `next` has run dry: the last line, if it had no newline. */
  rest(): string | undefined {
    if (!this.#partial || this.#partialBytes === 0) return undefined;
    const line = this.#decode(this.#partial.subarray(0, this.#partialBytes));
    if (this.#partial.length > REUSED_BYTES) this.#partial = undefined;
    this.#partialBytes = 0;
    return line;
  }

  #decode(line: Buffer): string {
    this.lineBytes = line.length;
    this.isUtf8 = isUtf8(line);
    return line.toString();
  }

  #keep(chunk: Buffer, start: number, end: number): void {
    const needed = this.#partialBytes + end - start;
    if (!this.#partial || needed > this.#partial.length) {
      const most = needed <= REUSED_BYTES ? REUSED_BYTES : Number.POSITIVE_INFINITY;
      const grown = Buffer.allocUnsafe(Math.min(needed * 4, most, this.limit));
      this.#partial?.copy(grown, 0, 0, this.#partialBytes);
      this.#partial = grown;
    }
    this.#partialBytes += chunk.copy(this.#partial, this.#partialBytes, start, end);
  }
}
