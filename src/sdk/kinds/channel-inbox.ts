import type { InboundMessageInput } from '../../contract/kinds/channels.js';
import { PillionError } from '../../protocol/errors.js';
import { formatBytes, MiB } from '../../protocol/limits.js';
import { callBack } from '../callbacks.js';
import { describeFailure, warn } from '../failures.js';
import { outliveRefusals } from '../superseded.js';
import type { Context } from '../types.js';

const MOST_WAITING = 1_000;
const MOST_WAITING_BYTES = 16 * MiB;

/** The messages of one run of a channel, on their way to the host one at a time. */
export class Inbox {
  #last = Promise.resolve();
  #waiting = 0;
  #waitingBytes = 0;
  #refused = 0;
  #count = 0;
  /** The messages up to this number go without waiting for the host to finish the one before. */
  #handedOver = 0;
  #stopWaiting: (() => void) | undefined;
  #isClosed = false;

  constructor(
    private readonly id: string,
    private readonly ctx: Context,
  ) {}

  /** Moves the messages that are waiting to the host's queue, which outlasts this process. */
  handOver(): Promise<void> {
    this.#handedOver = this.#count;
    this.#stopWaiting?.();
    return this.#last;
  }

  /** Hands over what is left, and refuses any more. */
  close(): Promise<void> {
    this.#isClosed = true;
    return this.handOver();
  }

  receive(message: InboundMessageInput): Promise<void> {
    const taken = this.#enqueue(message);
    // Also for a listener that does not await it: its message must neither vanish unreported nor end the process.
    taken.catch((thrown) => this.#report(thrown));
    return taken;
  }

  /** A whole queue that is refused at once makes one line. */
  #report(thrown: unknown): void {
    if (this.#refused++ > 0) return;
    setImmediate(() => {
      const count = this.#refused === 1 ? 'A message' : `${this.#refused} messages`;
      this.#refused = 0;
      warn(`${count} of the channel "${this.id}" did not reach the host: ${describeFailure(thrown)}`);
    });
  }

  async #enqueue(message: InboundMessageInput): Promise<void> {
    if (this.#isClosed) throw this.#stopped();
    // Serialized now: the caller may change the message while it waits.
    const json = JSON.stringify(message) ?? 'null';
    const bytes = Buffer.byteLength(json);
    if (this.#waiting >= MOST_WAITING || this.#waitingBytes + bytes > MOST_WAITING_BYTES) throw this.#full();
    this.#waiting++;
    this.#waitingBytes += bytes;
    try {
      await new Promise((resolve, reject) => {
        const number = ++this.#count;
        this.#last = this.#last.then(() => {
          const handOver = number <= this.#handedOver;
          const address = { kind: 'channels', id: this.id, callback: 'receive', handOver };
          const sent = callBack(this.ctx, address, JSON.parse(json)).then(resolve, reject);
          return handOver ? sent : new Promise((next) => void sent.then((this.#stopWaiting = next)));
        });
        if (this.ctx.signal.aborted) void this.handOver();
      });
    } finally {
      this.#waiting--;
      this.#waitingBytes -= bytes;
    }
  }

  #stopped(): PillionError {
    outliveRefusals();
    return new PillionError('FENCED', {
      message: `The channel "${this.id}" has been stopped, so the host has not taken the message.`,
      hint: 'Leave it unacknowledged, for the next start to fetch.',
    });
  }

  #full(): PillionError {
    return new PillionError('LIMIT_EXCEEDED', {
      message: `The channel "${this.id}" is ${MOST_WAITING} messages or ${formatBytes(MOST_WAITING_BYTES)} ahead of the host, which has not taken this one.`,
      hint: 'Await ctx.receive before reading more.',
    });
  }
}
