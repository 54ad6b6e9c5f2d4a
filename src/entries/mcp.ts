export type { McpOptions, ServedHost } from '../integrations/mcp/api.js';
export { askClient, clientRequests } from '../integrations/mcp/asking.js';
export {
  createMcpHandler,
  serveHttp,
  type HttpOptions,
  type McpHandler,
  type McpHandlerOptions,
  type McpHttpServer,
} from '../integrations/mcp/http.js';
export { readResource } from '../integrations/mcp/resources.js';
export { serveStdio, type StdioOptions } from '../integrations/mcp/stdio.js';
