import * as z from 'zod/mini';
import { defineService } from '../contract/service.js';
import { isEventKind, KIND_RULE } from '../contract/bus-event.js';
import { implementService } from './service-handlers.js';

/** How an extension publishes. It is an effect, so the fence holds it back until the cutover. */
export const eventService = implementService(
  defineService({
    name: 'bus',
    capability: 'events.publish',
    methods: {
      publish: {
        params: z.strictObject({
          kind: z.string().check(z.refine(isEventKind, KIND_RULE)),
          payload: z.optional(z.unknown()),
        }),
        result: z.strictObject({ seq: z.int() }),
      },
    },
  }),
  { publish: ({ kind, payload }, context) => ({ seq: context.publishAsCaller(kind, payload) }) },
);
