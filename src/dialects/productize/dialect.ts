import * as z from 'zod/mini';
import type { Dialect } from '../../ports/dialect.js';
import { callable, options, text } from '../../base/options.js';
import type { ProductizeOptions } from './options.js';

/**
 * Extensions for Productize 0.3.0 and Compozy v0.2. The process runs unmodified, with its hooks, events, review
 * providers and Host API.
 */
export const productize: Dialect<ProductizeOptions> = {
  manifests: ['extension.toml', 'extension.json'],
  option: {
    name: 'productize',
    copy: (given) => ({ ...given }),
    schema: options({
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
  },
  format: async () => (await import('./format.js')).productizeFormat(),
  connector: async (host, given) => (await import('./connector.js')).productizeConnector(host, given),
};
