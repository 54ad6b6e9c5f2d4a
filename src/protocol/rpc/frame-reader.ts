import type { Readable } from 'node:stream';
import type { ThreadBudget } from '../../base/thread-budget.js';
import { MiB } from '../../base/limits.js';
import { LineSplitter, LineTooLongError } from './line-splitter.js';

export interface LineHandlers {
  readonly budget: ThreadBudget;
  /** Returns whether the host had asked for the line. Any other is charged to the budget. */
  line(text: string, bytes: number, isUtf8: boolean): boolean;
  /** The input has ended, and every line of it was handed on. */
  end(): void;
  tooLong(): void;
}

// A flood from one sidecar gets this many lines per turn of the event loop, then others have theirs.
const LINES_PER_TURN = 256;
/** A line counts once more for each so many bytes. */
const LINE_BYTES = 256;
const UNASKED_WEIGHT = 4;
/** What is taken from the pipe during a pause. As bytes, it costs the host far less than its messages would. */
const READ_AHEAD_BYTES = 14 * MiB;

/** Hands on the lines of a pipe. While it holds too many back the pipe is paused, so the writer feels it. */
export class FrameReader {
  /** Whether a pause has ever reached the writer. */
  wasFull = false;
  readonly #splitter: LineSplitter;
  #linesLeft = LINES_PER_TURN;
  #resting = false;
  #paused = false;
  #readsAhead = false;
  #pumping = false;
  #ended = false;
  #hurried = false;
  #closed = false;

  constructor(
    private readonly input: Readable,
    frameBytes: number,
    private readonly handlers: LineHandlers,
  ) {
    this.#splitter = new LineSplitter(frameBytes);
    input.on('data', (chunk: Buffer) => {
      if (this.#closed) return;
      this.#splitter.push(chunk);
      this.#pump();
    });
    const end = () => {
      this.#ended = true;
      this.hurry();
    };
    input.on('end', end).on('close', end).on('error', end);
  }

  /** @param readsAhead Whether the pipe is still emptied meanwhile, within a bound. */
  setPaused(paused: boolean, readsAhead = false): void {
    this.#readsAhead = readsAhead;
    if (paused === this.#paused) return;
    this.#paused = paused;
    if (!paused) queueMicrotask(() => this.#pump());
  }

  /** The writer is gone. What it left is bounded by the pipe, and is no longer held back. */
  hurry(): void {
    this.#hurried = true;
    this.#pump();
  }

  close(): void {
    this.#closed = true;
    this.input.destroy();
  }

  #pump(): void {
    if (this.#pumping || this.#closed) return;
    this.#pumping = true;
    try {
      const isDry = this.#handOn();
      if (!isDry && !this.#mayReadAhead()) this.input.pause();
      else if (isDry && this.#ended) this.#finish();
      else if (this.input.isPaused()) this.input.resume();
    } catch (error) {
      if (!(error instanceof LineTooLongError)) throw error;
      this.close();
      this.handlers.tooLong();
    } finally {
      this.#pumping = false;
    }
  }

  /** Some writers give up at a full pipe. One that has met it once and gone on need not fill the host's memory again. */
  #mayReadAhead(): boolean {
    if (!this.#readsAhead) return false;
    this.wasFull ||= this.#splitter.unreadBytes > READ_AHEAD_BYTES;
    return !this.wasFull;
  }

  /** Returns whether the splitter has run dry. */
  #handOn(): boolean {
    const { budget } = this.handlers;
    while (!this.#closed && (this.#hurried || !(this.#paused || this.#resting))) {
      const began = performance.now();
      const line = this.#splitter.next();
      if (line === undefined) return true;
      const { lineBytes, isUtf8 } = this.#splitter;
      const wasAsked = this.handlers.line(line, lineBytes, isUtf8);
      // What follows from an answer is the host's own work.
      if (wasAsked) budget.stopMeter(began);
      else budget.chargeSince(began);
      this.#linesLeft -= (wasAsked ? 1 : UNASKED_WEIGHT) + lineBytes / LINE_BYTES;
      if (this.#resting) continue;
      if (!wasAsked && budget.isOverdrawn) this.#rest((resume) => void budget.rest().then(resume));
      else if (this.#linesLeft <= 0) this.#rest(setImmediate);
    }
    return false;
  }

  #rest(until: (resume: () => void) => void): void {
    this.#resting = true;
    until(() => {
      this.#resting = false;
      this.#linesLeft = LINES_PER_TURN;
      this.#pump();
    });
  }

  #finish(): void {
    const last = this.#splitter.rest();
    if (last !== undefined) this.handlers.line(last, this.#splitter.lineBytes, this.#splitter.isUtf8);
    this.#closed = true;
    this.handlers.end();
  }
}
