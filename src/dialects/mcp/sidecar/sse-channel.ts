import {
  SSEClientTransport,
  SseError,
  type JSONRPCMessage,
  type JSONRPCRequest,
  type JSONRPCResponse,
  type RequestId,
} from '@modelcontextprotocol/client';
import { unlessAborted } from '../../../base/signals.js';
import { SessionLostError, type Channel, type Exchange, type Listener } from './channel.js';
import { httpError, interrupted } from './failures.js';
import type { Ask } from './oauth/sign-in.js';
import type { ServerFetch } from './server-fetch.js';

/** From the opening of the stream. A server of the newer transport may open one too, and never name an endpoint. */
const ENDPOINT_WAIT_MS = 5000;

/** The transport of 2024-11-05: one stream brings every answer, and the session ends with it. */
export class SseChannel implements Channel {
  isLost = false;
  protocolVersion: string | undefined;
  readonly #transport: SSEClientTransport;
  readonly #waiting = new Map<RequestId | undefined, (response: JSONRPCResponse) => void>();
  readonly #ended = new AbortController();
  #started: Promise<void> | undefined;
  #endpointWait: NodeJS.Timeout | undefined;
  /** That of the latest request. */
  #ask: Ask | undefined;

  constructor(
    url: URL,
    private readonly server: ServerFetch,
    listener: Listener,
  ) {
    this.#transport = new SSEClientTransport(url, { fetch: (to, init) => this.#fetch(to, init) });
    this.#transport.onmessage = (message) =>
      'method' in message ? listener.message(message) : this.#waiting.get(message.id)?.(message);
    // Left alone, the stream would reconnect into a session that nobody has initialized.
    this.#transport.onerror = (error) => error instanceof SseError && this.#end(interrupted(error));
  }

  async request(message: JSONRPCRequest, { signal, ask }: Exchange): Promise<JSONRPCResponse> {
    this.#ask = ask;
    const answered = new Promise<JSONRPCResponse>((resolve) => this.#waiting.set(message.id, resolve));
    try {
      return await unlessAborted(signal, () =>
        this.#whileOpen(() => this.send(message).then(() => answered)),
      );
    } finally {
      this.#waiting.delete(message.id);
    }
  }

  async send(message: JSONRPCMessage): Promise<void> {
    await this.#whileOpen(() => (this.#started ??= this.#transport.start()));
    clearTimeout(this.#endpointWait);
    if (this.protocolVersion) this.#transport.setProtocolVersion(this.protocolVersion);
    await this.#transport.send(message);
  }

  async close(): Promise<void> {
    this.#end(interrupted());
  }

  /** The transport would keep only the text of what goes wrong. */
  async #fetch(url: string | URL, init: RequestInit | undefined): Promise<Response> {
    const isStream = init?.method !== 'POST';
    try {
      const response = await this.server.fetcher(this.#ask)(url, init);
      if (response.status < 400) {
        const silence = new Error('The server opened a stream, and named no endpoint on it.');
        if (isStream) this.#endpointWait ??= setTimeout(() => this.#end(silence), ENDPOINT_WAIT_MS);
        return response;
      }
      const error = httpError(response.status, await response.text());
      if (isStream || response.status !== 404) throw error;
      this.isLost = true;
      throw new SessionLostError(error.message);
    } catch (thrown) {
      if (isStream) this.#end(thrown);
      throw thrown;
    }
  }

  #whileOpen<T>(work: () => Promise<T>): Promise<T> {
    return unlessAborted(this.#ended.signal, work, ({ reason }) => reason);
  }

  #end(reason: unknown): void {
    this.isLost = true;
    this.#ended.abort(reason);
    clearTimeout(this.#endpointWait);
    void this.#transport.close();
  }
}
