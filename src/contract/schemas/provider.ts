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

const providerOptions = z.optional(z.record(z.string(), jsonObject));

export const messageFile = z.strictObject({
  /** Such as `application/pdf`. */
  mediaType: name,
  /** A `data:` URL with its bytes, or where the provider finds them. */
  url: name,
  filename: optionalText,
  providerOptions,
});

export const message = z.strictObject({
  role: optionalEnum(['system', 'user', 'assistant', 'tool']),
  content: z.nullish(z.string()),
  /** Each is a `data:` URL, or where the provider finds it. They follow the text. */
  images: optionalNames,
  /** With the `request` feature. They follow the images. */
  files: z.optional(z.array(messageFile)),
  reasoning_content: optionalText,
  reasoning_signature: optionalText,
  tool_calls: z.optional(z.array(z.extend(toolCall, { providerOptions }))),
  tool_call_id: optionalText,
  name: optionalText,
  /** With the `request` feature: the tool has failed, or was refused. */
  isError: optionalFlag,
  /** With the `request` feature: settings for the message, by the name of the provider that they are for. */
  providerOptions,
  /** The same for its `content` alone. */
  contentOptions: providerOptions,
  /** The same for its `reasoning_content` alone. */
  reasoningOptions: providerOptions,
});
export type Message = z.infer<typeof message>;

export const toolSchema = z.strictObject({
  name,
  description: optionalText,
  parameters: jsonObject,
  /** With the `request` feature: the provider is to hold the model to `parameters`. */
  strict: optionalFlag,
  /** With the `request` feature: arguments that show how it is called. */
  inputExamples: z.optional(z.array(jsonObject)),
  /** With the `request` feature. */
  providerOptions,
});
export type ToolSchema = z.infer<typeof toolSchema>;

export const modelRequest = z.strictObject({
  messages: z.array(message),
  tools: z._default(z.array(toolSchema), () => []),
  /** 0 leaves the limit to the provider. */
  maxTokens: z._default(count, 0),
  temperature: z.optional(z.number()),
  /** `json_object` asks for JSON, and `json_schema` for JSON that fits `schema`. All but `type` need the `request` feature. */
  responseFormat: z.optional(
    z.strictObject({
      type: name,
      schema: z.optional(jsonObject),
      name: optionalText,
      description: optionalText,
    }),
  ),
  /** Whether the model may, must not or must call a tool, or which one. This and the rest need the `request` feature. */
  toolChoice: z.optional(
    z.union(
      [z.enum(['auto', 'none', 'required']), z.strictObject({ name })],
      'expected auto, none, required or { name }',
    ),
  ),
  /** The answer ends before the first of these. */
  stopSequences: optionalNames,
  topP: z.optional(z.number()),
  topK: z.optional(z.number()),
  presencePenalty: z.optional(z.number()),
  frequencyPenalty: z.optional(z.number()),
  seed: z.optional(z.int()),
  /** Settings by the name of the provider that they are for, as in `{ openai: { store: false } }`. */
  providerOptions,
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
  /** With the `request` feature: those of `cacheMissTokens` that were written to the cache. */
  cacheWriteTokens: optionalCount,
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
      'warning',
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
    /** With the `request` feature, for `tool_call_args_delta`: the next piece of the arguments. */
    argsDelta: optionalText,
    usage: z.optional(usage),
    /** With the `request` feature, for `warning`: what of the request or the answer is left out. */
    warning: optionalText,
    error: z.optional(
      z.strictObject({
        code: z.enum(['provider_failed', 'provider_interrupted']),
        message: name,
        /** With the `request` feature: how long to wait before a new attempt. */
        retryAfterMs: optionalCount,
      }),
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
    z.refine((value) => (value.type === 'warning') === (value.warning !== undefined), {
      path: ['warning'],
      message: 'belongs to every chunk of type "warning", and to no other',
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
  /** With the `request` feature: how long to wait before a new attempt. */
  retryAfterMs: optionalCount,
});
