import * as z from 'zod/mini';
import { uiPublishParams, uiRequestParams, uiRequestResult } from './schemas/ui.js';
import { defineService } from './service.js';

const members = { surfaceId: true, kind: true, payload: true } as const;

/** What every dialect maps its UI requests to. The payload is read later, where more can be said about it. */
export const uiService = defineService({
  name: 'ui',
  methods: {
    publish: { params: z.pick(uiPublishParams, members), result: z.strictObject({ accepted: z.boolean() }) },
    ask: { params: z.pick(uiRequestParams, members), result: uiRequestResult },
  },
});
