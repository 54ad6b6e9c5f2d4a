import { SpanKind, type Context } from '@opentelemetry/api';
import { isRecord } from '../../base/json.js';
import type { Chunk, Message, ModelRequestInput, ToolCall, Usage } from '../../contract/schemas/provider.js';
import type { SpanEnd } from '../../ports/spans.js';
import { Operation, type Telemetry } from './operation.js';

/** How much of an answer is collected: more than the redactor reads of one value. */
const ANSWER_LENGTH = 64 * 1024;

/** A model's stream, by OpenTelemetry's conventions for inference. */
export class Inference extends Operation {
  #firstChunkSeconds: number | undefined;
  #usage: Usage | undefined;
  readonly #answer = { content: '', tool_calls: [] as ToolCall[] };
  #room = ANSWER_LENGTH;

  /** @param input As the caller gave it, and so perhaps not valid. */
  constructor(telemetry: Telemetry, parent: Context, model: string, input: unknown) {
    const request = (isRecord(input) ? input : {}) as Partial<ModelRequestInput>;
    const number = (value: unknown) => (typeof value === 'number' ? value : undefined);
    const attributes = {
      ...namesOf(model),
      'gen_ai.request.stream': true,
      'gen_ai.request.max_tokens': number(request.maxTokens) || undefined,
      'gen_ai.request.temperature': number(request.temperature),
      'gen_ai.request.top_p': number(request.topP),
    };
    super(
      telemetry,
      parent,
      `chat ${model}`,
      { 'gen_ai.operation.name': 'chat' },
      { kind: SpanKind.CLIENT, attributes },
    );
    if (this.recordsPayloads && Array.isArray(request.messages))
      this.payload('gen_ai.input.messages', request.messages.filter(isRecord).map(messageOf));
  }

  hear({ type, text = '', toolCall, usage }: Chunk): void {
    this.#firstChunkSeconds ??= this.seconds;
    this.#usage = usage ?? this.#usage;
    if (this.#room <= 0 || !this.recordsPayloads) return;
    if (type === 'text') this.#answer.content += text;
    else if (type === 'tool_call' && toolCall) this.#answer.tool_calls.push(toolCall);
    else return;
    this.#room -= text.length + (toolCall ? toolCall.id.length + toolCall.arguments.length : 0);
  }

  finish({ target, error }: SpanEnd): void {
    const { metrics } = this.telemetry;
    const [usage, first] = [this.#usage, this.#firstChunkSeconds];
    if (target) this.label(namesOf(target.id));
    if (first !== undefined) {
      this.set({ 'gen_ai.response.time_to_first_chunk': first });
      metrics.record('gen_ai.client.inference.time_to_first_chunk', first, this.labels);
      const answer = messageOf({ role: 'assistant', ...this.#answer });
      this.payload('gen_ai.output.messages', [{ ...answer, finish_reason: usage?.finishReason }]);
    }
    if (usage) {
      this.set({
        'gen_ai.usage.input_tokens': usage.promptTokens,
        'gen_ai.usage.output_tokens': usage.completionTokens,
        'gen_ai.usage.cache_read.input_tokens': usage.cacheHitTokens || undefined,
        'gen_ai.usage.cache_write.input_tokens': usage.cacheWriteTokens || undefined,
        'gen_ai.usage.reasoning.output_tokens': usage.reasoningTokens || undefined,
        'gen_ai.response.finish_reasons': usage.finishReason ? [usage.finishReason] : undefined,
      });
      const labels = { ...this.labels, 'gen_ai.token.modality': 'unknown' };
      metrics.count('gen_ai.client.inference.usage.input_tokens', usage.promptTokens, labels);
      metrics.count('gen_ai.client.inference.usage.output_tokens', usage.completionTokens, labels);
    }
    this.end(error, 'gen_ai.client.inference.duration');
  }
}

/** A ref is `<provider>/<model>`, after `plugin/<extension>/` if an extension serves it. */
function namesOf(ref: string) {
  const [provider] = ref.replace(/^plugin\/[^/]+\//, '').split('/');
  return { 'gen_ai.request.model': ref, 'gen_ai.provider.name': provider };
}

/** Images and files are left out. */
function messageOf({ role = 'user', content, tool_calls: calls, tool_call_id: id }: Message) {
  if (role === 'tool') return { role, parts: [{ type: 'tool_call_response', id, response: content }] };
  const called = (Array.isArray(calls) ? calls : []).map((call) => ({
    type: 'tool_call',
    id: call?.id,
    name: call?.name,
    arguments: call?.arguments,
  }));
  return { role, parts: [...(content ? [{ type: 'text', content }] : []), ...called] };
}
