import {
  CLIENT_CAPABILITIES_META_KEY,
  LOG_LEVEL_META_KEY,
  PROTOCOL_VERSION_META_KEY,
  ProtocolError,
  ProtocolErrorCode,
  SERVER_INFO_META_KEY,
  type CallToolRequestParams,
  type JSONRPCMessage,
  type JSONRPCRequest,
  type RequestId,
  type Transport,
} from '@modelcontextprotocol/server';
import { messageOf } from '../../base/errors.js';
import { isRecord } from '../../base/json.js';
import { callTool } from './call-tool.js';
import type { Leg } from './caller.js';
import type { Endpoint, Mount } from './mount.js';

const PLAIN_FIELDS = new Set(['name', 'arguments', '_meta']);
const noState = () => undefined;

/**
 * Takes plain tool calls from a transport straight to their handler. The library's dispatch checks each message against
 * a dozen schemas, which costs more than the whole call through the host. Whatever is not plain is left to it.
 */
export class DirectCalls {
  readonly #running = new Map<RequestId, AbortController>();
  /** That of an earlier call, which never fired. Making one and listening to it is a tenth of a call's work. */
  #spare: AbortController | undefined;

  constructor(
    private readonly mount: Mount,
    private readonly transport: Transport,
  ) {}

  /** Whether it has taken the message. */
  take(message: JSONRPCMessage, endpoint: Endpoint): boolean {
    if (!('id' in message && 'method' in message && isPlainCall(message, endpoint))) return false;
    this.#answer(message.id, message.params as CallToolRequestParams, endpoint).catch(this.mount.report);
    return true;
  }

  cancel(id: RequestId, reason: unknown): void {
    this.#running.get(id)?.abort(reason);
  }

  close(): void {
    for (const controller of this.#running.values()) controller.abort(new Error('the client has gone'));
  }

  async #answer(id: RequestId, params: CallToolRequestParams, endpoint: Endpoint): Promise<void> {
    const { mount, transport } = this;
    const controller = this.#spare ?? new AbortController();
    this.#spare = undefined;
    const isModern = endpoint.era === 'modern';
    const leg: Leg = {
      id,
      signal: controller.signal,
      _meta: params._meta,
      envelope: params._meta,
      requestState: noState,
      notify: (notification) => transport.send({ jsonrpc: '2.0', ...notification }),
      log: async (level, data, logger) => {
        if (!isModern) await endpoint.server.sendLoggingMessage({ level, data, logger });
      },
    };
    this.#running.set(id, controller);
    let answer: JSONRPCMessage;
    try {
      const given = await callTool(mount, endpoint, leg, params);
      const result = isModern
        ? { resultType: 'complete', ...given, _meta: { ...given._meta, [SERVER_INFO_META_KEY]: mount.info } }
        : given;
      answer = { jsonrpc: '2.0', id, result };
    } catch (thrown) {
      const { code = ProtocolErrorCode.InternalError, data } = thrown instanceof ProtocolError ? thrown : {};
      answer = { jsonrpc: '2.0', id, error: { code, message: messageOf(thrown), data } };
    }
    this.#running.delete(id);
    if (controller.signal.aborted) return;
    this.#spare = controller;
    await transport.send(answer);
  }
}

function isPlainCall({ method, params }: JSONRPCRequest, { era, server }: Endpoint): boolean {
  if (method !== 'tools/call' || typeof params?.name !== 'string') return false;
  if (params.arguments !== undefined && !isRecord(params.arguments)) return false;
  if (!Object.keys(params).every((field) => PLAIN_FIELDS.has(field))) return false;
  const version = server.getNegotiatedProtocolVersion();
  if (version === undefined || era === 'legacy') return version !== undefined;
  const meta: Record<string, unknown> = params._meta ?? {};
  return (
    meta[PROTOCOL_VERSION_META_KEY] === version &&
    isRecord(meta[CLIENT_CAPABILITIES_META_KEY]) &&
    meta[LOG_LEVEL_META_KEY] === undefined
  );
}
