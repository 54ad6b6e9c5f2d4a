type Channel = 'stdout' | 'stderr';

/** Far below the frame limit, and never half of a character. */
const PIECES = /[^]{1,32768}/gu;

/**
 * What a command has written and its reader has not taken yet. As with a process's own stdout, only a writer
 * that awaits keeps it small. Writes that follow each other travel as one.
 */
export class CliOutput implements AsyncIterable<Partial<Record<Channel, string>>> {
  #waiting: { readonly channel: Channel; text: string }[] = [];
  #taken: Promise<void> | undefined;
  #onTaken: (() => void) | undefined;
  #onChange: (() => void) | undefined;
  #isClosed = false;

  /** Resolves when the reader has taken it. After the close it is dropped. */
  write(channel: Channel, text: string): Promise<void> {
    if (this.#isClosed) return Promise.resolve();
    const last = this.#waiting.at(-1);
    if (last?.channel === channel) last.text += text;
    else this.#waiting.push({ channel, text: String(text) });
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
      this.#taken = undefined;
      this.#onTaken?.();
      for (const { channel, text } of batch)
        for (const [piece] of text.matchAll(PIECES)) yield { [channel]: piece };
    }
  }
}
