/** What MCP calls the main operation of each kind that it has. */
export const mcpMethods = { tools: 'tools/call', prompts: 'prompts/get', resources: 'resources/read' };
