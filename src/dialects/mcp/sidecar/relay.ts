import {
  CLIENT_CAPABILITIES_META_KEY,
  type JSONRPCMessage,
  type JSONRPCNotification,
  type JSONRPCRequest,
  type JSONRPCResponse,
  type RequestId,
} from '@modelcontextprotocol/client';
import { randomUUID } from 'node:crypto';
import { isRecord } from '../../../base/json.js';
import { exceedsBytes, formatBytes, wireLimits } from '../../../base/limits.js';
import { LOGIN_METHOD, RELATED_REQUEST, RELAY_ERROR, type RelaySettings } from '../remote/relay-wire.js';
import { RelayError, rpcErrorIn, signInFailed, toRelayError } from './failures.js';
import type { Ask } from './oauth/sign-in.js';
import { ParamHeaders } from './param-headers.js';
import { ServerFetch } from './server-fetch.js';
import { isNewEra, Session } from './session.js';

const SIGN_IN_MS = 10 * 60_000;
/** Nobody is waiting for these, so they bring up no question. */
const UNATTENDED = new Set(['ping', 'subscriptions/listen']);

/** The host's side of the relay. Each of its requests gets one answer, unless it cancels it. */
export class Relay {
  readonly #server: ServerFetch;
  readonly #session: Session;
  readonly #paramHeaders = new ParamHeaders();
  readonly #pending = new Map<
    unknown,
    { readonly message: JSONRPCRequest; readonly abort: AbortController }
  >();
  /** The relay's own requests to the host. */
  readonly #questions = new Map<unknown, (response: JSONRPCResponse) => void>();
  #capabilities: unknown;

  constructor(
    private readonly settings: RelaySettings,
    private readonly write: (line: string) => void,
  ) {
    this.#server = new ServerFetch(settings);
    this.#session = new Session(settings.server, this.#server, (message, related) =>
      this.#pass(message, related),
    );
  }

  receive(message: JSONRPCMessage): void {
    if ('method' in message && 'id' in message) return void this.#serve(message);
    if ('method' in message) return this.#notify(message);
    if (typeof message.id === 'string' && message.id.startsWith(QUESTION))
      return this.#questions.get(message.id)?.(message);
    this.#forward(message);
  }

  async close(): Promise<void> {
    for (const { abort } of this.#pending.values()) abort.abort();
    await Promise.all([this.#session.close(), this.#server.settled()]);
  }

  async #serve(message: JSONRPCRequest): Promise<void> {
    const abort = new AbortController();
    this.#pending.set(message.id, { message, abort });
    const line = await this.#answer(message, abort.signal)
      .then(toLine)
      .catch((thrown: unknown) => toLine(this.#failure(message.id, thrown)));
    this.#pending.delete(message.id);
    if (!abort.signal.aborted) this.write(line);
  }

  async #answer(message: JSONRPCRequest, signal: AbortSignal): Promise<JSONRPCResponse> {
    const { id, method, params } = message;
    if (method === LOGIN_METHOD) {
      await this.#server.login(this.#askFor(id));
      return { jsonrpc: '2.0', id, result: {} };
    }
    if (method === 'initialize') this.#capabilities = params?.capabilities;
    const capabilities = params?._meta?.[CLIENT_CAPABILITIES_META_KEY] ?? this.#capabilities;
    const opensPages =
      isRecord(capabilities) && isRecord(capabilities.elicitation) && capabilities.elicitation.url;
    const response = await this.#session.request(message, {
      signal,
      ask: opensPages && !UNATTENDED.has(method) ? this.#askFor(id) : undefined,
      headers: method === 'tools/call' ? this.#paramHeaders.of(params?.name, params?.arguments) : undefined,
    });
    if (
      method === 'tools/list' &&
      isNewEra(message) &&
      'result' in response &&
      Array.isArray(response.result.tools)
    )
      response.result.tools = this.#paramHeaders.learn(response.result.tools);
    return response;
  }

  #failure(id: RequestId, thrown: unknown): JSONRPCResponse {
    const { message, data } = toRelayError(thrown);
    const error = rpcErrorIn(thrown) ?? { code: RELAY_ERROR, message, data };
    return { jsonrpc: '2.0', id, error: { ...error, message: this.#server.conceal(error.message) } };
  }

  #notify(message: JSONRPCNotification): void {
    if (message.method !== 'notifications/cancelled') return this.#forward(message);
    const pending = this.#pending.get(message.params?.requestId);
    pending?.abort.abort();
    // In the old era a closed stream cancels nothing, and in the new nothing else does.
    if (pending && !isNewEra(pending.message)) this.#forward(message);
  }

  #forward(message: JSONRPCNotification | JSONRPCResponse): void {
    this.#session
      .send(message)
      .catch((thrown: unknown) => this.#complain('A message did not reach the server', thrown));
  }

  /** From the server to the host. */
  #pass(message: JSONRPCMessage, related?: JSONRPCRequest): void {
    const isRequest = 'method' in message && 'id' in message;
    const _meta = isRequest && { ...message.params?._meta, [RELATED_REQUEST]: related?.id };
    try {
      this.write(toLine(_meta ? { ...message, params: { ...message.params, _meta } } : message));
    } catch (thrown) {
      if (isRequest) this.#forward(this.#failure(message.id, thrown));
      else this.#complain('A notification was dropped', thrown);
    }
  }

  #complain(what: string, thrown: unknown): void {
    console.error(this.#server.conceal(`${what}. ${toRelayError(thrown).message}`));
  }

  /** A sign-in is a URL elicitation, in either era a request of the relay's own. */
  #askFor(related: RequestId): Ask {
    const { name, server, loginCommand } = this.settings;
    const hint = `Try again to be asked anew${loginCommand ? `, or run this in a terminal: ${loginCommand}` : '.'}`;
    const send = (message: { id?: string; method: string; params: Record<string, unknown> }) =>
      this.write(toLine({ jsonrpc: '2.0', ...message }));

    return async (url, done) => {
      const id = QUESTION + randomUUID();
      let timer: NodeJS.Timeout | undefined;
      const refused = new Promise<never>((_, reject) => {
        const fail = (how: string) => reject(signInFailed(`The server needs a sign-in, which ${how}.`, hint));
        timer = setTimeout(fail, SIGN_IN_MS, `was not finished within ${SIGN_IN_MS / 60_000} minutes`);
        this.#questions.set(id, (response) => {
          this.#questions.delete(id);
          if ('error' in response) fail('nobody can be asked for here');
          else if (response.result.action !== 'accept') fail('was declined');
        });
      });
      const message = `Sign in to use "${name}" (${new URL(server.url).host}).`;
      const params = { mode: 'url', url, message, elicitationId: id, _meta: { [RELATED_REQUEST]: related } };
      send({ id, method: 'elicitation/create', params });
      try {
        return await Promise.race([done, refused]);
      } finally {
        clearTimeout(timer);
        if (this.#questions.delete(id))
          send({ method: 'notifications/cancelled', params: { requestId: id } });
        send({ method: 'notifications/elicitation/complete', params: { elicitationId: id } });
      }
    };
  }
}

const QUESTION = 'pillion-sign-in-';

/** A longer line would cost the host its connection, and with it every other call. */
function toLine(message: JSONRPCMessage): string {
  const line = `${JSON.stringify(message)}\n`;
  if (!exceedsBytes(line, wireLimits.frameBytes)) return line;
  throw new RelayError(`The server's message is over the limit of ${formatBytes(wireLimits.frameBytes)}.`, {
    reason: 'protocol',
    hint: 'Ask the server for less at a time.',
  });
}
