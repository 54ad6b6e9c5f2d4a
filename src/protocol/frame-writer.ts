import { KiB } from './limits.js';

/** The part of a writable stream that frames need. */
export interface FrameSink {
  write(text: string, written: () => void): unknown;
}

/** Writes lines, all those of one tick in one system call. Errors are left to the sink's owner. */
export class FrameWriter {
  #batch = '';
  #scheduled = false;
  #queued = 0;
  #written = 0;
  #waiters: { readonly upTo: number; readonly resolve: () => void }[] = [];

  /** @param batchLength A batch this large goes out at once: waiting would only keep the reader idle. */
  constructor(
    private readonly sink: FrameSink,
    private readonly batchLength = 32 * KiB,
  ) {}

  /** Characters that the other end has not taken yet. */
  get backlog(): number {
    return this.#queued - this.#written;
  }

  write(frame: string): void {
    this.#batch += `${frame}\n`;
    this.#queued += frame.length + 1;
    if (this.#batch.length >= this.batchLength) {
      this.flush();
    } else if (!this.#scheduled) {
      this.#scheduled = true;
      process.nextTick(this.#flushScheduled);
    }
  }

  flush(): void {
    if (this.#batch === '') return;
    const batch = this.#batch;
    const upTo = this.#queued;
    this.#batch = '';
    this.sink.write(batch, () => this.#advance(upTo));
  }

  /** Resolves when all that was written so far has left this process, or never can. */
  drained(): Promise<void> {
    if (this.backlog === 0) return Promise.resolve();
    return new Promise((resolve) => this.#waiters.push({ upTo: this.#queued, resolve }));
  }

  /** Gives up on what is unwritten, and releases those who wait for it. */
  discard(): void {
    this.#batch = '';
    this.#advance(this.#queued);
  }

  readonly #flushScheduled = (): void => {
    this.#scheduled = false;
    this.flush();
  };

  #advance(upTo: number): void {
    this.#written = Math.max(this.#written, upTo);
    while (this.#waiters[0] && this.#waiters[0].upTo <= this.#written) this.#waiters.shift()?.resolve();
  }
}
