import type { InboundMessageInput } from '../../contract/kinds/channels.js';
import { PillionError } from '../../base/errors.js';
import { jsonProblem } from '../../base/json.js';
import { formatBytes, MiB } from '../../base/limits.js';
import { answerTo, callBack, handOver } from '../callbacks.js';
import { describeFailure, outliveRefusals, warn } from '../failures.js';
import type { Context } from '../types.js';

const MOST_WAITING = 1_000;
const MOST_WAITING_BYTES = 16 * MiB;
/** Well within one frame. */
const BATCH_BYTES = 4 * MiB;

interface Waiting {
  readonly message: unknown;
  readonly bytes: number;
  resolve(this: void, answer?: unknown): void;
  reject(this: void, error: unknown): void;
}

/** The messages of one run of a channel, on their way to the host one at a time. */
export class Inbox {
  readonly #queue: Waiting[] = [];
  #handedOver: Promise<unknown> = Promise.resolve();
  /** Settles when the host has taken or refused all that was sent so far. */
  #answered: Promise<unknown> = Promise.resolve();
  #isDelivering = false;
  #waiting = 0;
  #waitingBytes = 0;
  #refused = 0;
  #isClosed = false;

  constructor(
    private readonly id: string,
    private readonly ctx: Context,
  ) {}

  get #address() {
    return { kind: 'channels', id: this.id, callback: 'receive' };
  }

  /** Moves the messages that are waiting to the host's queue, which outlasts this process. In batches: a stop has little time. */
  async handOver(): Promise<void> {
    while (this.#queue.length > 0) {
      let bytes = 0;
      const end = this.#queue.findIndex((it, index) => (bytes += it.bytes) > BATCH_BYTES && index > 0);
      const batch = this.#queue.splice(0, end < 0 ? Infinity : end);
      this.#handedOver = this.#handedOver.then(() => this.#send(batch));
    }
    await this.#handedOver;
  }

  /** Hands over, and resolves when the host has taken or refused every message. */
  async settle(): Promise<void> {
    await this.handOver();
    await this.#answered;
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
    const problem = jsonProblem(message, 'message');
    if (problem !== undefined) {
      const hint = 'Correct that field. The host has not taken the message.';
      throw new PillionError('INVALID_PARAMS', { message: problem, hint });
    }
    // Serialized now: the caller may change the message while it waits.
    const json = JSON.stringify(message) ?? 'null';
    const bytes = Buffer.byteLength(json);
    if (this.#waiting >= MOST_WAITING || this.#waitingBytes + bytes > MOST_WAITING_BYTES) throw this.#full();
    this.#waiting++;
    this.#waitingBytes += bytes;
    try {
      await new Promise((resolve, reject) => {
        this.#queue.push({ message: JSON.parse(json), bytes, resolve, reject });
        void (this.ctx.signal.aborted ? this.handOver() : this.#deliver());
      });
    } finally {
      this.#waiting--;
      this.#waitingBytes -= bytes;
    }
  }

  async #deliver(): Promise<void> {
    if (this.#isDelivering) return;
    this.#isDelivering = true;
    while (this.#queue.length > 0) {
      // No message may overtake those that are being handed over.
      const handedOver = this.#handedOver;
      await handedOver;
      const next = handedOver === this.#handedOver && this.#queue.shift();
      if (!next) continue;
      const answered = callBack(this.ctx, this.#address, next.message).then(next.resolve, next.reject);
      this.#answered = this.#answered.then(() => answered);
      await answered;
    }
    this.#isDelivering = false;
  }

  async #send(batch: readonly Waiting[]): Promise<void> {
    const messages = batch.map(({ message }) => message);
    const tickets = await handOver(this.ctx, this.#address, messages).catch((error: unknown) =>
      batch.map(() => error),
    );
    for (const [index, { resolve, reject }] of batch.entries()) {
      const ticket = tickets[index];
      if (typeof ticket !== 'number') reject(ticket);
      // A place in the queue is not yet an answer. They come in order, so one request at a time will do.
      else
        this.#answered = this.#answered.then(() =>
          answerTo(this.ctx, this.#address, ticket).then(resolve, reject),
        );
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
