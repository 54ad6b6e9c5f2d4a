import type { Dialect } from '../ports/dialect.js';
import { mcp } from './mcp/dialect.js';
import type { McpEntry, McpFileEntry, McpHostOptions } from './mcp/options.js';
import { pillion, reasonix } from './native/dialect.js';
import { openclaw } from './openclaw/dialect.js';
import type { OpenClawOptions } from './openclaw/options.js';
import { plugins } from './plugins/dialect.js';
import type { PluginOptions } from './plugins/options.js';
import { productize } from './productize/dialect.js';
import type { ProductizeOptions } from './productize/options.js';

/** Hosts, catalogs and the CLI know of dialects only through this list. A path is tried in its order. */
export const dialects: readonly Dialect[] = [pillion, reasonix, productize, openclaw, plugins, mcp];

/** The entries of `extensions` that belong to one dialect each. */
export type DialectEntry = McpEntry | McpFileEntry;

/** The options of `createHost` that belong to one dialect each. */
export interface DialectOptions {
  /** For extensions in the Productize or Compozy format: their run, and what stands behind their Host API. */
  readonly productize?: ProductizeOptions;
  /** For OpenClaw plugins: the host config that they see, and what they may do to the prompt. */
  readonly openclaw?: OpenClawOptions;
  /** For agent plugins: what their hooks know this host's tools as. */
  readonly plugins?: PluginOptions;
  /** For MCP servers: the roots and the sampling that they are offered. */
  readonly mcp?: McpHostOptions;
}
