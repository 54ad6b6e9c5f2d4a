import type { InboundMessageInput, OutboundMessage, SendReceipt } from '../../contract/kinds/channels.js';
import { within } from '../../base/clock.js';
import type { OperationHandler, Registration } from '../contributions.js';
import type { Awaitable, Context } from '../types.js';
import { registerBackgroundService } from './background-services.js';
import { Inbox } from './channel-inbox.js';
import { membersOf } from './members.js';

export interface ChannelContext extends Context {
  /**
   * Hands a message to the host, after those before it. It resolves when the host has taken the message, so that is
   * the time to acknowledge it to the network. If it rejects, the host has not taken it.
   * When the channel stops, those that are waiting move to the host's queue. They too resolve only when taken.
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

/** How long a send waits for the first start. */
const START_WAIT_MS = 5_000;
/** How long a stop waits for the sends under way. By default the host gives the whole stop 2.5 s. */
const SENDS_WAIT_MS = 2_000;
/** How long it waits, meanwhile, for the host to take the messages that are waiting. */
const MESSAGES_WAIT_MS = 1_000;

export function registerChannel(channel: Channel, id: string): Registration {
  const members = membersOf(channel, ['label', 'aliases', 'meta', 'capabilities', 'start', 'stop', 'send']);
  const { start = () => {}, stop, send } = members;
  const isWellFormed = typeof start === 'function' && (stop === undefined || typeof stop === 'function');
  if (!isWellFormed || !(members.start ?? stop)) return members;

  // Calls come from the cutover on, and the start only after the predecessor's stop.
  let markUp = () => {};
  let starting: Promise<void> | undefined = new Promise((resolve) => {
    markUp = () => resolve((starting = undefined));
  });
  let inbox: Inbox | undefined;
  let settling: Promise<unknown> | undefined;
  const settle = () => inbox && within(MESSAGES_WAIT_MS, inbox.settle());
  const life = registerBackgroundService({
    async start(ctx) {
      settling = undefined;
      const its = (inbox = new Inbox(id, ctx));
      // One that hears messages is connected, and its start may be waiting for the host's reply to them.
      const receive: ChannelContext['receive'] = (message) => (markUp(), its.receive(message));
      try {
        await start(Object.assign(ctx, { receive }));
      } catch (thrown) {
        void its.close();
        throw thrown;
      } finally {
        markUp();
      }
    },
    async stop(ctx) {
      // First, so that they can still be acknowledged. A connection may bring more while it closes.
      await Promise.all([settling ?? settle(), inbox?.handOver()]);
      try {
        await stop?.(ctx);
      } finally {
        await inbox?.close();
      }
    },
  });
  if (typeof send !== 'function') return { ...members, ...life };

  const sending = new Set<Promise<unknown>>();
  return {
    ...members,
    ...life,
    async send(message: OutboundMessage, ctx: Context) {
      if (starting) await within(START_WAIT_MS, starting);
      ctx.signal.throwIfAborted();
      const sent = Promise.resolve(send(message, ctx));
      const ended: Promise<unknown> = new Promise((resolve) => {
        ctx.signal.addEventListener('abort', resolve);
        sent.then(resolve, resolve);
      }).then(() => sending.delete(ended));
      sending.add(ended);
      return sent;
    },
    async stop(input: unknown, ctx: Context) {
      settling = settle();
      if (sending.size > 0) await within(SENDS_WAIT_MS, Promise.all(sending));
      return (life.stop as OperationHandler)(input, ctx);
    },
  };
}
