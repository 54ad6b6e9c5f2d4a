import { EventEmitter, once } from 'node:events';
import { join } from 'node:path';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { Client as Client1 } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport as Stdio1 } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport as Http1 } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { onTestFinished } from 'vitest';
import { scratch, sdkExtension, type ExtensionOptions, type TestExtension } from '../support/extensions.js';

const cli = join(import.meta.dirname, '../../dist/entries/cli.js');

// oxlint-disable-next-line no-explicit-any -- the two clients have different types for the same messages
export type Json = any;

export const clients = ['1.x', '2.x', '2.x stateless'] as const;
export type ClientName = (typeof clients)[number];

/** An SDK extension that may contribute any tool, prompt and resource. */
export function offering(name: string, members: string, options: ExtensionOptions = {}) {
  return sdkExtension(name, members, {
    ...options,
    runtime: { capabilities: ['ui', 'client'], ...options.runtime },
    top: { contributes: { tools: '*', prompts: '*', resources: '*' } },
  });
}

/** Things that arrive, with a way to wait for the next one that fits. */
export function inbox<Item>() {
  const all: Item[] = [];
  const arrivals = new EventEmitter();
  const taken = new Set<number>();
  return {
    all,
    add: (item: Item) => void (all.push(item), arrivals.emit('item')),
    async take(fits: (item: Item) => unknown = () => true) {
      for (;;) {
        const index = all.findIndex((item, at) => !taken.has(at) && fits(item));
        if (index >= 0) return (taken.add(index), all[index]);
        await once(arrivals, 'item');
      }
    },
  };
}

interface Options {
  readonly capabilities?: object;
  /** Answers what the server asks. */
  readonly answer?: (request: Json, signal: AbortSignal) => unknown;
}

/** The official client, with one face for both of its major versions. */
async function connect(name: ClientName, transport: Json, { capabilities = {}, answer }: Options) {
  const info = { name: 'test', version: '1.0.0' };
  const isStateless = name === '2.x stateless';
  const versionNegotiation = isStateless ? { mode: { pin: '2026-07-28' } } : undefined;
  const client = (
    name === '1.x'
      ? new Client1(info, { capabilities })
      : new Client(info, { capabilities, versionNegotiation })
  ) as Client;
  const notices = inbox<Json>();
  const errors: Error[] = [];
  client.fallbackNotificationHandler = async (notice) => notices.add(notice);
  if (name === '1.x')
    client.fallbackRequestHandler = async (request, extra: Json) => answer?.(request, extra.signal) as never;
  const methods = {
    elicitation: 'elicitation/create',
    sampling: 'sampling/createMessage',
    roots: 'roots/list',
  };
  for (const [capability, method] of Object.entries(name === '1.x' ? {} : methods))
    if (capability in capabilities)
      client.setRequestHandler(
        method as 'roots/list',
        (request, ctx) => answer?.(request, ctx.mcpReq.signal) as never,
      );
  onTestFinished(() => client.close());
  await client.connect(transport);
  client.onerror = (error) => errors.push(error);

  const call = (tool: string, args = {}, options = {}): Promise<Json> => {
    const params = { name: tool, arguments: args };
    return name === '1.x'
      ? (client as unknown as Client1).callTool(params, undefined, options)
      : client.callTool(params, options);
  };
  return {
    client,
    notices,
    errors,
    call,
    text: async (tool: string, args = {}): Promise<string> => (await call(tool, args)).content[0].text,
    toolNames: async () => (await client.listTools()).tools.map((tool) => tool.name),
    notice: (method: string) => notices.take((it) => it.method === `notifications/${method}`),
    /** A stateless client hears only of what it asks for. */
    async hearOfLists(this: void) {
      if (!isStateless) return;
      await client.listen({ toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true });
    },
    /** Gives the way to unsubscribe. */
    async subscribe(this: void, uri: string): Promise<() => Promise<unknown>> {
      if (!isStateless)
        return client.subscribeResource({ uri }).then(() => () => client.unsubscribeResource({ uri }));
      const subscription = await client.listen({ resourceSubscriptions: [uri] });
      return () => subscription.close();
    },
  };
}

/** A client that starts `pillion serve` itself. */
export async function overStdio(name: ClientName, args: (TestExtension | string)[], options: Options = {}) {
  const transport = new (name === '1.x' ? Stdio1 : StdioClientTransport)({
    command: process.execPath,
    args: [cli, 'serve', ...args.map((it) => (typeof it === 'string' ? it : it.path))],
    env: { PILLION_HOME: join(scratch(), 'home') },
    stderr: 'pipe',
  });
  const lines = inbox<string>();
  transport.stderr?.on('data', (chunk) => String(chunk).split('\n').forEach(lines.add));
  const told = (pattern: RegExp) => lines.take((line) => pattern.test(line));
  return { ...(await connect(name, transport, options)), told };
}

export async function overHttp(
  name: ClientName,
  server: { url: string; token: string },
  options: Options = {},
) {
  const transport = new (name === '1.x' ? Http1 : StreamableHTTPClientTransport)(new URL(server.url), {
    requestInit: { headers: { authorization: `Bearer ${server.token}` } },
  });
  return { ...(await connect(name, transport, options)), transport };
}
