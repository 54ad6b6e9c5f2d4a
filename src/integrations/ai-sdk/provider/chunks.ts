// From the stream parts of an AI SDK model to chunks.
import type { Chunk, ToolCall, Usage } from '../../../contract/schemas/provider.js';
import type { Finish, ProviderOptions, StreamPart, Warning } from '../spec.js';
import { parsed } from './call.js';
import { merged, toSignature } from './signature.js';

const warning = (text: string): Chunk => ({ type: 'warning', warning: text });

/** Throws what the model reports as an error. */
export async function* toChunks(parts: AsyncIterable<StreamPart>): AsyncGenerator<Chunk> {
  /** Of the open blocks of text and of reasoning. */
  const metadata = new Map<string, ProviderOptions>();
  const growing = new Map<string, { toolCall: ToolCall; argChars: number }>();
  /** Only the finish says whether they are whole. */
  const calls: ToolCall[] = [];

  for await (const part of parts) {
    switch (part.type) {
      case 'stream-start':
        yield* part.warnings.map((it) => warning(describe(it)));
        break;
      case 'text-start':
      case 'text-delta':
      case 'text-end':
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end': {
        const type = part.type.startsWith('text') ? 'text' : 'reasoning';
        const key = `${type} ${part.id}`;
        if (part.providerMetadata) metadata.set(key, merged(metadata.get(key), part.providerMetadata));
        if ('delta' in part && part.delta) yield { type, text: part.delta };
        if (!part.type.endsWith('-end')) break;
        const signature = toSignature(metadata.get(key));
        metadata.delete(key);
        if (signature) yield { type, text: '', signature };
        break;
      }
      case 'tool-input-start': {
        if (part.providerExecuted) break;
        const toolCall = { id: part.id, name: part.toolName, arguments: '' };
        growing.set(part.id, { toolCall, argChars: 0 });
        yield { type: 'tool_call_start', toolCall };
        break;
      }
      case 'tool-input-delta': {
        const call = growing.get(part.id);
        if (!call || !part.delta) break;
        call.argChars += part.delta.length;
        yield { type: 'tool_call_args_delta', ...call, argsDelta: part.delta };
        break;
      }
      case 'tool-call': {
        const { toolCallId: id, toolName: name, input, providerMetadata } = part;
        if (part.providerExecuted) yield warning(`The provider's own call of "${name}" is left out.`);
        else calls.push({ id, name, arguments: input, thought_signature: toSignature(providerMetadata) });
        break;
      }
      case 'error':
        throw part.error;
      case 'finish':
        return yield* finish(part, calls);
      case 'tool-input-end':
      case 'tool-result':
      case 'response-metadata':
      case 'raw':
        break;
      default:
        yield warning(`A part of type "${part.type}" in the answer is left out.`);
    }
  }
  yield {
    type: 'error',
    error: { code: 'provider_interrupted', message: 'The answer ended before it was complete.' },
  };
}

function* finish({ finishReason: { unified, raw }, usage }: Finish, calls: ToolCall[]): Generator<Chunk> {
  if (unified === 'error') throw new Error(`The model has stopped with an error${raw ? `: ${raw}` : '.'}`);
  const wasCut = unified === 'length' || unified === 'content-filter';
  for (const toolCall of calls) {
    if (wasCut && parsed(toolCall.arguments) === undefined)
      yield warning(`A call of "${toolCall.name}" was cut off, and is left out.`);
    else yield { type: 'tool_call', toolCall };
  }
  yield {
    type: 'usage',
    usage: toUsage(usage, unified === 'other' ? (raw ?? unified) : unified.replace('-', '_')),
  };
  yield { type: 'done' };
}

function toUsage({ inputTokens, outputTokens }: Finish['usage'], finishReason: string): Usage {
  const { total: promptTokens = 0, cacheRead: cacheHitTokens = 0 } = inputTokens;
  const { total: completionTokens = 0, reasoning: reasoningTokens = 0 } = outputTokens;
  return {
    promptTokens,
    completionTokens,
    totalTokens: promptTokens + completionTokens,
    cacheHitTokens,
    cacheMissTokens: Math.max(0, promptTokens - cacheHitTokens),
    cacheWriteTokens: inputTokens.cacheWrite,
    reasoningTokens,
    finishReason,
  };
}

function describe(it: Warning): string {
  if ('message' in it) return it.message;
  const what = it.type === 'unsupported' ? 'does not take' : 'has only a stand-in for';
  return `The model ${what} ${it.feature}.${it.details ? ` ${it.details}` : ''}`;
}
