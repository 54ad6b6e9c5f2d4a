import type { QueuingStrategy } from 'node:stream/web';
import { APICallError } from 'ai';
import { PillionError, type ErrorCode } from '../../base/errors.js';
import { MiB } from '../../base/limits.js';
import { checkOptionNames, invalidOptions } from '../../base/option-names.js';
import type { HostCalls } from '../../calls/api.js';
import type { StreamOptions } from '../../contract/calls.js';
import { Answer, toGenerated } from './answer.js';
import { toRequest } from './request.js';
import type { CallOptions, Model, StreamPart } from './spec.js';

/** A new attempt may work: the provider says so, or its process is restarted meanwhile. */
const RETRYABLE: readonly ErrorCode[] = [
  'STREAM_INTERRUPTED',
  'STREAM_IDLE',
  'EXTENSION_EXITED',
  'EXTENSION_UNHEALTHY',
  'EXTENSION_BUSY',
];

/**
 * `streamText` does not cancel its source when its reader leaves. An answer that waited for that reader would keep its
 * process and its generation for good, so it is read on, to its end.
 */
const READ_AHEAD: QueuingStrategy<StreamPart> = {
  highWaterMark: 16 * MiB,
  size: (part) => PART_OVERHEAD_BYTES + ('delta' in part ? part.delta.length : 0),
};
const PART_OVERHEAD_BYTES = 128;

/** What each request is made with. By default, the scope and the `meta` of the pin, and the model's own effort. */
export type LanguageModelOptions = Omit<StreamOptions, 'signal'>;

/**
 * A model of a pin or a host, for the AI SDK's `streamText` and `generateText`. A failure is an `APICallError` whose
 * `isRetryable` says whether to try again, and whose `cause` is the `PillionError`.
 *
 * @example
 * streamText({ model: toLanguageModel(turn, 'plugin/kit/fake/echo'), prompt });
 */
export function toLanguageModel(
  turn: Pick<HostCalls, 'stream'>,
  ref: string,
  options: LanguageModelOptions = {},
): Model {
  if (typeof turn?.stream !== 'function' || typeof ref !== 'string')
    throw invalidOptions("toLanguageModel: expected a pin or a host, and then a model's ref");
  checkOptionNames('toLanguageModel', options, ['scope', 'meta', 'effort']);

  /** `reasoning` is a setting of `ai` 7. */
  function ask(call: CallOptions & { readonly reasoning?: string }, isStreamed: boolean) {
    const { abortSignal: signal, reasoning = 'provider-default' } = call;
    const { request, warnings } = toRequest(call);
    const effort = reasoning === 'provider-default' ? options.effort : reasoning;
    const chunks = turn.stream(ref, request, { ...options, effort, signal })[Symbol.asyncIterator]();
    const failure = (thrown: unknown): unknown =>
      signal?.aborted ? signal.reason : toCallError(thrown, ref);
    return { chunks, answer: new Answer(warnings, isStreamed), failure };
  }

  return {
    specificationVersion: 'v3',
    provider: 'pillion',
    modelId: ref,
    // So the AI SDK fetches a file's URL itself, and the provider gets the bytes.
    supportedUrls: {},

    async doGenerate(call) {
      const { chunks, answer, failure } = ask(call, false);
      const parts: StreamPart[] = [];
      try {
        for await (const chunk of chunks) parts.push(...answer.add(chunk));
      } catch (thrown) {
        throw failure(thrown);
      }
      return toGenerated([...parts, ...answer.end(false)], answer.warnings);
    },

    async doStream(call) {
      const { chunks, answer, failure } = ask(call, true);
      const nextParts = async (): Promise<StreamPart[]> => {
        for (;;) {
          const { done, value } = await chunks.next();
          const parts = [...(done ? answer.end(false) : answer.add(value))];
          if (parts.length > 0) return parts;
        }
      };
      const send = (parts: StreamPart[], controller: ReadableStreamDefaultController<StreamPart>) => {
        for (const part of parts) controller.enqueue(part);
        if (parts.at(-1)?.type === 'finish') controller.close();
      };

      // The AI SDK retries a call that rejects, and not a stream that fails.
      const first = await nextParts().catch((thrown: unknown) => Promise.reject(failure(thrown)));
      const stream = new ReadableStream<StreamPart>(
        {
          start: (controller) =>
            send([{ type: 'stream-start', warnings: answer.warnings }, ...first], controller),
          async pull(controller) {
            const parts = await nextParts().catch((thrown: unknown): StreamPart[] => {
              call.abortSignal?.throwIfAborted();
              return [{ type: 'error', error: failure(thrown) }, ...answer.end(true)];
            });
            send(parts, controller);
          },
          async cancel() {
            await chunks.return?.();
          },
        },
        READ_AHEAD,
      );
      return { stream };
    },
  };
}

function toCallError(cause: unknown, ref: string): unknown {
  if (!(cause instanceof PillionError)) return cause;
  const waitMs = cause.details?.retryAfterMs;
  return new APICallError({
    message: `${cause.message.replace(/[^.?!]$/, '$&.')} ${cause.hint}`,
    url: ref,
    requestBodyValues: undefined,
    isRetryable: RETRYABLE.includes(cause.code),
    // The AI SDK waits this long before it tries again.
    responseHeaders: typeof waitMs === 'number' ? { 'retry-after-ms': String(waitMs) } : undefined,
    data: cause.toJSON(),
    cause,
  });
}
