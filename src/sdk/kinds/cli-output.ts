import { formatBytes, MiB } from '../../base/limits.js';
import { nextTurn } from '../waiting.js';

type Channel = 'stdout' | 'stderr';

/** Far below the frame limit, and never half of a character. */
const PIECES = /[^]{1,32768}/gu;

const MOST_WAITING_BYTES = 16 * MiB;
/** What it costs to keep a write apart from the one before. */
const ENTRY_BYTES = 64;

/**
 * What a command has written and its reader has not taken yet. A writer that gets too far ahead
 * is cut off, and the reader is told so after the last that was kept. Writes that follow each other travel as one.
 */
export class CliOutput implements AsyncIterable<Partial<Record<Channel, string>>> {
  #waiting: { readonly channel: Channel; text: string }[] = [];
  #taken: Promise<void> | undefined;
  #onTaken: (() => void) | undefined;
  #onChange: (() => void) | undefined;
  #waitingBytes = 0;
  #isClosed = false;
  #hasOverflowed = false;

  /** Resolves when the reader has taken it. After the close it is dropped. */
  write(channel: Channel, text: string): Promise<void> {
    const written = String(text);
    if (written !== '' && !this.#isClosed && this.#waitingBytes > MOST_WAITING_BYTES) {
      this.#hasOverflowed = true;
      this.close();
    }
    // Not at once: a loop that writes for ever must let the process hear that it is to stop.
    if (this.#isClosed) return nextTurn();
    const last = this.#waiting.at(-1);
    this.#waitingBytes += Buffer.byteLength(written) + (last?.channel === channel ? 0 : ENTRY_BYTES);
    if (last?.channel === channel) last.text += written;
    else if (written !== '') this.#waiting.push({ channel, text: written });
    this.#onChange?.();
    return (this.#taken ??= new Promise((resolve) => (this.#onTaken = resolve)));
  }

  close(): void {
    this.#isClosed = true;
    this.#onChange?.();
    this.#onTaken?.();
  }

  async *[Symbol.asyncIterator]() {
    while (!this.#isClosed || this.#waiting.length > 0) {
      if (this.#waiting.length === 0) await new Promise<void>((resolve) => (this.#onChange = resolve));
      const batch = this.#waiting;
      this.#waiting = [];
      this.#waitingBytes = 0;
      this.#taken = undefined;
      this.#onTaken?.();
      for (const { channel, text } of batch)
        for (const [piece] of text.matchAll(PIECES)) yield { [channel]: piece };
    }
    if (this.#hasOverflowed) {
      throw new RangeError(
        `The command wrote more than ${formatBytes(MOST_WAITING_BYTES)} ahead of its reader, so its output ends here. Await ctx.stdout and ctx.stderr.`,
      );
    }
  }
}
