import {
  createMcpHandler,
  fromJsonSchema,
  McpServer,
  readRequestBody,
  type McpHttpHandler,
} from '@modelcontextprotocol/server';
import { messageOf } from '../../base/errors.js';
import { mcpLimits } from './limits.js';
import type { Mount } from './mount.js';
import { refusal, untilEnd } from './responses.js';
import { serveRequests } from './server.js';
import { listenedTo, Subscriptions } from './subscriptions.js';

/** The host checks a tool's arguments. */
const unchecked: Parameters<typeof fromJsonSchema>[1] = {
  getValidator: () => (data) => ({ valid: true, data: data as never, errorMessage: undefined }),
};

/** The HTTP requests of the stateless protocol, from 2026-07-28. */
export class Stateless {
  readonly #handler: McpHttpHandler;
  readonly #subscriptions: Subscriptions;

  constructor(private readonly mount: Mount) {
    this.#handler = createMcpHandler(({ requestInfo }) => this.#serverFor(requestInfo), {
      legacy: 'reject',
      maxRequestBodySize: mcpLimits.bodyBytes,
    });
    const { notify } = this.#handler;
    mount.lists.changed$.subscribe((list) => notify[`${list}Changed`]());
    this.#subscriptions = new Subscriptions(mount, undefined, (uri) => notify.resourceUpdated(uri));
  }

  async fetch(request: Request): Promise<Response> {
    if (request.headers.get('mcp-method') !== 'subscriptions/listen') return this.#handler.fetch(request);
    const body = await readRequestBody(request.clone(), mcpLimits.bodyBytes);
    const response = await this.#handler.fetch(request);
    if (!response.ok || body.tooLarge) return response;
    try {
      const subscription = this.#subscriptions.add(listenedTo(JSON.parse(body.text)));
      return untilEnd(response, request, () => subscription.unsubscribe());
    } catch (thrown) {
      await response.body?.cancel();
      return refusal(400, messageOf(thrown));
    }
  }

  close(): Promise<void> {
    return this.#handler.close();
  }

  async #serverFor(request: Request | undefined): Promise<McpServer> {
    const { mount } = this;
    const product = new McpServer(mount.info);
    if (request?.headers.get('mcp-method') === 'tools/call') {
      // The library compares the `Mcp-Param-*` headers with the arguments, but only for a tool that is registered with it.
      const name = request.headers.get('mcp-name');
      const tool = (await mount.lists.complete()).tools.find((it) => it.name === name);
      if (tool && JSON.stringify(tool.inputSchema).includes('"x-mcp-header"')) {
        const inputSchema = fromJsonSchema(tool.inputSchema as never, unchecked);
        product.registerTool(tool.name, { inputSchema }, () => ({ content: [] }));
      }
    }
    serveRequests(mount, { server: product.server, era: 'modern' });
    return product;
  }
}
