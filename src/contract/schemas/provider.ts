import * as z from 'zod/mini';
import {
  callTag,
  count,
  jsonObject,
  name,
  optionalCount,
  optionalEnum,
  optionalFlag,
  optionalNames,
  optionalText,
} from './primitives.js';

const price = z.optional(z.number().check(z.minimum(0)));

export const modelDescriptor = z.strictObject({
  /** `plugin/<extension id>/<provider>/<model>`. */
  ref: name,
  displayName: optionalText,
  model: optionalText,
  contextWindow: optionalCount,
  pricingCurrency: optionalText,
  cacheHitPerMillion: price,
  inputPerMillion: price,
  outputPerMillion: price,
  inputModalities: optionalNames,
  efforts: optionalNames,
  defaultEffort: optionalText,
  vision: optionalFlag,
  tools: optionalFlag,
  reasoning: optionalFlag,
  toolCallReasoning: optionalFlag,
  reasoningRoundTrip: optionalFlag,
  warnOnMissingToolCallReasoning: optionalFlag,
});
export type ModelDescriptor = z.infer<typeof modelDescriptor>;

export const toolCall = z.strictObject({
  id: name,
  name,
  /** JSON, as text. */
  arguments: z.string(),
  thought_signature: optionalText,
});
export type ToolCall = z.infer<typeof toolCall>;

export const message = z.strictObject({
  role: optionalEnum(['system', 'user', 'assistant', 'tool']),
  content: z.nullish(z.string()),
  images: optionalNames,
  reasoning_content: optionalText,
  reasoning_signature: optionalText,
  tool_calls: z.optional(z.array(toolCall)),
  tool_call_id: optionalText,
  name: optionalText,
});
export type Message = z.infer<typeof message>;

export const toolSchema = z.strictObject({ name, description: optionalText, parameters: jsonObject });
export type ToolSchema = z.infer<typeof toolSchema>;

export const modelRequest = z.strictObject({
  messages: z.array(message),
  tools: z._default(z.array(toolSchema), () => []),
  /** 0 leaves the limit to the provider. */
  maxTokens: z._default(count, 0),
  temperature: z.optional(z.number()),
  responseFormat: z.optional(z.strictObject({ type: name })),
});
/** What a provider receives. */
export type ModelRequest = z.output<typeof modelRequest>;
/** What a host passes: `tools` and `maxTokens` may be left out. */
export type ModelRequestInput = z.input<typeof modelRequest>;

export const usage = z.strictObject({
  promptTokens: count,
  completionTokens: count,
  totalTokens: count,
  cacheHitTokens: count,
  cacheMissTokens: count,
  reasoningTokens: count,
  finishReason: optionalText,
});
export type Usage = z.infer<typeof usage>;

export const chunk = z
  .strictObject({
    /** `done` has no fields, and does not end the stream. */
    type: z.enum([
      'text',
      'reasoning',
      'tool_call_start',
      'tool_call_args_delta',
      'tool_call',
      'usage',
      'done',
      'error',
    ]),
    /** For `text` and `reasoning`. */
    text: optionalText,
    /** For `text` and `reasoning`. */
    signature: optionalText,
    /** For the three `tool_call` types. */
    toolCall: z.optional(toolCall),
    /** For the three `tool_call` types. */
    argChars: optionalCount,
    usage: z.optional(usage),
    error: z.optional(
      z.strictObject({ code: z.enum(['provider_failed', 'provider_interrupted']), message: name }),
    ),
    generation: optionalCount,
    epoch: optionalText,
  })
  .check(
    z.refine((value) => (value.type === 'error') === (value.error !== undefined), {
      path: ['error'],
      message: 'belongs to every chunk of type "error", and to no other',
    }),
    z.refine((value) => value.type !== 'usage' || value.usage !== undefined, {
      path: ['usage'],
      message: 'is required in a chunk of type "usage"',
    }),
  );
export type Chunk = z.infer<typeof chunk>;

export const catalogResult = z.strictObject({ providers: z.array(modelDescriptor) });

export const streamOpenParams = z.strictObject({
  streamId: name,
  providerRef: name,
  model: optionalText,
  effort: optionalText,
  request: modelRequest,
  seqBase: count,
  generation: optionalCount,
  epoch: optionalText,
  /** With the `credit` feature: the bytes of chunk frames that may be sent before more are granted. */
  credit: optionalCount,
  pillion: callTag,
});

export const streamCancelParams = z.strictObject({ streamId: name });
export const streamCancelResult = z.strictObject({ cancelled: z.boolean() });

export const streamChunkParams = z.strictObject({
  streamId: name,
  /** Chunks are numbered from 1. */
  seq: z.int().check(z.minimum(1)),
  chunk,
  generation: optionalCount,
  epoch: optionalText,
});

export const streamEndParams = z.strictObject({
  streamId: name,
  /** The last chunk's number, or 0. */
  lastSeq: count,
  error: optionalText,
  interrupted: optionalFlag,
});
