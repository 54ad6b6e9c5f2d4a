// From the AI SDK's call to a model request.
import { UnsupportedFunctionalityError } from 'ai';
import type { Message, ModelRequestInput } from '../../contract/schemas/provider.js';
import type { CallOptions, Part, PromptMessage, ProviderOptions, ToolOutput, Warning } from './spec.js';

type File = NonNullable<Message['files']>[number];

export function toRequest(options: CallOptions): { request: ModelRequestInput; warnings: Warning[] } {
  const { prompt, tools = [], toolChoice, responseFormat: format, headers = {} } = options;
  const { temperature, topP, topK, presencePenalty, frequencyPenalty, seed, stopSequences, providerOptions } =
    options;
  const functions = tools.filter((tool) => tool.type === 'function');
  const request: ModelRequestInput = {
    messages: prompt.flatMap(toMessages),
    tools: functions.map(
      ({ name, description, inputSchema, strict, inputExamples, providerOptions: its }) => ({
        name,
        description,
        parameters: { ...inputSchema },
        strict,
        inputExamples: inputExamples?.map(({ input }) => input),
        providerOptions: its,
      }),
    ),
    toolChoice: toolChoice?.type === 'tool' ? { name: toolChoice.toolName } : toolChoice?.type,
    maxTokens: options.maxOutputTokens,
    responseFormat:
      format?.type === 'json'
        ? {
            type: format.schema ? 'json_schema' : 'json_object',
            schema: format.schema && { ...format.schema },
            name: format.name,
            description: format.description,
          }
        : undefined,
    temperature,
    topP,
    topK,
    presencePenalty,
    frequencyPenalty,
    seed,
    stopSequences,
    providerOptions,
  };
  const leftOut = [
    ...tools.flatMap((tool) => (tool.type === 'function' ? [] : `the provider's own tool "${tool.name}"`)),
    // The AI SDK adds this one itself.
    ...Object.keys(headers).flatMap((name) => (/^user-agent$/i.test(name) ? [] : `the header "${name}"`)),
    ...(options.includeRawChunks ? ['includeRawChunks'] : []),
  ];
  return { request, warnings: leftOut.map((feature) => ({ type: 'unsupported', feature })) };
}

/**
 * A message holds its reasoning, text, images, files and calls in that order, and one set of options for each text.
 * Parts that do not fit that begin a further message of the same role.
 */
function toMessages({ role, content, providerOptions }: PromptMessage): Message[] {
  if (typeof content === 'string') return [{ role, content, providerOptions }];
  const messages: Message[] = [];
  const fitting = (fits: (last: Message) => boolean): Message => {
    if (messages.length === 0 || !fits(messages.at(-1)!)) messages.push({ role });
    return messages.at(-1)!;
  };
  const calls: NonNullable<Message['tool_calls']> = [];

  for (const part of content) {
    if (part.type === 'reasoning') {
      const { signature, options } = unsigned(part.providerOptions);
      const isBare = !signature && !options;
      const message = fitting(
        (last) =>
          last.reasoning_content === undefined ||
          (isBare && !last.reasoning_signature && !last.reasoningOptions),
      );
      message.reasoning_content = (message.reasoning_content ?? '') + part.text;
      Object.assign(message, { reasoning_signature: signature, reasoningOptions: options });
    } else if (part.type === 'text') {
      // An assistant's texts are pieces of one answer, and a user's are texts of their own.
      const joins = (last: Message) => role === 'assistant' && !last.contentOptions && !part.providerOptions;
      const message = fitting(
        (last) => !last.images && !last.files && (last.content === undefined || joins(last)),
      );
      message.content = (message.content ?? '') + part.text;
      message.contentOptions = part.providerOptions;
    } else if (part.type === 'file') {
      const file = toFile(part);
      attach(
        fitting((last) => !(last.files && isBareImage(file))),
        file,
      );
    } else if (part.type === 'tool-call' && !part.providerExecuted) {
      const { signature, options } = unsigned(part.providerOptions);
      const call = { id: part.toolCallId, name: part.toolName, arguments: JSON.stringify(part.input ?? {}) };
      calls.push({ ...call, thought_signature: signature, providerOptions: options });
    } else if (part.type === 'tool-result' && role === 'tool') {
      messages.push(toResult(part));
    } else {
      const who = 'providerExecuted' in part ? ' that a provider has executed' : '';
      throw unsupported(`a message part of type "${part.type}"${who}`);
    }
  }
  // Results must follow the message with their calls.
  if (calls.length > 0) fitting(() => true).tool_calls = calls;
  const last = messages.at(-1);
  if (last && providerOptions) last.providerOptions = providerOptions;
  return messages;
}

/** A signature is a provider's note to itself, which `toLanguageModel` has kept in the part's metadata. */
function unsigned(providerOptions: ProviderOptions) {
  const { pillion, ...others } = providerOptions ?? {};
  const signature = typeof pillion?.signature === 'string' ? pillion.signature : undefined;
  return { signature, options: Object.keys(others).length > 0 ? others : undefined };
}

function toResult({ toolCallId, toolName, output, providerOptions }: Part<'tool-result'>): Message {
  const own = 'providerOptions' in output ? output.providerOptions : undefined;
  const options = { ...unsigned(providerOptions).options, ...own };
  const message: Message = {
    role: 'tool',
    tool_call_id: toolCallId,
    name: toolName,
    content: textOf(output),
    isError: ['error-text', 'error-json', 'execution-denied'].includes(output.type) || undefined,
    contentOptions: Object.keys(options).length > 0 ? options : undefined,
  };
  for (const item of output.type === 'content' ? output.value : []) {
    if (item.type === 'text') continue;
    if ('data' in item) attach(message, toFile(item));
    else if ('url' in item) {
      const mediaType =
        item.type === 'image-url' ? 'image/*' : (item.mediaType ?? 'application/octet-stream');
      attach(message, { mediaType, url: item.url, providerOptions: item.providerOptions });
    } else throw unsupported(`a tool's output of type "${item.type}"`);
  }
  return message;
}

function textOf(output: ToolOutput): string {
  switch (output.type) {
    case 'text':
    case 'error-text':
      return output.value;
    case 'execution-denied':
      return output.reason ?? 'The call was denied.';
    case 'content':
      return output.value.flatMap((item) => (item.type === 'text' ? item.text : [])).join('\n');
    default:
      return JSON.stringify(output.value);
  }
}

function toFile({ data: given, mediaType, filename, providerOptions }: Omit<Part<'file'>, 'type'>): File {
  // `ai` 7 may name only the kind.
  const type = mediaType.includes('/') ? mediaType : `${mediaType}/*`;
  const file = { mediaType: type, filename, providerOptions };
  const data = typeof given === 'object' && 'type' in given ? untagged(given as TaggedData) : given;
  if (data instanceof URL) return { ...file, url: data.href };
  const base64 = typeof data === 'string' ? data : Buffer.from(data).toString('base64');
  return { ...file, url: `data:${type};base64,${base64}` };
}

/** A file's content in `ai` 7, which passes some kinds of it on as they are. */
interface TaggedData {
  readonly data?: string | Uint8Array;
  readonly url?: URL;
  readonly text?: string;
}

function untagged({ data, url, text }: TaggedData): string | Uint8Array | URL {
  const content = text === undefined ? (data ?? url) : Buffer.from(text);
  if (content === undefined) throw unsupported("a file that is given by a provider's id");
  return content;
}

const isBareImage = ({ mediaType, filename, providerOptions }: File) =>
  mediaType.startsWith('image/') && !filename && !providerOptions;

function attach(message: Message, file: File): void {
  if (isBareImage(file) && !message.files) (message.images ??= []).push(file.url);
  else (message.files ??= []).push(file);
}

function unsupported(functionality: string): Error {
  const message = `A model of an extension cannot be sent ${functionality}. Take it out of the messages.`;
  return new UnsupportedFunctionalityError({ functionality, message });
}
