import * as z from 'zod/mini';
import { jsonObject } from './schemas/primitives.js';
import { defineService } from './service.js';

const request = z.strictObject({
  method: z.enum(['elicitation/create', 'sampling/createMessage', 'roots/list']),
  params: z.optional(jsonObject),
});
export type ClientRequest = z.output<typeof request>;

/** The MCP client that made the call which an extension is serving. What is asked and answered passes unchanged. */
export const clientService = defineService({
  name: 'client',
  methods: {
    /** Without `capabilities`, the call is not a client's. */
    describe: {
      params: z.strictObject({}),
      result: z.strictObject({ capabilities: z.optional(jsonObject) }),
      readOnly: true,
    },
    /**
     * Puts all the requests at once, and gives the answers by the same keys. The call's deadline stands still meanwhile.
     * If the client lacks a capability, it rejects with `FEATURE_UNAVAILABLE` and `details.requiredCapabilities`.
     */
    ask: { params: z.record(z.string(), request), result: z.record(z.string(), jsonObject) },
  },
});
