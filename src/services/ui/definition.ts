import * as z from 'zod/mini';
import { defineService } from '../../contract/service.js';
import { plainText } from '../../protocol/plain-text.js';
import { name } from '../../protocol/schemas/primitives.js';
import { surfacePayloads, uiRequestParams, uiRequestResult } from '../../protocol/schemas/ui.js';
import { uiLimits } from './limits.js';

/** An id must come back as it was sent, so it cannot be cleaned. One that would need it is refused. */
const isPrintable = (text: string) =>
  text.length <= uiLimits.idLength && plainText(text) === text && !text.includes('\n');
const message = `must be one line of at most ${uiLimits.idLength} characters, with no control characters`;

function printableIds<Item>(list: string, id: keyof Item & string) {
  return z.superRefine<Record<string, unknown>>((payload, context) => {
    const index = (payload[list] as Item[] | undefined)?.findIndex((item) => !isPrintable(String(item[id])));
    if (index !== undefined && index >= 0)
      context.addIssue({ code: 'custom', path: [list, index, id], message });
  });
}

const surfaceId = name.check(z.refine(isPrintable, message));
const form = surfacePayloads.form.check(printableIds<{ key: string }>('fields', 'key'));
const card = surfacePayloads.card.check(printableIds<{ actionId: string }>('actions', 'actionId'));

const publication = z.discriminatedUnion('kind', [
  z.strictObject({ surfaceId, kind: z.literal('status'), payload: surfacePayloads.status }),
  z.strictObject({ surfaceId, kind: z.literal('card'), payload: card }),
  z.strictObject({ surfaceId, kind: z.literal('form'), payload: form }),
  z.strictObject({ surfaceId, kind: z.literal('notification'), payload: surfacePayloads.notification }),
]);
export type Publication = z.infer<typeof publication>;

const inquiry = z.strictObject({ surfaceId, kind: uiRequestParams.shape.kind, payload: form });
export type Inquiry = z.infer<typeof inquiry>;

/** What every dialect maps its UI requests to. */
export const uiService = defineService({
  name: 'ui',
  methods: {
    publish: { params: publication, result: z.strictObject({ accepted: z.boolean() }) },
    ask: { params: inquiry, result: uiRequestResult },
  },
});
