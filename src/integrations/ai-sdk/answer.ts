// From a model's chunks to the AI SDK's stream parts.
import type { Chunk, Usage } from '../../contract/schemas/provider.js';
import type { Finish, Generated, StreamPart, Warning } from './spec.js';

/** Providers pass on the word of their own API. */
const FINISH_REASONS: [RegExp, Finish['finishReason']['unified']][] = [
  [/^(?:stop|end_turn|stop_sequence)$/i, 'stop'],
  [/^(?:length|max_tokens|max_output_tokens)$/i, 'length'],
  [/^(?:tool[_-]calls|tool_use|function_call)$/i, 'tool-calls'],
  [/^(?:content[_-]filter|refusal|safety)$/i, 'content-filter'],
  [/^error$/i, 'error'],
];

/** Turns the chunks of one answer into parts. */
export class Answer {
  #block: { readonly type: 'text' | 'reasoning'; readonly id: string } | undefined;
  #blocks = 0;
  /** The calls that are announced, and not yet whole. */
  readonly #announced = new Set<string>();
  #hasCalls = false;
  #usage: Usage | undefined;

  /** The AI SDK takes a stream's warnings at its start. These came after that. */
  readonly #lateWarnings: string[] = [];

  constructor(
    readonly warnings: Warning[],
    private readonly isStreamed: boolean,
  ) {}

  *add(chunk: Chunk): Generator<StreamPart> {
    const { type, toolCall, argsDelta } = chunk;
    if (type === 'text' || type === 'reasoning') yield* this.#write(type, chunk);
    else if (type === 'usage') this.#usage = chunk.usage;
    else if (type === 'warning') this.#warn(chunk.warning!);
    else if (toolCall) {
      const { id, name: toolName, arguments: input, thought_signature: signature } = toolCall;
      yield* this.#endBlock();
      if (type === 'tool_call') {
        this.#hasCalls = true;
        if (this.#announced.delete(id)) yield { type: 'tool-input-end', id };
        yield { type: 'tool-call', toolCallId: id, toolName, input, ...signed(signature || chunk.signature) };
        return;
      }
      if (!this.#announced.has(id)) yield { type: 'tool-input-start', id, toolName };
      this.#announced.add(id);
      if (argsDelta) yield { type: 'tool-input-delta', id, delta: argsDelta };
    }
  }

  *end(hasFailed: boolean): Generator<StreamPart> {
    yield* this.#endBlock();
    const raw = this.#usage?.finishReason || undefined;
    const told = raw ? (FINISH_REASONS.find(([words]) => words.test(raw))?.[1] ?? 'other') : 'stop';
    const unified = hasFailed ? 'error' : told === 'stop' && this.#hasCalls ? 'tool-calls' : told;
    const late = this.#lateWarnings.length > 0 && {
      providerMetadata: { pillion: { warnings: this.#lateWarnings } },
    };
    yield { type: 'finish', finishReason: { unified, raw }, usage: toUsage(this.#usage), ...late };
  }

  #warn(message: string): void {
    const hasBegun = this.#blocks > 0 || this.#announced.size > 0 || this.#hasCalls;
    if (this.isStreamed && hasBegun) this.#lateWarnings.push(message);
    else this.warnings.push({ type: 'other', message });
  }

  /** A signature ends its block: it is about the text up to there. */
  *#write(type: 'text' | 'reasoning', { text, signature }: Chunk): Generator<StreamPart> {
    if (!text && !signature) return;
    if (this.#block?.type !== type) {
      yield* this.#endBlock();
      this.#block = { type, id: String(this.#blocks++) };
      yield { type: `${type}-start`, id: this.#block.id };
    }
    if (text) yield { type: `${type}-delta`, id: this.#block.id, delta: text };
    if (signature) yield* this.#endBlock(signature);
  }

  *#endBlock(signature?: string): Generator<StreamPart> {
    const block = this.#block;
    this.#block = undefined;
    if (block) yield { type: `${block.type}-end`, id: block.id, ...signed(signature) };
  }
}

const signed = (signature: string | undefined) =>
  signature ? { providerMetadata: { pillion: { signature } } } : {};

function toUsage(given: Usage | undefined): Finish['usage'] {
  // The wire writes a count that is not known as 0.
  const usage = given && given.promptTokens + given.completionTokens > 0 ? given : undefined;
  return {
    inputTokens: {
      total: usage?.promptTokens,
      noCache:
        usage && Math.max(0, usage.promptTokens - usage.cacheHitTokens - (usage.cacheWriteTokens ?? 0)),
      cacheRead: usage?.cacheHitTokens,
      cacheWrite: usage?.cacheWriteTokens,
    },
    outputTokens: {
      total: usage?.completionTokens,
      text: usage && Math.max(0, usage.completionTokens - usage.reasoningTokens),
      reasoning: usage?.reasoningTokens,
    },
  };
}

/** A whole answer's parts, as `generateText` wants them. */
export function toGenerated(parts: readonly StreamPart[], warnings: Warning[]): Generated {
  const content: Generated['content'] = [];
  const block = () => content.at(-1) as Extract<Generated['content'][number], { text: string }>;
  for (const part of parts) {
    if (part.type === 'text-start') content.push({ type: 'text', text: '' });
    else if (part.type === 'reasoning-start') content.push({ type: 'reasoning', text: '' });
    else if (part.type === 'text-delta' || part.type === 'reasoning-delta') block().text += part.delta;
    else if (part.type === 'text-end' || part.type === 'reasoning-end')
      block().providerMetadata = part.providerMetadata;
    else if (part.type === 'tool-call') content.push(part);
  }
  const { finishReason, usage } = parts.at(-1) as Finish;
  return { content, finishReason, usage, warnings };
}
