// The same two jobs as the echo sidecar, written as the MCP SDK's guide has it.
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

serveStdio(() => {
  const server = new McpServer({ name: 'echo', version: '1.0.0' });
  server.registerTool('echo', { inputSchema: z.object({ text: z.string() }) }, ({ text }) => ({
    content: [{ type: 'text', text }],
  }));
  server.registerTool(
    'count',
    { inputSchema: z.object({ chunks: z.number() }) },
    async ({ chunks }, { mcpReq }) => {
      const { progressToken } = mcpReq._meta;
      for (let progress = 1; progress <= chunks; progress++) {
        await mcpReq.notify({
          method: 'notifications/progress',
          params: { progressToken, progress, message: 'token ' },
        });
      }
      // Its client drops a notification that arrives together with the result, so the last ones are waited for.
      await mcpReq.send({ method: 'ping' });
      return { content: [] };
    },
  );
  return server;
});
