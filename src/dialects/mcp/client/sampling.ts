import { implementService } from '../../../calls/service-handlers.js';
import { jsonObject } from '../../../contract/schemas/primitives.js';
import { defineService } from '../../../contract/service.js';
import type { ServiceImplementation } from '../../../ports/service.js';
import type { McpHostOptions } from '../options.js';

const sampling = defineService({
  name: 'sampling',
  methods: { createMessage: { params: jsonObject, result: jsonObject } },
});

/** As a service, so that a server which was replaced or rolled back cannot spend the host's model. */
export function samplingOf(sample: NonNullable<McpHostOptions['sample']>): ServiceImplementation {
  return implementService(sampling, {
    createMessage(request, { extension, scope, signal, pauseDeadline }) {
      pauseDeadline();
      return sample(request, { extension, scope, signal });
    },
  });
}
