import type { InboundMessageInput, OutboundMessage, SendReceipt } from '../../contract/kinds/channels.js';
import { PillionError } from '../../protocol/errors.js';
import { formatBytes, MiB } from '../../protocol/limits.js';
import { callBack } from '../callbacks.js';
import type { Registration } from '../contributions.js';
import { printFailure } from '../failures.js';
import { outliveRefusals } from '../superseded.js';
import type { Awaitable, Context } from '../types.js';
import { registerBackgroundService } from './background-services.js';
import { membersOf } from './members.js';

export interface ChannelContext extends Context {
  /**
   * Hands a message to the host, after those before it. It resolves when the host has taken the message, so that is
   * the time to acknowledge it to the network. If it rejects, the host has not taken it.
   */
  receive(this: void, message: InboundMessageInput): Promise<void>;
}

export interface Channel {
  readonly label?: string;
  readonly aliases?: readonly string[];
  readonly meta?: Readonly<Record<string, unknown>>;
  readonly capabilities?: Readonly<Record<string, unknown>>;
  /** Return once it is connected, and listen in the background. `ctx.signal` aborts when it is to stop. */
  start?(ctx: ChannelContext): unknown;
  stop?(ctx: Context): unknown;
  send?(message: OutboundMessage, ctx: Context): Awaitable<SendReceipt | void>;
}

const MOST_WAITING = 1_000;
const MOST_WAITING_BYTES = 16 * MiB;

export function registerChannel(channel: Channel, id: string): Registration {
  const members = membersOf(channel, ['label', 'aliases', 'meta', 'capabilities', 'start', 'stop', 'send']);
  const { start = () => {}, stop } = members;
  if (typeof start !== 'function' || !(members.start ?? stop)) return members;
  const life = registerBackgroundService({
    start: (ctx) => start(Object.assign(ctx, { receive: new Inbox(id, ctx).receive })),
    stop,
  });
  return { ...members, ...life };
}

/** The messages of one run of a channel, on their way to the host one at a time. */
class Inbox {
  #last = Promise.resolve();
  #waiting = 0;
  #waitingBytes = 0;
  /** Rejects each message that waits for its turn. */
  readonly #queued = new Set<(error: Error) => void>();

  constructor(
    private readonly id: string,
    private readonly ctx: Context,
  ) {
    ctx.signal.addEventListener('abort', () => {
      for (const refuse of this.#queued) refuse(this.#stopped());
      this.#queued.clear();
    });
  }

  readonly receive = (message: InboundMessageInput): Promise<void> => {
    const taken = this.#enqueue(message);
    // Also for a listener that does not await it: its message must neither vanish unreported nor end the process.
    taken.catch((thrown) => printFailure(`A message of the channel "${this.id}"`, thrown));
    return taken;
  };

  async #enqueue(message: InboundMessageInput): Promise<void> {
    if (this.ctx.signal.aborted) throw this.#stopped();
    // Serialized now: the caller may change the message while it waits.
    const json = JSON.stringify(message) ?? 'null';
    const bytes = Buffer.byteLength(json);
    if (this.#waiting >= MOST_WAITING || this.#waitingBytes + bytes > MOST_WAITING_BYTES) throw this.#full();
    this.#waiting++;
    this.#waitingBytes += bytes;
    try {
      await new Promise((resolve, reject) => {
        this.#queued.add(reject);
        const address = { kind: 'channels', id: this.id, callback: 'receive' };
        this.#last = this.#last.then(async () => {
          if (this.#queued.delete(reject))
            await callBack(this.ctx, address, JSON.parse(json)).then(resolve, reject);
        });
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
