import { quoteInexactNumbers } from '../../base/json-numbers.js';
import { isRecord } from '../../base/json.js';
import { MAX_NESTING, outlineIfTooDeep } from './nesting.js';
import { transportCodes, type WireErrorJson } from './wire-errors.js';

export type RequestId = number | string | null;

/** `altered` says why it does not hold what was written: a number had to become a string, or bytes are not UTF-8. */
export type Frame = (Message & { readonly altered?: string }) | InvalidFrame;

type Message =
  | { readonly kind: 'request'; readonly id: RequestId; readonly method: string; readonly params: object }
  | { readonly kind: 'notification'; readonly method: string; readonly params: object }
  | {
      readonly kind: 'response';
      readonly id: RequestId;
      readonly result?: unknown;
      readonly error?: WireErrorJson;
    };

export interface InvalidFrame {
  readonly kind: 'invalid';
  /** What to reply with. */
  readonly code: number;
  readonly id: RequestId;
  readonly problem: string;
  /** Stray output was never meant as a frame; an answer was meant for the request with this `id`. */
  readonly intent: 'stray' | 'answer' | 'call';
}

/** Brings the envelope of a laxer wire into strict form, in place. */
export type Normalize = (frame: Record<string, unknown>) => void;

/** `parseFrame` for a peer that is not trusted to keep its values shallow. */
export function parseShallowFrame(line: string, normalize?: Normalize, isUtf8 = true): Frame | undefined {
  const outline = outlineIfTooDeep(line);
  const frame = parseFrame(outline ?? line, normalize, isUtf8);
  if (outline === undefined || !frame || frame.kind === 'invalid') return frame;
  const id = frame.kind === 'notification' ? null : frame.id;
  const intent = frame.kind === 'response' ? 'answer' : 'call';
  return invalid(intent, id, `it is nested more than ${MAX_NESTING} levels deep`);
}

/** Reads one line as a strict JSON-RPC 2.0 envelope. A blank line is nothing. */
export function parseFrame(line: string, normalize?: Normalize, isUtf8 = true): Frame | undefined {
  const inexact = quoteInexactNumbers(line, '');
  const frame = parseEnvelope(inexact?.json ?? line, normalize);
  const altered = isUtf8 ? inexact?.problem : 'its text is not UTF-8; encode it as UTF-8, or bytes as base64';
  if (altered === undefined || !frame || frame.kind === 'invalid') return frame;
  // No answer could carry that id.
  if (altered.startsWith('id: ')) return invalid('call', null, altered);
  return { ...frame, altered };
}

function parseEnvelope(line: string, normalize?: Normalize): Frame | undefined {
  let value: unknown;
  try {
    value = JSON.parse(line);
  } catch {
    if (line.trim() === '') return undefined;
    const id = answerIdIn(line);
    if (id !== undefined)
      return invalid('answer', id, 'the answer is not JSON; write it with a JSON library, on one line');
    return { ...invalid('stray', null, 'the line is not JSON'), code: transportCodes.parseError };
  }
  if (!isRecord(value)) return invalid('stray', null, 'a frame must be one JSON object');
  normalize?.(value);

  const { id, method, params = {}, result, error } = value;
  const problem = envelopeProblem(value);
  if (problem !== undefined) {
    const meant = 'jsonrpc' in value || method !== undefined || result !== undefined;
    const intent = !meant ? 'stray' : method === undefined ? 'answer' : 'call';
    return invalid(intent, isRequestId(id) ? id : null, problem);
  }
  if (typeof method !== 'string') {
    return { kind: 'response', id: id as RequestId, result, error: error as WireErrorJson | undefined };
  }
  return id === undefined
    ? { kind: 'notification', method, params: params as object }
    : { kind: 'request', id: id as RequestId, method, params: params as object };
}

function envelopeProblem({ jsonrpc, id, method, params, result, error }: Record<string, unknown>) {
  if (jsonrpc !== '2.0') return '"jsonrpc" must be "2.0"';
  if (id !== undefined && !isRequestId(id)) return '"id" must be an integer, a string or null';
  if (method !== undefined) {
    if (typeof method !== 'string' || method === '') return '"method" must be a name';
    if (result !== undefined || error !== undefined)
      return '"method" cannot stand beside "result" or "error"';
    if (params !== undefined && (typeof params !== 'object' || params === null))
      return '"params" must be an object';
    return undefined;
  }
  if (id === undefined) return 'a response needs an "id"';
  if (params !== undefined) return 'a response cannot have "params"';
  if ((result === undefined) === (error === undefined)) return 'a response needs one of "result" and "error"';
  if (
    error !== undefined &&
    !(isRecord(error) && Number.isInteger(error.code) && typeof error.message === 'string')
  ) {
    return '"error" needs an integer "code" and a "message"';
  }
  return undefined;
}

const VERSION = String.raw`"jsonrpc"\s*:\s*"2\.0"`;
const ID = String.raw`"id"\s*:\s*(\d{1,15})`;
const ANSWER_HEAD = new RegExp(
  String.raw`^\s*\{\s*(?:(?:${VERSION}|${ID})\s*,\s*){0,2}"(?:result|error)"\s*:`,
);
const ID_AT_ANSWER_HEAD = new RegExp(ID);
const ANSWER_TAIL = new RegExp(String.raw`,\s*${ID}\s*(?:,\s*${VERSION}\s*)?\}\s*$`);
const ENVELOPE_LENGTH = 100;

/** The request that a line was meant to answer, going by its two ends alone. */
export function answerIdIn(line: string): number | undefined {
  const head = ANSWER_HEAD.exec(line.slice(0, ENVELOPE_LENGTH))?.[0];
  const id = head && (ID_AT_ANSWER_HEAD.exec(head) ?? ANSWER_TAIL.exec(line.slice(-ENVELOPE_LENGTH)))?.[1];
  return id ? Number(id) : undefined;
}

export function invalidAnswer(id: RequestId, problem: string): InvalidFrame {
  return invalid('answer', id, problem);
}

function invalid(intent: InvalidFrame['intent'], id: RequestId, problem: string): InvalidFrame {
  return { kind: 'invalid', code: transportCodes.invalidRequest, id, problem, intent };
}

function isRequestId(id: unknown): id is RequestId {
  return id === null || typeof id === 'string' || Number.isSafeInteger(id);
}

// Frames are put together from JSON text, so that a payload is serialized once however many peers get it.

export function requestFrame(id: number, method: string, paramsJson: string): string {
  return `{"jsonrpc":"2.0","id":${id},"method":"${method}","params":${paramsJson}}`;
}

export function notificationFrame(method: string, paramsJson: string): string {
  return `{"jsonrpc":"2.0","method":"${method}","params":${paramsJson}}`;
}

export function resultFrame(id: RequestId, resultJson: string): string {
  return `{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":${resultJson}}`;
}

export function errorFrame(id: RequestId, { code, message, data }: WireErrorJson): string {
  return JSON.stringify({ jsonrpc: '2.0', id, error: { code, message, data } });
}
