import type { Item } from '../ports/peer.js';
import { toJson } from '../base/json.js';
import { KiB, wireLimits } from '../base/limits.js';
import type { NotificationMethod } from '../protocol/v2/methods.js';
import type { Chunk } from '../contract/schemas/provider.js';
import { assertFits, type Connection } from './connection.js';

/** With this much unwritten on stdout, no generator is pulled. */
const MOST_BACKLOG = 256 * KiB;

/** Where the chunks of one stream go: onto the wire, numbered, one for one, and as far as its credit lasts. */
export class Outlet {
  /** The number of the last chunk sent, or 0. */
  lastSeq = 0;
  protected closed = false;

  readonly #head: string;
  #nextSeq: number;
  #credit: number;
  #wake: (() => void) | undefined;

  constructor(
    protected readonly connection: Connection,
    protected readonly streamId: string,
    seqBase: number,
    credit = Infinity,
  ) {
    this.#head = headOf('extension/provider/stream/chunk', streamId);
    this.#nextSeq = seqBase > 1 ? seqBase : 1;
    this.#credit = credit;
  }

  /** Nothing if another chunk may be put. Otherwise, when to ask again. */
  blocked(): Promise<void> | undefined {
    if (this.#credit <= 0) return new Promise((resolve) => (this.#wake = resolve));
    const { writer } = this.connection;
    return writer.backlog > MOST_BACKLOG ? writer.drained() : undefined;
  }

  put(chunk: Chunk | Item): void {
    this.#credit -= this.write(toJson(chunk, 'chunk'), this.#nextSeq);
    this.lastSeq = this.#nextSeq++;
  }

  /** Returns the bytes that it has added to the wire. */
  protected write(chunkJson: string, seq: number): number {
    const frame = `${this.#head}${seq},"chunk":${chunkJson}}}`;
    this.connection.send(frame, 'A chunk');
    return Buffer.byteLength(frame);
  }

  /** Resolves when all that was put is sent. */
  async flush(): Promise<void> {}

  grant(bytes: number): void {
    this.#credit += bytes;
    this.#wake?.();
  }

  /** Nothing more is sent, and whoever waits for credit is let go. */
  close(): void {
    this.closed = true;
    this.#wake?.();
  }
}

/** All of a frame up to its number, which is the same for every chunk. */
function headOf(method: NotificationMethod, streamId: string): string {
  return `{"jsonrpc":"2.0","method":"${method}","params":{"streamId":${JSON.stringify(streamId)},"seq":`;
}

/** A larger chunk begins a frame of its own, so that it alone decides whether the frame fits. */
const LARGE_LENGTH = 64 * KiB;
const ENDING = ']}}';

/** Chunks that are ready in one tick share a frame. None waits for another, or changes places with any other message. */
export class BatchingOutlet extends Outlet {
  readonly #head = headOf('pillion/stream/chunks', this.streamId);
  #room = 0;

  protected override write(chunkJson: string, seq: number): number {
    const { writer } = this.connection;
    if (this.#room-- > 0 && chunkJson.length < LARGE_LENGTH && writer.extend(this, `,${chunkJson}`))
      return 1 + Buffer.byteLength(chunkJson);

    const beginning = `${this.#head}${seq},"chunks":[${chunkJson}`;
    assertFits(beginning + ENDING, 'A chunk');
    writer.begin(this, beginning, ENDING);
    this.#room = wireLimits.batchedChunks - 1;
    return Buffer.byteLength(beginning) + ENDING.length;
  }
}
