// Between Pillion's requests and chunks, and those of the Chat Completions API.
import { randomUUID } from 'node:crypto';

export function requestBody({ messages, tools, maxTokens, temperature, responseFormat }, model) {
  return {
    model,
    stream: true,
    stream_options: { include_usage: true },
    messages: messages.map(messageOf),
    // JSON leaves out what is undefined. Some endpoints refuse an empty list of tools.
    tools: tools.length > 0 ? tools.map((tool) => ({ type: 'function', function: tool })) : undefined,
    max_tokens: maxTokens || undefined,
    temperature,
    response_format: responseFormat,
  };
}

function messageOf({ role, content, images = [], tool_calls: calls = [], tool_call_id }) {
  const text = content ?? '';
  const pictures = images.map((url) => ({ type: 'image_url', image_url: { url } }));
  const callOf = ({ id, name, arguments: input }) => ({
    id,
    type: 'function',
    function: { name, arguments: input },
  });
  return {
    role: role || 'user',
    content: pictures.length > 0 ? [{ type: 'text', text }, ...pictures] : text,
    tool_calls: calls.length > 0 ? calls.map(callOf) : undefined,
    tool_call_id,
  };
}

export async function* chunksOf(events) {
  const calls = new Map();
  let usage, finishReason, sawDone;

  for await (const data of events) {
    sawDone = data === '[DONE]';
    if (sawDone) break;
    const event = parse(data);
    if (event.error)
      throw new Error(`The endpoint failed: ${event.error.message ?? JSON.stringify(event.error)}`);
    const { delta, finish_reason } = event.choices?.[0] ?? {};
    usage = event.usage ?? usage;
    finishReason = finish_reason || finishReason;

    const reasoning = delta?.reasoning_content ?? delta?.reasoning;
    if (reasoning) yield { type: 'reasoning', text: reasoning };
    if (delta?.content) yield { type: 'text', text: delta.content };
    for (const piece of delta?.tool_calls ?? []) yield* growCall(calls, piece);
  }

  if (!sawDone && !finishReason) {
    // Half a tool call must never pass for a whole one.
    const message = 'The endpoint closed the stream before the answer was complete.';
    yield { type: 'error', error: { code: 'provider_interrupted', message } };
    return;
  }
  for (const toolCall of calls.values()) yield { type: 'tool_call', toolCall };
  if (usage) yield { type: 'usage', usage: usageOf(usage, finishReason) };
  yield { type: 'done' };
}

/** A call's first piece names it, and the rest add to its arguments. Pieces of several calls may alternate. */
function* growCall(calls, { id, index, function: piece }) {
  // Some endpoints give no index. They send one call after another.
  const key = index ?? (id || [...calls.keys()].at(-1));
  if (!calls.has(key)) {
    calls.set(key, { id: id || randomUUID(), name: piece?.name, arguments: '' });
    yield { type: 'tool_call_start', toolCall: { ...calls.get(key) } };
  }
  if (!piece?.arguments) return;
  const call = calls.get(key);
  call.arguments += piece.arguments;
  yield {
    type: 'tool_call_args_delta',
    toolCall: { ...call, arguments: '' },
    argChars: call.arguments.length,
  };
}

function usageOf(usage, finishReason) {
  const promptTokens = usage.prompt_tokens ?? 0;
  const completionTokens = usage.completion_tokens ?? 0;
  const cacheHitTokens = usage.prompt_tokens_details?.cached_tokens ?? 0;
  return {
    promptTokens,
    completionTokens,
    totalTokens: usage.total_tokens ?? promptTokens + completionTokens,
    cacheHitTokens,
    cacheMissTokens: Math.max(0, promptTokens - cacheHitTokens),
    reasoningTokens: usage.completion_tokens_details?.reasoning_tokens ?? 0,
    finishReason,
  };
}

function parse(data) {
  try {
    return JSON.parse(data) ?? {};
  } catch {
    throw new Error(`The endpoint sent an event that is not JSON: ${shorten(data, 200)}`);
  }
}

/** Shows the cut, and leaves no half of a character. */
export function shorten(text, length) {
  return text.length > length ? `${text.slice(0, length).replace(/[\ud800-\udbff]$/, '')}…` : text;
}
