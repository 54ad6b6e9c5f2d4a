import type { Awaitable, Provider, StreamContext } from '../../../sdk/types.js';
import type { StreamPart } from '../spec.js';
import { toCall, type Version } from './call.js';
import { toChunks } from './chunks.js';
import { toErrorChunk } from './failure.js';

/** A model of any provider package for `ai` 6 or 7, such as `anthropic('…')`. */
export interface AiSdkModel {
  readonly specificationVersion: 'v3' | 'v4';
  doStream(
    options: never,
  ): PromiseLike<{ readonly stream: AsyncIterable<unknown> | ReadableStream<unknown> }>;
}

/**
 * An AI SDK model as one of `serve`'s `providers`. A function is called for each request, and so can read `ctx.config`.
 *
 * @param fields What `list('models')` says of it. `tools` is true by default.
 * @example
 * serve({ name: 'claude', version: '1.0.0', providers: { 'api/chat': fromLanguageModel(anthropic(id)) } });
 */
export function fromLanguageModel(
  source: AiSdkModel | ((ctx: StreamContext) => Awaitable<AiSdkModel>),
  fields: Omit<Provider, 'stream'> = {},
): Provider {
  if (typeof source !== 'function') versionOf(source);
  return {
    tools: true,
    ...fields,
    async *stream(request, ctx) {
      const { signal, effort } = ctx;
      const model = typeof source === 'function' ? await source(ctx) : source;
      const version = versionOf(model);
      if (effort && version === 'v3')
        yield {
          type: 'warning',
          warning: 'The model takes no effort. Set its reasoning in providerOptions.',
        };
      const call = {
        ...toCall(request, version),
        ...(version === 'v4' && { reasoning: effort }),
        abortSignal: signal,
      };
      try {
        const { stream } = await model.doStream(call as never);
        yield* toChunks(stream as AsyncIterable<StreamPart>);
      } catch (thrown) {
        yield toErrorChunk(thrown);
      }
    },
  };
}

function versionOf(model: AiSdkModel | undefined): Version {
  const version: unknown = model?.specificationVersion;
  if ((version === 'v3' || version === 'v4') && typeof model?.doStream === 'function') return version;
  throw new TypeError(
    version === 'v2'
      ? 'fromLanguageModel: this model is one for `ai` 5. Upgrade its provider package.'
      : "fromLanguageModel: expected a provider's language model, as openai('…') gives, or a function that returns one.",
  );
}
