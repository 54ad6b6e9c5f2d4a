import type { OutboundMessage, SendReceipt } from '../../../contract/kinds/channels.js';
import { runAndReport } from '../../../sdk/failures.js';
import { registerChannel, type Channel } from '../../../sdk/kinds/channels.js';
import { processEnvironmentOf } from './runtime.js';
import { pick, type Contributed, type Fields, type Deps } from './deps.js';

type Send = (context: Fields) => Promise<SendReceipt | undefined>;

interface PluginChannel {
  readonly id: string;
  readonly meta?: Fields & Pick<Channel, 'label' | 'aliases'>;
  readonly capabilities?: Fields;
  readonly config?: {
    listAccountIds?(config: Fields): string[];
    resolveAccount?(config: Fields, accountId: string): Fields | undefined;
    isEnabled?(account: unknown, config: Fields): boolean;
    isConfigured?(account: unknown, config: Fields): boolean | Promise<boolean>;
  };
  readonly outbound?: {
    readonly sendText?: Send;
    readonly sendMedia?: Send;
    resolveTarget?(target: Fields): { ok: true; to: string } | { ok: false; error: Error };
  };
  readonly gateway?: { startAccount?(context: Fields): unknown; stopAccount?(context: Fields): unknown };
}

const USED_MEMBERS = ['id', 'meta', 'capabilities', 'config', 'outbound', 'gateway'];

export function channelsOf(
  deps: Deps,
  given: PluginChannel | { readonly plugin: PluginChannel },
): Contributed[] {
  const channel = 'plugin' in given ? given.plugin : given;
  const id = String(channel.id ?? '').trim();
  const idle = Object.keys(channel).filter((name) => !USED_MEMBERS.includes(name));
  if (idle.length > 0)
    deps.logger.warn(
      `These adapters of the channel "${id}" are not supported, and never called: ${idle.join(', ')}.`,
    );
  const definition: Channel = {
    ...pick(channel, 'meta', 'capabilities'),
    ...pick(channel.meta ?? {}, 'label', 'aliases'),
    ...(channel.outbound && { send: (message: OutboundMessage) => send(deps, channel, message) }),
    ...(channel.gateway && lifeOf(deps, channel)),
  };
  return [{ id, registration: registerChannel(definition, id) }];
}

function send(
  { config: cfg }: Deps,
  { outbound = {} }: PluginChannel,
  { replyTo, ...message }: OutboundMessage,
) {
  const name = message.mediaUrl === undefined ? 'sendText' : 'sendMedia';
  if (!outbound[name]) throw new Error(`The channel has no outbound.${name}.`);
  const target = outbound.resolveTarget?.({ cfg, ...pick(message, 'to', 'accountId'), mode: 'explicit' });
  if (target?.ok === false) throw target.error;
  return outbound[name]({ ...message, cfg, to: target?.to ?? message.to, replyToId: replyTo });
}

/** Every account that is enabled and configured runs for as long as the channel does. */
function lifeOf(
  deps: Deps,
  { id, config: accounts, gateway }: PluginChannel,
): Pick<Channel, 'start' | 'stop'> {
  const { config: cfg, logger: log } = deps;
  let running: Fields[] = [];
  return {
    async start({ signal: abortSignal, receive }) {
      running = [];
      for (const accountId of accounts?.listAccountIds?.(cfg) ?? ['default']) {
        const account = accounts?.resolveAccount?.(cfg, accountId);
        const isEnabled = accounts?.isEnabled?.(account, cfg) ?? account?.enabled !== false;
        if (!isEnabled || (await accounts?.isConfigured?.(account, cfg)) === false) continue;
        let status: Fields = { accountId };
        const context = {
          cfg,
          accountId,
          account,
          abortSignal,
          log,
          runtime: processEnvironmentOf(deps),
          getStatus: () => status,
          setStatus: (next: Fields) => (status = { ...status, ...next }),
          receive: (message: Parameters<typeof receive>[0]) => receive({ accountId, ...message }),
        };
        running.push(context);
        // It is not awaited: most return only when they are stopped.
        void runAndReport(`The account "${accountId}" of the channel "${id}"`, () =>
          gateway?.startAccount?.(context),
        );
      }
    },
    stop: () => Promise.all(running.map(async (context) => gateway?.stopAccount?.(context))),
  };
}
