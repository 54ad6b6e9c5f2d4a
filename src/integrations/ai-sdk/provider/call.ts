// From a model request to the call of an AI SDK model.
import type { Message, ModelRequest, ToolCall } from '../../../contract/schemas/provider.js';
import type { CallOptions, Part, PromptMessage, ProviderOptions, ToolOutput } from '../spec.js';
import { optionsOf } from './signature.js';
import { attempt } from '../../../base/errors.js';

/** Versions 3 and 4 of the interface differ here only in how they hold a file. */
export type Version = 'v3' | 'v4';

export function toCall(request: ModelRequest, version: Version): CallOptions {
  const { messages, tools, toolChoice, maxTokens, responseFormat, providerOptions, ...settings } = request;
  return {
    ...settings,
    prompt: toPrompt(messages, version),
    maxOutputTokens: maxTokens || undefined,
    responseFormat: toFormat(responseFormat),
    providerOptions: providerOptions as ProviderOptions,
    ...(tools.length > 0 && {
      tools: tools.map(({ parameters, inputExamples, providerOptions: its, ...tool }) => ({
        ...tool,
        type: 'function',
        inputSchema: parameters,
        inputExamples: inputExamples?.map((input) => ({ input: input as never })),
        providerOptions: optionsOf(its),
      })),
    }),
    toolChoice:
      typeof toolChoice === 'object'
        ? { type: 'tool', toolName: toolChoice.name }
        : toolChoice && { type: toolChoice },
  };
}

function toFormat(format: ModelRequest['responseFormat']): CallOptions['responseFormat'] {
  if (!format || format.type === 'text') return undefined;
  if (format.type.startsWith('json')) return { ...format, type: 'json' };
  throw new Error(`There is no response format "${format.type}". Use text, json_object or json_schema.`);
}

/** Neighbours of one role become one message again, as they were if the host uses the AI SDK too. */
function toPrompt(messages: readonly Message[], version: Version): PromptMessage[] {
  // Some models use an id again in a later step.
  const calls = new Map<string | undefined, ToolCall>();
  const prompt: PromptMessage[] = [];
  for (const message of messages) {
    const { role = 'user' } = message;
    const providerOptions = optionsOf(message.providerOptions);
    if (role === 'system') {
      if (filesOf(message).length > 0) throw new Error('A system message cannot have images or files.');
      prompt.push({ role, content: message.content ?? '', providerOptions });
      continue;
    }
    for (const call of message.tool_calls ?? []) calls.set(call.id, call);
    const parts =
      role === 'tool'
        ? [toResult(message, calls.get(message.tool_call_id), version)]
        : toParts(message, version);
    if (parts.length === 0) continue;
    const last = prompt.at(-1);
    const before = last?.role === role && !last.providerOptions ? (prompt.pop()!.content as unknown[]) : [];
    prompt.push({ role, content: [...before, ...parts], providerOptions } as PromptMessage);
  }
  return prompt;
}

function toParts(message: Message, version: Version): Part<'text' | 'reasoning' | 'file' | 'tool-call'>[] {
  const parts: ReturnType<typeof toParts> = [];
  const { content, reasoning_content: reasoning, tool_calls: calls = [] } = message;
  const sealed = optionsOf(message.reasoningOptions, message.reasoning_signature);
  if (reasoning || sealed) parts.push({ type: 'reasoning', text: reasoning ?? '', providerOptions: sealed });
  if (content)
    parts.push({ type: 'text', text: content, providerOptions: optionsOf(message.contentOptions) });
  for (const { data, ...file } of filesOf(message))
    parts.push({ ...file, type: 'file', data: version === 'v3' ? data : (tagged(data) as never) });
  for (const { id: toolCallId, name: toolName, arguments: text, ...call } of calls) {
    const providerOptions = optionsOf(call.providerOptions, call.thought_signature);
    parts.push({ type: 'tool-call', toolCallId, toolName, input: parsed(text) ?? {}, providerOptions });
  }
  return parts;
}

function toResult(message: Message, call: ToolCall | undefined, version: Version): Part<'tool-result'> {
  const { tool_call_id: toolCallId = '', isError } = message;
  const text = message.content ?? '';
  const files = filesOf(message).map(({ data, ...file }) => {
    if (version === 'v4') return { ...file, type: 'file', data: tagged(data) };
    const kind = file.mediaType.startsWith('image/') ? 'image' : 'file';
    return data instanceof URL
      ? { ...file, type: `${kind}-url`, url: data.href }
      : { ...file, type: `${kind}-data`, data };
  });
  const said = isError ? `Error: ${text}` : text;
  const output =
    files.length > 0
      ? { type: 'content', value: [...(said ? [{ type: 'text', text: said }] : []), ...files] }
      : { type: isError ? 'error-text' : 'text', value: text };
  return {
    type: 'tool-result',
    toolCallId,
    toolName: message.name ?? call?.name ?? '',
    output: output as ToolOutput,
    providerOptions: optionsOf(message.contentOptions, call?.thought_signature),
  };
}

/** Each with its bytes in base64, or its URL. */
function filesOf({ images = [], files = [] }: Message) {
  const all: typeof files = [...images.map((url) => ({ url, mediaType: 'image/*' })), ...files];
  return all.map(({ url, mediaType, filename, providerOptions }) => {
    const [head, told] = /^data:([^;,]*)[^,]*;base64,/.exec(url) ?? [];
    if (head === undefined && !/^(?!data:)\w[\w+.-]*:/.test(url))
      throw new Error('The URL of an image or a file must be absolute, or begin "data:<type>;base64,".');
    return {
      data: head === undefined ? new URL(url) : url.slice(head.length),
      mediaType: mediaType.endsWith('/*') && told ? told : mediaType,
      filename,
      providerOptions: optionsOf(providerOptions),
    };
  });
}

const tagged = (data: string | URL) =>
  data instanceof URL ? { type: 'url', url: data } : { type: 'data', data };

export const parsed = (json: string) => attempt((): unknown => JSON.parse(json));
