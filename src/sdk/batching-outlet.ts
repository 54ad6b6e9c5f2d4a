import { KiB, wireLimits } from '../base/limits.js';
import { assertFits } from './connection.js';
import { headOf, Outlet } from './outlet.js';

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
