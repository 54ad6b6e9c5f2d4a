import { resolve } from 'node:path';
import * as z from 'zod/mini';
import { callable, options, text } from '../../base/options.js';
import type { Dialect } from '../../ports/dialect.js';
import type { McpHostOptions } from './options.js';

/**
 * MCP servers, local and remote, from the config files that hosts keep. Each server is an extension, with tools,
 * prompts and resources.
 */
export const mcp: Dialect<McpHostOptions> = {
  name: 'mcp',
  manifests: [],
  /** Any other listed `.json`, `.jsonc` or `.toml` file, a file with `"mcpServers"`, and an entry with `mcp`. */
  claims: ({ path, text: content, entry = {} }) =>
    // Hosts keep their servers under many names, so only the format can say what such a file lacks.
    'mcp' in entry || /\.(?:jsonc?|toml)$/i.test(path) || content.includes('"mcpServers"'),
  workspaceFiles: [
    '.mcp.json',
    '.cursor/mcp.json',
    '.vscode/mcp.json',
    '.gemini/settings.json',
    '.codex/config.toml',
    'opencode.json',
    'opencode.jsonc',
  ],
  entryFields: { mcp: z.looseObject({}), prefix: z.boolean() },
  option: {
    name: 'mcp',
    schema: options({ roots: z.array(text), sample: callable, relay: text }),
    copy: ({ roots, sample, relay }) => ({
      roots: roots?.map((root) => resolve(root)),
      sample,
      relay: relay && resolve(relay),
    }),
  },
  format: async () => (await import('./format.js')).mcpFormat,
  connector: async (host, given) => (await import('./connector.js')).mcpConnector(host, given),
};
