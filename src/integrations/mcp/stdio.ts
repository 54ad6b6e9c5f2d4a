import type { Readable, Writable } from 'node:stream';
import { McpServer, type JSONRPCMessage, type RequestId } from '@modelcontextprotocol/server';
import { serveStdio as serveBothEras, StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import { firstValueFrom, type Subscription } from 'rxjs';
import { checkOptionNames } from '../../base/option-names.js';
import { mcpOptionNames, type McpOptions, type ServedHost } from './api.js';
import { Mount, type Endpoint } from './mount.js';
import { serveConnection } from './server.js';
import { listenedTo, type Subscriptions } from './subscriptions.js';

export interface StdioOptions extends McpOptions {
  /** Where the client's messages come from. Default: the process's own. */
  readonly stdin?: Readable;
  /** Where the server's go. Nothing else may write to it. Default: the process's own. */
  readonly stdout?: Writable;
}

/**
 * Serves a host's tools, prompts and resources to one MCP client. Resolves when that client has gone, or the host has stopped.
 *
 * @example
 * await host.start();
 * await serveStdio(host, { name: 'my-app', version: '1.0.0' });
 * await host.stop();
 */
export async function serveStdio(host: ServedHost, options: StdioOptions): Promise<void> {
  checkOptionNames('serveStdio', options, [...mcpOptionNames, 'stdin', 'stdout']);
  const mount = new Mount(host, options ?? {});
  const client = mount.addClient();
  const transport = new StdioServerTransport(options.stdin, options.stdout);
  const listens = new Map<RequestId, Subscription>();
  let open: { readonly endpoint: Endpoint; readonly subscriptions: Subscriptions } | undefined;

  const connection = serveBothEras(
    ({ era }) => {
      const product = new McpServer(mount.info);
      const endpoint = { server: product.server, era, client };
      open = { endpoint, subscriptions: serveConnection(mount, endpoint) };
      return product;
    },
    { transport, onerror: mount.report },
  );

  /** The library serves these itself, so they can only be seen on their way to it. */
  function overhear(message: JSONRPCMessage): void {
    if (!('method' in message)) return;
    if (message.method === 'notifications/cancelled') {
      const { requestId } = (message.params ?? {}) as { requestId: RequestId };
      listens.get(requestId)?.unsubscribe();
      listens.delete(requestId);
    } else if (
      'id' in message &&
      message.method === 'subscriptions/listen' &&
      open?.endpoint.era === 'modern'
    ) {
      listens.set(message.id, open.subscriptions.add(listenedTo(message)));
    }
  }

  const { onmessage, onclose } = transport;
  transport.onmessage = (message) => {
    onmessage?.(message);
    overhear(message);
  };
  transport.onclose = () => (onclose?.(), mount.close());

  await firstValueFrom(mount.closed$);
  await connection.close();
  client.close();
}
