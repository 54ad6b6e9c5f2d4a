import {
  PROTOCOL_VERSION_META_KEY,
  type JSONRPCMessage,
  type JSONRPCNotification,
  type JSONRPCRequest,
  type JSONRPCResponse,
} from '@modelcontextprotocol/client';
import { isRecord } from '../../../base/json.js';
import type { RemoteServer } from '../config/entry.js';
import { SessionLostError, type Channel, type Exchange, type Listener } from './channel.js';
import { RelayError, rpcErrorIn, toRelayError } from './failures.js';
import { HttpChannel } from './http-channel.js';
import type { Ask } from './oauth/sign-in.js';
import type { ServerFetch } from './server-fetch.js';
import { SseChannel } from './sse-channel.js';

const INITIALIZED = { jsonrpc: '2.0', method: 'notifications/initialized' } as const;
/** The errors of the new era, whose servers have no other transport. */
const NEW_ERRORS = [-32020, -32021, -32022];
/** Every request waits for a renewal, so it cannot hang on the deadline of one. */
const RENEWAL_TIMEOUT_MS = 30_000;

export const isNewEra = (message: JSONRPCRequest) =>
  message.params?._meta?.[PROTOCOL_VERSION_META_KEY] !== undefined;

/** To the host, one lasting session, though the server may forget its own any number of times. */
export class Session {
  #channel: Channel;
  /** Requests wait for it, so that none overtakes the handshake. It never rejects. */
  #opening: Promise<unknown> = Promise.resolve();
  #renewal: Promise<void> | undefined;
  #initialize: JSONRPCRequest | undefined;
  /** What a new session has to be told again. */
  readonly #settings = new Map<string, JSONRPCRequest>();
  readonly #listener: Listener;

  constructor(
    private readonly remote: RemoteServer,
    private readonly server: ServerFetch,
    onMessage: Listener['message'],
  ) {
    this.#listener = { message: onMessage, forgotten: () => void this.#renew(undefined).catch(() => {}) };
    this.#channel = this.#channelFor('http');
  }

  async request(message: JSONRPCRequest, exchange: Exchange): Promise<JSONRPCResponse> {
    if (message.method === 'initialize') return this.#first(this.#handshake(message, exchange));
    for (let isRepeat = false; ; isRepeat = true) {
      await this.#opening;
      if (this.#channel.isLost) await this.#renew(exchange.ask);
      try {
        const response = await this.#channel.request(message, exchange);
        if ('result' in response) this.#remember(message);
        return response;
      } catch (thrown) {
        if (isRepeat || !(thrown instanceof SessionLostError)) throw thrown;
      }
    }
  }

  /** What belongs to a session that is over means nothing in the next. */
  async send(message: JSONRPCNotification | JSONRPCResponse): Promise<void> {
    if (this.#channel.isLost) return;
    const sent = this.#channel.send(message);
    await ('method' in message && message.method === INITIALIZED.method ? this.#first(sent) : sent);
  }

  close(): Promise<void> {
    return this.#channel.close();
  }

  #first<T>(step: Promise<T>): Promise<T> {
    this.#opening = step.catch(() => {});
    return step;
  }

  /** A URL does not say which transport it takes, and entries often name the wrong one. */
  async #handshake(message: JSONRPCRequest, exchange: Exchange): Promise<JSONRPCResponse> {
    const { transport } = this.remote;
    try {
      return await this.#initializeOn(transport, message, exchange);
    } catch (thrown) {
      const { status = 0, reason } = toRelayError(thrown).data;
      const mayBeOther =
        [400, 404, 405, 406].includes(status) || (transport === 'sse' && reason === 'protocol');
      if (!mayBeOther || NEW_ERRORS.includes(rpcErrorIn(thrown)?.code ?? 0)) throw thrown;
      return this.#initializeOn(transport === 'http' ? 'sse' : 'http', message, exchange).catch(
        (second: unknown) => {
          throw rpcErrorIn(second) || toRelayError(second).data.reason === 'sign-in' ? second : thrown;
        },
      );
    }
  }

  async #initializeOn(transport: RemoteServer['transport'], message: JSONRPCRequest, exchange: Exchange) {
    const channel = this.#channelFor(transport);
    let unused = channel;
    try {
      const response = await channel.request(message, exchange);
      if ('error' in response) return response;
      const { protocolVersion } = response.result;
      channel.protocolVersion = typeof protocolVersion === 'string' ? protocolVersion : undefined;
      [unused, this.#channel, this.#initialize] = [this.#channel, channel, message];
      return response;
    } finally {
      void unused.close();
    }
  }

  #renew(ask: Ask | undefined): Promise<void> {
    return (this.#renewal ??= this.#first(this.#reopen(ask)).finally(() => (this.#renewal = undefined)));
  }

  async #reopen(ask: Ask | undefined): Promise<void> {
    const exchange = { ask, signal: AbortSignal.timeout(RENEWAL_TIMEOUT_MS) };
    const response = await this.#handshake(this.#initialize as JSONRPCRequest, exchange).catch(
      (thrown: unknown) => {
        if (!exchange.signal.aborted) throw thrown;
        const hint = 'Finish the sign-in, if one is open, and try again.';
        throw new RelayError(`No new session was opened within ${RENEWAL_TIMEOUT_MS} ms.`, {
          reason: 'unreachable',
          hint,
        });
      },
    );
    if ('error' in response) throw new Error(`The server refused a new session: ${response.error.message}`);
    await this.#channel.send(INITIALIZED);
    for (const setting of this.#settings.values()) await this.#channel.request(setting, exchange);
    // It may be another version of the server.
    const { capabilities } = response.result;
    for (const list of ['tools', 'prompts', 'resources'].filter(
      (it) => isRecord(capabilities) && capabilities[it],
    ))
      this.#listener.message({
        jsonrpc: '2.0',
        method: `notifications/${list}/list_changed`,
      } satisfies JSONRPCMessage);
  }

  #remember(message: JSONRPCRequest): void {
    const key = JSON.stringify(message.params?.uri ?? null);
    if (message.method === 'resources/unsubscribe') this.#settings.delete(key);
    if (message.method === 'resources/subscribe' || message.method === 'logging/setLevel')
      this.#settings.set(key, message);
  }

  #channelFor(transport: RemoteServer['transport']): Channel {
    return new (transport === 'http' ? HttpChannel : SseChannel)(
      new URL(this.remote.url),
      this.server,
      this.#listener,
    );
  }
}
