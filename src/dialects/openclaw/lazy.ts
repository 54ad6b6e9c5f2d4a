import * as z from 'zod/mini';
import type { LazyDialect } from '../../ports/dialect.js';
import { jsonCopy } from '../../base/json.js';
import { json, options, text } from '../../base/options.js';
import type { OpenClawOptions } from './options.js';

export const OPENCLAW_MANIFESTS = ['openclaw.plugin.json'];

export const lazyOpenClaw: LazyDialect<OpenClawOptions> = {
  manifests: OPENCLAW_MANIFESTS,
  optionsSchema: options({
    config: z.pipe(json, z.looseObject({})),
    allowPromptInjection: z.boolean(),
    adapter: text,
  }),
  copyOptions: jsonCopy,
  load: async ({ home }, given) => (await import('./dialect.js')).openclawDialect(home, given),
};
