import * as z from 'zod/mini';
import { LONGEST_TIMER_MS } from '../../base/clock.js';
import {
  callTag,
  count,
  jsonObject,
  name,
  optionalCount,
  optionalFlag,
  optionalNames,
  optionalText,
} from './primitives.js';
import { streamChunkParams } from './provider.js';

const MOST_CONTRIBUTIONS = 10_000;
const value = z.optional(z.unknown());

export const announcement = z.strictObject({
  kind: z.string(),
  id: z.string(),
  descriptor: jsonObject,
  /** Those that it has a handler for. */
  operations: z.array(z.string()),
});
export type Announcement = z.infer<typeof announcement>;

export const offerResult = z.strictObject({
  contributions: z.array(announcement).check(z.maxLength(MOST_CONTRIBUTIONS)),
  /** Hook points that it has found handlers for since its handshake. */
  subscriptions: z.optional(
    z.array(
      z.strictObject({
        point: name,
        priority: z.optional(z.int()),
        required: optionalFlag,
        timeoutMillis: z.optional(count.check(z.maximum(LONGEST_TIMER_MS))),
      }),
    ),
  ),
  /** In place of the handshake's. */
  observes: optionalNames,
  /** With the `guard` feature: in place of the handshake's. */
  intercepts: optionalNames,
});

const order = { kind: name, id: name, operation: name, input: value, pillion: callTag };
export const invokeParams = z.strictObject(order);
export const invokeResult = z.strictObject({ value });

export const progress = z.strictObject({
  /** How much is done. */
  progress: z.optional(z.number()),
  /** Of how much, if that is known. */
  total: z.optional(z.number()),
  /** For a person. */
  message: optionalText,
});
export type Progress = z.infer<typeof progress>;
export const progressParams = z.extend(progress, {
  /** That of the host's request. */
  id: z.int(),
});

/** Its chunks, its end, its credit and its cancel are those of a model's stream. */
export const invokeStreamParams = z.strictObject({ ...order, streamId: name, credit: optionalCount });
export const itemChunkParams = z.extend(streamChunkParams, { chunk: invokeResult });
