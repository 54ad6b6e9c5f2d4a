// A peer without the `request` feature decodes strictly, and knows only part of a model request.
import { definedFields, groupBy } from '../../base/collections.js';
import { PillionError } from '../../base/errors.js';
import { isRecord } from '../../base/json.js';
import type { Message, ModelRequest, Usage } from '../../contract/schemas/provider.js';
import type { Link } from '../../ports/connector.js';

/** Without one of these an answer is still one to the same question. */
const TUNING = ['topP', 'topK', 'presencePenalty', 'frequencyPenalty', 'seed', 'providerOptions'] as const;

/** The request for a plain provider, and a warning if it lacks some tuning. Throws if the answer would be another. */
export function forPlainProvider(request: ModelRequest, ref: string, extension: string) {
  const { toolChoice = 'auto', stopSequences, responseFormat, messages, tools } = request;
  const files = messages.flatMap((message) => message.files ?? []);
  const needed = present({
    toolChoice: toolChoice !== 'auto',
    stopSequences: stopSequences?.length,
    'responseFormat.schema': responseFormat?.schema,
    'files other than images': files.some(({ mediaType }) => !mediaType.startsWith('image/')),
  });
  const fault = (what: string, fields: string[]) =>
    new PillionError('FEATURE_UNAVAILABLE', {
      extension,
      message: `The model "${ref}" ${what}: ${fields.join(', ')}.`,
      hint: 'Its extension lacks the feature "request". Leave that out, or serve the model with pillion/sdk.',
      details: { fields },
    });
  if (needed.length > 0) throw fault('was not asked, since it cannot take', needed);

  const ignored = [
    ...TUNING.filter((field) => request[field] !== undefined),
    ...present({
      "the response format's name and description": responseFormat?.name ?? responseFormat?.description,
      "tools' options": tools.some((it) => it.strict ?? it.inputExamples ?? it.providerOptions),
      "messages' provider options": messages.some(hasOptions),
      "images' names": files.some(({ filename }) => filename),
    }),
  ];
  return {
    request: plainRequest({ ...request, messages: messages.map(inPlainTerms) }),
    warning: ignored.length > 0 ? fault('is asked without what it cannot take', ignored) : undefined,
  };
}

const present = (facts: Record<string, unknown>) => Object.keys(facts).filter((name) => facts[name]);

function hasOptions({ files = [], tool_calls: calls = [], ...message }: Message): boolean {
  const isSet = [message, ...files, ...calls].some(({ providerOptions }) => providerOptions);
  return isSet || (message.contentOptions ?? message.reasoningOptions) !== undefined;
}

function inPlainTerms({ files = [], isError, ...message }: Message): Message {
  return {
    ...message,
    ...(isError && { content: `Error: ${message.content ?? ''}` }),
    ...(files.length > 0 && { images: [...(message.images ?? []), ...files.map(({ url }) => url)] }),
  };
}

function plainRequest({
  messages,
  tools,
  maxTokens,
  temperature,
  responseFormat,
}: ModelRequest): ModelRequest {
  return {
    messages: messages.map(plainMessage),
    tools: tools.map(({ name, description, parameters }) => ({ name, description, parameters })),
    maxTokens,
    temperature,
    responseFormat: responseFormat && { type: responseFormat.type },
  };
}

function plainMessage(message: Message): Message {
  const calls = message.tool_calls?.map((call) => ({ ...call, providerOptions: undefined }));
  const unset = Object.fromEntries(Object.keys(additionsOf(message)).map((field) => [field, undefined]));
  return { ...message, ...unset, tool_calls: calls };
}

function additionsOf({ files, isError, providerOptions, contentOptions, reasoningOptions }: Message) {
  return definedFields({ files, isError, providerOptions, contentOptions, reasoningOptions });
}

/** The wire's hook points whose payloads hold a request, its messages or its usage. */
export const REQUEST_POINTS: ReadonlySet<string> = new Set([
  'provider.request',
  'provider.response',
  'context.prepare',
  'compaction.prepare',
]);

/** Such a payload as a plain hook can decode it. A host may have given the point another payload, which stays. */
export function forPlainHook(json: string): string {
  const payload = JSON.parse(json) as object;
  const { request, messages, usage } = partsOf(payload);
  if (usage) return JSON.stringify({ ...payload, usage: { ...usage, cacheWriteTokens: undefined } });
  if (request) return JSON.stringify({ ...payload, request: plainRequest(request) });
  return messages ? JSON.stringify({ ...payload, messages: messages.map(plainMessage) }) : json;
}

/** A plain hook's replacement or patch, with what it was not shown put back. What has no place in it is reported. */
export function withUnseen<T>(
  answer: T,
  payload: unknown,
  link: Pick<Link, 'warn' | 'extension'>,
  point: string,
): T {
  const onLoss = () => {
    const extension = link.extension.id;
    const message = `"${extension}" has rewritten the messages at "${point}", and some have lost their files or options.`;
    const hint =
      'It lacks the feature "request", and so was not shown those. Write the hook with pillion/sdk.';
    link.warn(new PillionError('FEATURE_UNAVAILABLE', { extension, message, hint }));
  };
  const [before, after] = [partsOf(payload), partsOf(answer)];
  if (before.usage && after.usage) {
    const { cacheWriteTokens } = before.usage;
    return { ...answer, usage: { ...definedFields({ cacheWriteTokens }), ...after.usage } };
  }
  if (before.messages && after.messages)
    return { ...answer, messages: restoreMessages(before.messages, after.messages, onLoss) };
  if (!before.request || !after.request) return answer;

  const { messages, tools, maxTokens: _, temperature: __, responseFormat, ...unseen } = before.request;
  const replaced = after.request;
  const keepsFormat = responseFormat && replaced.responseFormat?.type === responseFormat.type;
  const request = {
    ...unseen,
    ...replaced,
    messages: restoreMessages(messages, replaced.messages, onLoss),
    tools: replaced.tools.map((tool) => {
      const { strict, inputExamples, providerOptions } = tools.find(({ name }) => name === tool.name) ?? {};
      return { ...definedFields({ strict, inputExamples, providerOptions }), ...tool };
    }),
    ...(keepsFormat && { responseFormat }),
  };
  return { ...answer, request };
}

/** A message is known by its text or, in a list that is as long as it was, by its place. */
function restoreMessages(before: Message[], after: Message[], onLoss: () => void): Message[] {
  const keyOf = ({ role, content, tool_call_id: id, tool_calls: calls }: Message) =>
    JSON.stringify([role, id || calls?.[0]?.id || content || '']);
  const unclaimed = new Set(before);
  const byKey = groupBy(before, keyOf);
  const claim = (original: Message | undefined) =>
    original && unclaimed.delete(original) ? original : undefined;
  const originals = after
    .map((message) => claim(byKey.get(keyOf(message))?.shift()))
    .map((original, index) => {
      const isInPlace = before.length === after.length && before[index]!.role === after[index]!.role;
      return original ?? (isInPlace ? claim(before[index]) : undefined);
    });
  // Where none is new, the others were removed on purpose.
  if (
    originals.includes(undefined) &&
    [...unclaimed].some((it) => it.files?.length || it.isError || hasOptions(it))
  )
    onLoss();

  return after.map((message, index) => {
    const original = originals[index];
    if (!original) return message;
    const calls = message.tool_calls?.map((call) => {
      const { providerOptions } = original.tool_calls?.find(({ id }) => id === call.id) ?? {};
      return { ...definedFields({ providerOptions }), ...call };
    });
    return { ...additionsOf(original), ...message, ...(calls && { tool_calls: calls }) };
  });
}

/** Those that have their shape. Anything else is left for the hook point's schema to judge. */
function partsOf(payload: unknown): { request?: ModelRequest; messages?: Message[]; usage?: Usage } {
  const isList = (value: unknown): value is Record<string, unknown>[] =>
    Array.isArray(value) && value.every(isRecord);
  const hasMessages = (value: unknown): value is Record<string, unknown> =>
    isRecord(value) && isList(value.messages) && value.messages.every((it) => isList(it.tool_calls ?? []));
  if (hasMessages(payload)) return { messages: payload.messages as Message[] };
  const { request, usage } = isRecord(payload) ? payload : {};
  if (hasMessages(request) && isList(request.tools ?? []))
    return { request: { ...request, tools: request.tools ?? [] } as ModelRequest };
  return isRecord(usage) ? { usage: usage as Usage } : {};
}
