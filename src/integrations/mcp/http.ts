import { hash, randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import {
  hostHeaderValidationResponse,
  isLegacyRequest,
  localhostAllowedHostnames,
  originValidationResponse,
} from '@modelcontextprotocol/server';
import { firstValueFrom } from 'rxjs';
import { messageOf, PillionError } from '../../base/errors.js';
import { checkOptionNames } from '../../base/option-names.js';
import { invalidOptions } from '../../base/options.js';
import { toNodeListener } from '../http/node-listener.js';
import { mcpOptionNames, type McpOptions, type ServedHost } from './api.js';
import { mcpLimits } from './limits.js';
import { Mount } from './mount.js';
import { refusal } from './responses.js';
import { Sessions } from './sessions.js';
import { Stateless } from './stateless.js';

export interface McpHandlerOptions extends McpOptions {
  /** What every request must have, as `Authorization: Bearer <token>` or as the last part of its path. */
  readonly token: string;
  /** The names that `Host` and `Origin` may have. Default: those of loopback. */
  readonly hostnames?: readonly string[];
  /** How long a client whose streams have all closed has to come back, before its scope is dropped. Default: 10 s. */
  readonly reconnectMs?: number;
}

export interface McpHandler {
  fetch(this: void, request: Request): Promise<Response>;
  /** Aborts the calls of all clients, and drops their scopes. So does the host's stop. */
  close(this: void): Promise<void>;
}

export interface HttpOptions extends Omit<McpHandlerOptions, 'token' | 'hostnames'> {
  /** What every request must have. Default: a random one. */
  readonly token?: string;
  /** The port on loopback. Default: any free one. */
  readonly port?: number;
}

export interface McpHttpServer {
  readonly url: string;
  readonly token: string;
  /** Also frees the port. So does the host's stop. */
  close(this: void): Promise<void>;
}

/** Serves a host's tools, prompts and resources by Streamable HTTP, as a Fetch handler for a server of your own. */
export function createMcpHandler(host: ServedHost, options: McpHandlerOptions): McpHandler {
  checkOptionNames('createMcpHandler', options, [...mcpOptionNames, 'token', 'hostnames', 'reconnectMs']);
  const { fetch, close } = open(host, options ?? {});
  return { fetch, close };
}

/** The same on a port of its own, on loopback. */
export async function serveHttp(host: ServedHost, options: HttpOptions): Promise<McpHttpServer> {
  checkOptionNames('serveHttp', options, [...mcpOptionNames, 'token', 'port', 'reconnectMs']);
  const { port = 0, token = randomBytes(24).toString('base64url') } = options ?? {};
  const handler = open(host, { ...options, token });
  const server = createServer(
    toNodeListener(async (request) =>
      new URL(request.url).pathname.split('/')[1] === 'mcp'
        ? handler.fetch(request)
        : refusal(404, 'The server is at /mcp.'),
    ),
  );
  try {
    await once(server.listen(port, '127.0.0.1'), 'listening');
  } catch (cause) {
    await handler.close();
    throw new PillionError('INVALID_OPTIONS', {
      message: `The MCP server cannot listen on port ${port}: ${messageOf(cause)}`,
      hint: 'Choose another port, or leave it out to get a free one.',
      cause,
    });
  }
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`;
  const closed = handler.closed.then(
    () => new Promise<void>((resolve) => server.close(() => resolve()).closeAllConnections()),
  );
  return { url, token, close: () => handler.close().then(() => closed) };
}

function open(host: ServedHost, options: McpHandlerOptions) {
  const { token, reconnectMs = mcpLimits.reconnectMs } = options;
  if (typeof token !== 'string' || !/^[!-~]+$/.test(token))
    throw invalidOptions(
      'The token of an MCP server must be one or more visible ASCII characters, with no space.',
    );
  const hostnames = [...(options.hostnames ?? localhostAllowedHostnames())];
  const mount = new Mount(host, options);
  const sessions = new Sessions(mount, reconnectMs);
  const stateless = new Stateless(mount);
  let isClosed = false;
  const closed = firstValueFrom(mount.closed$).then(async () => {
    isClosed = true;
    await Promise.all([sessions.close(), stateless.close()]);
  });

  async function fetch(request: Request): Promise<Response> {
    const refused =
      hostHeaderValidationResponse(request, hostnames) ??
      originValidationResponse(request, hostnames) ??
      tokenRefusal(request, token);
    if (refused) return refused;
    const hasSession = await isLegacyRequest(request, undefined, { maxRequestBodySize: mcpLimits.bodyBytes });
    if (isClosed) return refusal(503, 'The server has stopped.');
    return (hasSession ? sessions : stateless).fetch(request);
  }

  return { fetch, closed, close: () => (mount.close(), closed) };
}

function tokenRefusal({ headers, url }: Request, token: string): Response | undefined {
  const [, given = new URL(url).pathname.split('/').at(-1) ?? ''] =
    /^Bearer +(\S+)$/i.exec(headers.get('authorization') ?? '') ?? [];
  if (timingSafeEqual(hash('sha256', given, 'buffer'), hash('sha256', token, 'buffer'))) return undefined;
  const message =
    "The server's token is missing or wrong. Send it as the header Authorization: Bearer <token>.";
  return refusal(401, message, { 'www-authenticate': 'Bearer' });
}
