import { OAuthError, SdkHttpError } from '@modelcontextprotocol/client';
import { isRecord } from '../../../base/json.js';
import { plainText } from '../../../base/plain-text.js';
import { shorten } from '../../../base/shorten.js';
import type { RelayErrorData } from '../remote/relay-wire.js';
import { attempt } from '../../../base/errors.js';
import { objectIn } from '../client/wire.js';

const EXCERPT_LENGTH = 300;
const CHECK_URL = 'Check that the URL is that of the MCP endpoint, which often ends in /mcp.';
/** The official servers answer with these for whatever is wrong at the level of HTTP. */
const TRANSPORT_CODES = new Set([-32000, -32001]);

export class RelayError extends Error {
  constructor(
    message: string,
    readonly data: RelayErrorData,
  ) {
    super(message);
  }
}

export const signInFailed = (message: string, hint: string) =>
  new RelayError(message, { reason: 'sign-in', hint });

export const interrupted = (cause?: unknown) =>
  new RelayError(`The server's answer broke off${cause === undefined ? '' : `: ${causeOf(cause)}`}.`, {
    reason: 'interrupted',
    hint: 'The server may have carried the request out. Check that before you repeat it.',
  });

/** The server's own JSON-RPC error, where it came in the body of an HTTP error. */
export function rpcErrorIn(thrown: unknown): { code: number; message: string; data?: unknown } | undefined {
  const error = thrown instanceof SdkHttpError ? bodyOf(thrown).error : undefined;
  if (!isRecord(error) || typeof error.code !== 'number' || typeof error.message !== 'string')
    return undefined;
  const isProtocols = error.code < 0 && !TRANSPORT_CODES.has(error.code);
  return isProtocols ? { code: error.code, message: error.message, data: error.data } : undefined;
}

export function toRelayError(thrown: unknown): RelayError {
  if (thrown instanceof RelayError) return thrown;
  if (thrown instanceof SdkHttpError) {
    const { error } = bodyOf(thrown);
    const isRedirect = thrown.status < 400;
    const said = isRecord(error) && typeof error.message === 'string' ? error.message : textOf(thrown);
    return httpError(thrown.status, isRedirect ? thrown.message : said);
  }
  if (thrown instanceof TypeError && thrown.cause) return interrupted(thrown);
  const isInvalid = thrown instanceof SyntaxError || (thrown instanceof Error && 'issues' in thrown);
  return new RelayError(isInvalid ? "The server's answer is no JSON-RPC message." : causeOf(thrown), {
    reason: 'protocol',
    hint: CHECK_URL,
  });
}

export function httpError(status: number, body: string): RelayError {
  const said = excerpt(/<title>([^<]*)/i.exec(body)?.[1] ?? body);
  const hint =
    status === 401 || status === 403
      ? "Check the token in the entry's headers, and what it permits."
      : status === 429 || status >= 500
        ? 'The server is busy or at fault. Try again later.'
        : CHECK_URL;
  return new RelayError(`The server answered HTTP ${status}${said ? `: ${said}` : '.'}`, {
    reason: 'http',
    status,
    hint,
  });
}

/** "fetch failed" says nothing: the innermost cause does. */
export function causeOf(thrown: unknown): string {
  if (thrown instanceof OAuthError) return excerpt(`${thrown.code}: ${thrown.message}`);
  if (thrown instanceof AggregateError) return causeOf(thrown.errors.at(-1));
  if (!(thrown instanceof Error)) return excerpt(String(thrown));
  const code =
    'code' in thrown && typeof thrown.code === 'string' && !thrown.message.includes(thrown.code)
      ? ` (${thrown.code})`
      : '';
  return thrown.cause instanceof Error ? causeOf(thrown.cause) : excerpt(thrown.message) + code;
}

const excerpt = (text: string) => shorten(plainText(text).replace(/\s+/g, ' ').trim(), EXCERPT_LENGTH);

export const textOf = ({ data }: SdkHttpError) => (typeof data.text === 'string' ? data.text : '');

const bodyOf = (thrown: SdkHttpError) => objectIn(attempt((): unknown => JSON.parse(textOf(thrown))));
