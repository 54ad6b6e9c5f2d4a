import * as z from 'zod/mini';
import type { Dialect } from '../../ports/dialect.js';
import { jsonCopy } from '../../base/json.js';
import { json, options, text } from '../../base/options.js';
import type { OpenClawOptions } from './options.js';

/**
 * Plugins for OpenClaw 2026.3.13 that keep to its plugin API. Each runs in an adapter process, with its hooks and
 * contributions.
 */
export const openclaw: Dialect<OpenClawOptions> = {
  manifests: ['openclaw.plugin.json'],
  option: {
    name: 'openclaw',
    copy: jsonCopy,
    schema: options({
      config: z.pipe(json, z.looseObject({})),
      allowPromptInjection: z.boolean(),
      adapter: text,
    }),
  },
  format: async () => (await import('./manifest.js')).openclawFormat,
  connector: async ({ home }, given) => (await import('./connector.js')).openclawConnector(home, given),
};
