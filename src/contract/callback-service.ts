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
        /** In place of `input`: waits for the answer to one that was handed over. Until then, it has not been taken. */
        ticket: z.optional(z.int()),
      }),
      result: z.strictObject({
        value: z.optional(z.unknown()),
        /** The ticket of the first input that was handed over. The others count on from it. */
        firstTicket: z.optional(z.int()),
      }),
      capability: null,
    },
  },
});
