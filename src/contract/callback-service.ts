import * as z from 'zod/mini';
import { defineService } from './service.js';

/** How a contribution reaches the `callbacks` of its kind. It needs no capability: the manifest declares the contribution. */
export const callbackService = defineService({
  name: 'contributions',
  methods: {
    callBack: {
      params: z.strictObject({
        kind: z.string(),
        id: z.string(),
        callback: z.string(),
        input: z.optional(z.unknown()),
        /** In place of `input`, from a caller that is leaving. The host queues them, and answers at once with an error or null for each. */
        handOver: z.optional(z.array(z.unknown())),
      }),
      result: z.strictObject({ value: z.optional(z.unknown()) }),
      capability: null,
    },
  },
});
