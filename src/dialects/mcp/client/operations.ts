// Each operation of the three kinds as a request, and its answer as the kind wants it.
import { PillionError } from '../../../base/errors.js';
import type { CompletionInput } from '../../../contract/kinds/completion.js';
import type { InvokeRequest } from '../../../ports/peer.js';
import { codeOf } from './channel.js';
import { mcpCodes, objectIn, present, type Json } from './wire.js';

const SERVER_INFO = 'io.modelcontextprotocol/serverInfo';

export interface Operation {
  readonly method: string;
  readonly paramsJson: string;
  read(this: void, result: Json): unknown;
  /** For an error that means something else to the kind. */
  recover?(this: void, error: PillionError): unknown;
}

/** @param name What the server calls the tool or the prompt. */
export function operationOf(request: InvokeRequest, name: string): Operation {
  const { kind, id, operation, inputJson = '{}' } = request;
  if (operation === 'complete') {
    const { argument, value, others } = JSON.parse(inputJson) as CompletionInput;
    const ref = kind === 'prompts' ? { type: 'ref/prompt', name } : { type: 'ref/resource', uri: id };
    const params = { ref, argument: { name: argument, value }, context: { arguments: others } };
    const read = ({ completion }: Json) => present(objectIn(completion));
    return { method: 'completion/complete', paramsJson: JSON.stringify(params), read };
  }
  if (kind === 'resources') {
    const paramsJson = JSON.stringify({ uri: uriOf(request) });
    return { method: 'resources/read', paramsJson, read: (it) => tidy(it, 'contents'), recover: notFound };
  }
  const paramsJson = `{"name":${JSON.stringify(name)},"arguments":${inputJson}}`;
  return kind === 'tools'
    ? { method: 'tools/call', paramsJson, read: toToolResult }
    : { method: 'prompts/get', paramsJson, read: (it) => tidy(it, 'messages'), recover: badArguments };
}

export function uriOf({ id, inputJson = '{}' }: InvokeRequest): string {
  return (JSON.parse(inputJson) as { uri?: string }).uri ?? id;
}

function toToolResult(answer: Json): Json {
  const result = tidy(answer, 'content');
  if (result.content !== undefined) return result;
  const { structuredContent: data } = result;
  return { ...result, content: data === undefined ? [] : [{ type: 'text', text: JSON.stringify(data) }] };
}

/** Without what only concerns the wire, and without the nulls in the result and in the items of its list. */
function tidy(answer: Json, list: string): Json {
  const result = present(answer);
  for (const field of ['resultType', 'ttlMs', 'cacheScope']) if (field in result) delete result[field];
  const meta = objectIn(result._meta);
  if (SERVER_INFO in meta) {
    delete meta[SERVER_INFO];
    if (Object.keys(meta).length === 0) delete result._meta;
  }
  const items = result[list];
  if (Array.isArray(items)) result[list] = items.map((item) => present(objectIn(item)));
  return result;
}

function notFound(error: PillionError): null {
  const code = codeOf(error);
  if (code === mcpCodes.resourceNotFound || code === mcpCodes.invalidParams) return null;
  throw error;
}

function badArguments(error: PillionError): never {
  if (codeOf(error) !== mcpCodes.invalidParams) throw error;
  throw new PillionError('INVALID_PAYLOAD', { ...error.toJSON(), hint: 'Pass what the prompt describes.' });
}
