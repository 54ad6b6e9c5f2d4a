import {
  SdkHttpError,
  StreamableHTTPClientTransport,
  type FetchLike,
  type JSONRPCMessage,
  type JSONRPCRequest,
  type JSONRPCResponse,
} from '@modelcontextprotocol/client';
import { unlessAborted } from '../../../base/signals.js';
import { SessionLostError, type Channel, type Exchange, type Listener } from './channel.js';
import { interrupted, textOf, toRelayError } from './failures.js';
import type { ServerFetch } from './server-fetch.js';

const backoff = { reconnectionDelayGrowFactor: 2, maxReconnectionDelay: 30_000 };
/** For the stream of an answer, which a caller waits for. */
const resuming = { ...backoff, initialReconnectionDelay: 250, maxRetries: 3 };
/** For the stream of notifications. */
const reopening = { ...backoff, initialReconnectionDelay: 1000, maxRetries: 10 };
/** A stream that is left to end by itself after its answer keeps its connection for the next request. */
const LINGER_MS = 1000;

/**
 * Streamable HTTP, of either era. Each message gets a transport of its own, which costs no connection: a shared one
 * does not tell which request an error, or a question of the server's, belongs to.
 */
export class HttpChannel implements Channel {
  isLost = false;
  protocolVersion: string | undefined;
  #sessionId: string | undefined;
  #listening: StreamableHTTPClientTransport | undefined;

  constructor(
    private readonly url: URL,
    private readonly server: ServerFetch,
    private readonly listener: Listener,
  ) {}

  async request(message: JSONRPCRequest, { signal, headers, ask }: Exchange): Promise<JSONRPCResponse> {
    const fetch = this.server.fetcher(ask);
    let isStream = false;
    const transport = await this.#open(resuming, async (url, init) => {
      const response = await fetch(url, init);
      isStream = /event-stream/i.test(response.headers.get('content-type') ?? '');
      return response;
    });
    const exchange = () =>
      new Promise<JSONRPCResponse>((resolve, reject) => {
        let problem: Error | undefined;
        transport.onerror = (error) => (problem ??= error);
        transport.onmessage = (received) => {
          if ('method' in received) this.listener.message(received, message);
          // A server that could not read the request does not know its id.
          else if (received.id === message.id || 'error' in received)
            resolve({ ...received, id: message.id });
        };
        const onRequestStreamEnd = () =>
          reject(problem && 'issues' in problem ? toRelayError(problem) : interrupted(problem));
        transport.send(message, { headers, onRequestStreamEnd }).then(() => {
          if (!isStream) reject(new Error('The server took the request, and sent no answer to it.'));
        }, reject);
      });
    try {
      const response = await unlessAborted(signal, exchange);
      if (message.method === 'initialize') this.#sessionId = transport.sessionId;
      setTimeout(() => void transport.close(), LINGER_MS).unref();
      return response;
    } catch (thrown) {
      // In the new era, this is also how a request is cancelled.
      await transport.close();
      if (!this.#isForgotten(thrown)) throw thrown;
      this.isLost = true;
      throw new SessionLostError(toRelayError(thrown).message);
    }
  }

  async send(message: JSONRPCMessage): Promise<void> {
    const isInitialized = 'method' in message && message.method === 'notifications/initialized';
    const transport = await (isInitialized ? this.#listen() : this.#open());
    await transport.send(message);
  }

  async close(): Promise<void> {
    await this.#listening?.close();
    await (await this.#open()).terminateSession().catch(() => {});
  }

  /** The transport that sends `notifications/initialized` opens the stream of notifications. Not every server has one. */
  async #listen(): Promise<StreamableHTTPClientTransport> {
    const fetch = this.server.fetcher();
    let wasOpen = false;
    let failures = 0;
    const transport = await this.#open(reopening, async (url, init) => {
      if (init?.method !== 'GET') return fetch(url, init);
      // What it has missed by then, only a new session makes up for.
      if (++failures === reopening.maxRetries) this.isLost = true;
      const response = await fetch(url, init);
      if (response.ok) [wasOpen, failures] = [true, 0];
      else if (wasOpen && [400, 404].includes(response.status) && !this.isLost) {
        this.isLost = true;
        this.listener.forgotten();
      }
      return response;
    });
    transport.onmessage = (message) => this.listener.message(message);
    return (this.#listening = transport);
  }

  async #open(
    reconnectionOptions = resuming,
    fetch: FetchLike = this.server.fetcher(),
  ): Promise<StreamableHTTPClientTransport> {
    const transport = new StreamableHTTPClientTransport(this.url, {
      fetch,
      sessionId: this.#sessionId,
      protocolVersion: this.protocolVersion,
      reconnectionOptions,
    });
    await transport.start();
    return transport;
  }

  /** The specification says 404. Servers that follow the official examples say 400. */
  #isForgotten(thrown: unknown): boolean {
    if (this.#sessionId === undefined || !(thrown instanceof SdkHttpError)) return false;
    return (
      thrown.status === 404 ||
      (thrown.status === 400 && /session[ -]?id|not initialized/i.test(textOf(thrown)))
    );
  }
}
