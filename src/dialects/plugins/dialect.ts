import * as z from 'zod/mini';
import { jsonCopy } from '../../base/json.js';
import { options, text } from '../../base/options.js';
import type { Dialect } from '../../ports/dialect.js';
import type { PluginOptions } from './options.js';

const toolName = z.union([text, options({ keys: z.record(text, text) }, { name: text })]);
export const toolTable = z.record(text, toolName);

/** Plugins for Claude Code, Codex and Agent Plugins: their skills, commands, agents, hooks and MCP servers. */
export const plugins: Dialect<PluginOptions> = {
  name: 'plugins',
  manifests: ['.claude-plugin/plugin.json', '.codex-plugin/plugin.json', 'plugin.json'],
  /** One that has hooks, MCP servers, skills, commands or agents in their usual places. */
  claimsFolder: async (folder) => (await import('./read/layout.js')).hasParts(folder),
  /** A `.claude/settings*.json`, and any other JSON file with `"hooks"` but `.claude.json`. */
  claims: ({ path, text: content }) =>
    /\.claude[\\/]settings[\w.]*\.json$/.test(path) ||
    (/(?<!\.claude)\.jsonc?$/i.test(path) && /"hooks"\s*:/i.test(content)),
  option: { name: 'plugins', schema: options({ tools: toolTable }), copy: jsonCopy },
  format: async () => (await import('./format.js')).pluginFormat,
  connector: async (host, given) => (await import('./connector.js')).pluginConnector(host, given),
};
