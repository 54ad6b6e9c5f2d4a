import * as z from 'zod/mini';
import { PillionError } from '../../base/errors.js';
import { functionOf } from '../../base/options.js';
import { jsonObject, name, optionalText } from '../schemas/primitives.js';
import { defineKind, type CallbackContext } from '../kind.js';
import { services } from './background-services.js';
import { identifier, optionalShownText } from './shown-text.js';

const openObject = z._default(jsonObject, () => ({}));

const descriptor = z.strictObject({
  id: identifier,
  label: optionalShownText,
  aliases: z.optional(z.array(identifier)),
  /** For the host's catalogue of channels. */
  meta: openObject,
  /** What it can do, such as `{ media: true }`. */
  capabilities: openObject,
});

const addressing = { accountId: optionalText, threadId: optionalText };

const inbound = z.looseObject({
  /** The network's own id for it. With one, the host takes a message once, however often it is offered. */
  id: z.optional(name),
  from: name,
  /** Where an answer goes, if not to the sender: a group, say. */
  conversation: z.optional(name),
  text: z._default(z.string(), ''),
  ...addressing,
});
export type InboundMessageInput = z.input<typeof inbound>;
export type InboundMessage = z.output<typeof inbound> & { readonly channel: string };

const outbound = z.looseObject({
  to: name,
  text: z._default(z.string(), ''),
  mediaUrl: optionalText,
  replyTo: optionalText,
  ...addressing,
});
export type OutboundMessage = z.output<typeof outbound>;

const receipt = z.prefault(z.looseObject({ messageId: optionalText }), {});
export type SendReceipt = z.output<typeof receipt>;

export interface InboundContext {
  /** The id of the extension. It comes from the connection, so it cannot be forged. */
  readonly extension: string;
  /** Sends to the message's conversation, through whichever process serves the channel by then. */
  reply(this: void, answer: string | Partial<OutboundMessage>): Promise<SendReceipt>;
}

type OnMessage = (message: InboundMessage, context: InboundContext) => unknown;

const options = z.strictObject({
  /** A message is taken when this resolves, and its channel holds back the next until then. A throw refuses it. */
  onMessage: z.optional(functionOf<OnMessage>()),
});

async function receive(
  message: z.output<typeof inbound>,
  { contribution, options: { onMessage }, host }: CallbackContext<unknown, z.output<typeof options>>,
): Promise<void> {
  const { id: channel, extension } = contribution;
  if (!onMessage) {
    throw new PillionError('FEATURE_UNAVAILABLE', {
      extension,
      message: `The channel "${channel}" has a message, and this host takes none.`,
      hint: 'Give the host a contributions.channels.onMessage option.',
    });
  }
  const { id: replyTo, from, conversation: to = from, accountId, threadId } = message;
  const reply: InboundContext['reply'] = (answer) => {
    const content = typeof answer === 'string' ? { text: answer } : answer;
    return host.invoke('channels', channel, {
      to,
      replyTo,
      accountId,
      threadId,
      ...content,
    }) as Promise<SendReceipt>;
  };
  // It is the host's word, and a host may well pass a message on to a command as its sender.
  const { authorized: _claimed, ...fields } = message;
  await onMessage({ ...fields, channel }, { extension, reply });
}

const { status, start, stop } = services.operations;

export const channels = defineKind({
  noun: 'channel',
  descriptor,
  idField: 'id',
  operations: {
    send: { input: outbound, output: receipt, optional: true },
    status,
    start: { ...start, optional: true },
    stop: { ...stop, optional: true },
  },
  defaultOperation: 'send',
  options,
  conflicts: { normalize: (id) => id.trim().toLowerCase(), aliases: ({ aliases }) => aliases },
  lifecycle: { start: 'start', stop: 'stop' },
  callbacks: {
    receive: {
      input: inbound,
      answer: receive,
      inOrder: true,
      // Some networks number the messages of each conversation apart.
      keyOf: ({ id, accountId, from, conversation = from }: z.output<typeof inbound>) =>
        id && JSON.stringify([accountId, conversation, id]),
    },
  },
});
