import * as z from 'zod/mini';
import type { LazyDialect } from '../../protocol/dialect.js';
import { isSerializable, jsonCopy } from '../../protocol/json.js';
import { options, text } from '../../protocol/options.js';
import type { OpenClawOptions } from './options.js';

export const OPENCLAW_MANIFESTS = ['openclaw.plugin.json'];

export const lazyOpenClaw: LazyDialect<OpenClawOptions> = {
  manifests: OPENCLAW_MANIFESTS,
  optionsSchema: options({
    config: z.looseObject({}).check(z.refine(isSerializable, 'must be JSON')),
    allowPromptInjection: z.boolean(),
    adapter: text,
  }),
  copyOptions: jsonCopy,
  load: async ({ home }, given) => (await import('./dialect.js')).openclawDialect(home, given),
};
