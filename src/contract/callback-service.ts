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
        /** For a callback that is `inOrder`: the caller is leaving, and only waits until the input is queued. */
        handOver: z.optional(z.boolean()),
      }),
      result: z.strictObject({ value: z.optional(z.unknown()) }),
      capability: null,
    },
  },
});
