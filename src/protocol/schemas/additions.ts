import * as z from 'zod/mini';
import { callTag, causeTag, count, jsonObject, name, optionalText } from './primitives.js';

/** `id` is that of the host's request. */
export const cancelParams = z.strictObject({ id: z.int() });

/** `bytes` adds to the stream's credit. A chunk costs the bytes of its frame, and may be sent while any is left. */
export const streamCreditParams = z.strictObject({ streamId: name, bytes: count });

export const healthResult = z.strictObject({ healthy: z.boolean(), message: optionalText });

export const logParams = z.strictObject({
  level: z.enum(['debug', 'info', 'warn', 'error']),
  message: z.string(),
  fields: z.optional(jsonObject),
  pillion: causeTag,
});
export type LogLevel = z.infer<typeof logParams>['level'];

export const serviceCallParams = z.strictObject({
  service: name,
  method: name,
  params: z.optional(z.unknown()),
  pillion: causeTag,
});
/** A refusal is a JSON-RPC error whose `data.pillion` has the `code` and `hint` of a `PillionError`. */
export const serviceCallResult = z.strictObject({ value: z.optional(z.unknown()) });

export const stateMigrateParams = z.strictObject({ from: count, to: count, values: jsonObject });
export const stateMigrateResult = z.strictObject({ values: jsonObject });

export const busEventParams = z.strictObject({
  kind: name,
  seq: count,
  at: count,
  generation: count,
  extension: optionalText,
  scope: optionalText,
  payload: z.optional(z.unknown()),
  pillion: callTag,
});
