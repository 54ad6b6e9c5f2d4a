import * as z from 'zod/mini';
import {
  callTag,
  count,
  jsonObject,
  name,
  opaque,
  optionalCount,
  optionalText,
  sha256,
} from '../../contract/schemas/primitives.js';

export const contentDescriptor = z.strictObject({
  jsonPointer: name,
  contentRef: name,
  totalBytes: count,
  sha256,
});
export type ContentDescriptor = z.infer<typeof contentDescriptor>;

const externalized = z.optional(z.array(contentDescriptor));

export const interceptParams = z.strictObject({
  /** The hook point. */
  event: name,
  seq: z.int().check(z.minimum(1)),
  /** `null` when it is in `externalized`. */
  payload: opaque,
  timeoutMillis: count,
  externalized,
  pillion: callTag,
});

export const interceptResult = z.strictObject({
  decision: z.enum(['continue', 'block', 'replace', 'allow', 'deny']),
  reason: optionalText,
  /** The whole new payload, for `replace`. */
  replacement: z.optional(z.unknown()),
  externalized,
  /** With the `patch` feature: top-level fields to overwrite, in place of `replacement`. */
  patch: z.optional(jsonObject),
});

export const eventParams = z.strictObject({ event: name, payload: opaque, externalized, pillion: callTag });

export const contentReadParams = z.strictObject({ contentRef: name, offset: count });

export const contentReadResult = z.strictObject({
  contentRef: name,
  offset: count,
  dataBase64: z.string(),
  /** Absent on the last page. */
  nextOffset: optionalCount,
  totalBytes: count,
  sha256,
  encoding: z.literal('utf8'),
});
