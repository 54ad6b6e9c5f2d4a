import * as z from 'zod/mini';
import type { LazyDialect } from '../../ports/dialect.js';
import { callable, options, text } from '../../base/options.js';
import type { ProductizeOptions } from './options.js';

export const PRODUCTIZE_MANIFESTS = ['extension.toml', 'extension.json'];

export const lazyProductize: LazyDialect<ProductizeOptions> = {
  manifests: PRODUCTIZE_MANIFESTS,
  optionsSchema: options({
    runId: z.string(),
    parentRunId: z.string(),
    invokingCommand: text,
    capabilityToken: z.string(),
    sourceOf: callable,
    shutdownReason: callable,
    onCall: callable,
    operations: options({
      publishEvent: callable,
      listTasks: callable,
      getTask: callable,
      createTask: callable,
      startRun: callable,
      readArtifact: callable,
      writeArtifact: callable,
      renderPrompt: callable,
      readMemory: callable,
      writeMemory: callable,
    }),
    templates: z.record(text, callable),
    taskTypes: z.array(text),
  }),
  copyOptions: (given) => ({ ...given }),
  load: async (host, given) => (await import('./dialect.js')).productizeDialect(host, given),
};
