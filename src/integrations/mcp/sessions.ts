import { randomUUID } from 'node:crypto';
import { McpServer, WebStandardStreamableHTTPServerTransport } from '@modelcontextprotocol/server';
import { RecentEvents } from './event-store.js';
import { mcpLimits } from './limits.js';
import type { Mount } from './mount.js';
import { refusal, untilEnd } from './responses.js';
import { serveConnection } from './server.js';

/** How soon a client is told to resume a stream that broke off. */
const RETRY_MS = 1_000;

/** The HTTP clients of the protocol with sessions, up to 2025-11-25. */
export class Sessions {
  readonly #byId = new Map<string, Session>();

  constructor(
    private readonly mount: Mount,
    private readonly reconnectMs: number,
  ) {}

  async fetch(request: Request): Promise<Response> {
    const known = request.headers.get('mcp-session-id');
    if (known !== null) return this.#byId.get(known)?.fetch(request) ?? refusal(404, 'Session not found');
    if (this.#byId.size >= mcpLimits.sessions) {
      const oldest = [...this.#byId.values()].find(({ isIdle }) => isIdle);
      if (!oldest) return refusal(503, `The server has ${mcpLimits.sessions} clients, which is its limit.`);
      void oldest.close();
    }

    const id = randomUUID();
    const session = new Session(this.mount, id, this.reconnectMs, () => this.#byId.delete(id));
    this.#byId.set(id, session);
    const response = await session.fetch(request);
    if (!response.ok) await session.close();
    return response;
  }

  async close(): Promise<void> {
    await Promise.all([...this.#byId.values()].map((session) => session.close()));
  }
}

/** Few clients say that they are leaving, so a session also ends when none of its requests has been open for a while. */
class Session {
  readonly #transport: WebStandardStreamableHTTPServerTransport;
  readonly #connected: Promise<void>;
  #openRequests = 0;
  #hasListened = false;
  #isClosed = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    mount: Mount,
    id: string,
    private readonly reconnectMs: number,
    onClose: () => void,
  ) {
    const client = mount.addClient();
    const { server } = new McpServer(mount.info);
    serveConnection(mount, { server, client, era: 'legacy' });
    this.#transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: () => id,
      eventStore: new RecentEvents(),
      retryInterval: RETRY_MS,
      maxRequestBodySize: mcpLimits.bodyBytes,
    });
    this.#transport.onclose = () => {
      this.#isClosed = true;
      clearTimeout(this.#timer);
      onClose();
      // After the server has aborted its calls: one whose question was cancelled first would run on.
      queueMicrotask(() => client.close());
    };
    this.#connected = server.connect(this.#transport);
  }

  get isIdle(): boolean {
    return this.#openRequests === 0;
  }

  async fetch(request: Request): Promise<Response> {
    this.#openRequests++;
    clearTimeout(this.#timer);
    await this.#connected;
    const response = await this.#transport.handleRequest(request);
    this.#hasListened ||= request.method === 'GET' && response.ok && !request.headers.has('last-event-id');
    return untilEnd(response, request, () => {
      if (--this.#openRequests > 0 || this.#isClosed) return;
      const ms = this.#hasListened ? this.reconnectMs : mcpLimits.idleMs;
      this.#timer = setTimeout(() => void this.close(), ms).unref();
    });
  }

  close(): Promise<void> {
    return this.#transport.close();
  }
}
