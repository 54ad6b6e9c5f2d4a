import * as z from 'zod/mini';
import { wireLimits } from '../../base/limits.js';
import {
  callTag,
  causeTag,
  count,
  jsonObject,
  name,
  optionalText,
} from '../../contract/schemas/primitives.js';

export const cancelParams = z.strictObject({ id: z.int() });

export const streamCreditParams = z.strictObject({ streamId: name, bytes: count });

export const streamChunksParams = z.strictObject({
  streamId: name,
  seq: z.int().check(z.minimum(1)),
  /** Each is checked as the `chunk` of a single one is. */
  chunks: z.array(z.unknown()).check(z.minLength(1), z.maxLength(wireLimits.batchedChunks)),
});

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
