import { KiB } from '../../base/limits.js';

/** The part of a writable stream that frames need. */
export interface FrameSink {
  write(text: string, written: () => void): unknown;
}

/** Writes lines, all those of one tick in one system call. Errors are left to the sink's owner. */
export class FrameWriter {
  #batch = '';
  /** The last frame of the batch, while it may still grow. */
  #open: { readonly owner: object; readonly ending: string } | undefined;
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
    this.#closeFrame();
    this.#add(`${frame}\n`);
  }

  /** Writes the beginning of a frame. `ending` follows as soon as another frame is written, or the batch goes out. */
  begin(owner: object, beginning: string, ending: string): void {
    this.#closeFrame();
    this.#open = { owner, ending };
    this.#add(beginning);
  }

  /** Adds to the frame that `owner` began. False if that has ended. */
  extend(owner: object, text: string): boolean {
    if (this.#open?.owner !== owner) return false;
    this.#add(text);
    return true;
  }

  flush(): void {
    this.#closeFrame();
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
    this.#open = undefined;
    this.#batch = '';
    this.#advance(this.#queued);
  }

  #add(text: string): void {
    this.#batch += text;
    this.#queued += text.length;
    if (this.#batch.length >= this.batchLength) {
      this.flush();
    } else if (!this.#scheduled) {
      this.#scheduled = true;
      process.nextTick(this.#flushScheduled);
    }
  }

  #closeFrame(): void {
    if (!this.#open) return;
    this.#batch += `${this.#open.ending}\n`;
    this.#queued += this.#open.ending.length + 1;
    this.#open = undefined;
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
