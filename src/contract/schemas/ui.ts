import * as z from 'zod/mini';
import {
  callTag,
  causeTag,
  count,
  jsonObject,
  name,
  opaque,
  optionalEnum,
  optionalFlag,
  optionalNames,
  optionalText,
} from './primitives.js';

const severity = optionalEnum(['info', 'warn', 'error']);
const progress = z.optional(z.number());
const questionKind = z.enum(['confirm', 'input', 'select', 'multiselect']);
export type QuestionKind = z.infer<typeof questionKind>;

const formField = z.strictObject({
  key: name,
  kind: questionKind,
  label: optionalText,
  options: optionalNames,
  default: z.optional(z.unknown().check(z.refine((value) => value !== null, 'must not be null'))),
  required: optionalFlag,
  /** Pillion's own. A front end masks the input, and the host keeps it out of all that it shows of the extension. */
  secret: optionalFlag,
});
export type FormField = z.infer<typeof formField>;

/** The payload of each kind of surface. A question's payload is a form. */
export const surfacePayloads = {
  status: z.strictObject({ label: name, detail: optionalText, severity, progress }),
  card: z.strictObject({
    title: optionalText,
    markdown: optionalText,
    text: optionalText,
    fields: z.optional(z.array(z.strictObject({ key: name, value: z.string() }))),
    progress,
    actions: z.optional(z.array(z.strictObject({ actionId: name, label: name }))),
  }),
  form: z.strictObject({ title: optionalText, message: optionalText, fields: z.array(formField) }),
  notification: z.strictObject({ title: name, body: optionalText, severity }),
};
export type SurfaceKind = keyof typeof surfacePayloads;
export type SurfacePayload<Kind extends SurfaceKind> = z.infer<(typeof surfacePayloads)[Kind]>;

const fence = { sessionId: name, generation: count };

export const uiPublishParams = z.strictObject({
  surfaceId: name,
  ...fence,
  kind: z.enum(['status', 'card', 'form', 'notification']),
  payload: opaque,
  pillion: causeTag,
});

export const uiRequestParams = z.strictObject({
  surfaceId: name,
  ...fence,
  kind: questionKind,
  payload: opaque,
  pillion: causeTag,
});
export const uiRequestResult = z.strictObject({ cancelled: z.boolean(), values: z.optional(jsonObject) });

export const uiActionParams = z.strictObject({
  actionId: name,
  ...fence,
  args: z.optional(z.record(z.string(), z.string())),
  pillion: callTag,
});
export const uiActionResult = z.strictObject({ accepted: z.boolean(), message: optionalText });

export const uiSubmitParams = z.strictObject({
  surfaceId: name,
  ...fence,
  values: jsonObject,
  pillion: callTag,
});
