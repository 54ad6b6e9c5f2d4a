import { isRecord } from '../../../base/json.js';
import { shorten } from '../../../base/shorten.js';
import type { Chunk } from '../../../contract/schemas/provider.js';

const MESSAGE_LENGTH = 2_000;
const CAUSES_READ = 5;

/** It comes with the status 429, and no wait mends it. */
const NO_CREDIT = /^insufficient_quota$/;
/** An error in the middle of a stream has no status: only the API's word for it, or that of the connection. */
const PASSING =
  /^(?:408|429|5\d\d|overloaded\w*|rate_limit\w*|server_error|api_error|ECONNRESET|UND_ERR_\w+)$/;

/** An error of an AI SDK provider, as a chunk that says whether a retry may help. */
export function toErrorChunk(thrown: unknown): Chunk {
  const chain: Record<string, unknown>[] = [];
  for (let link = thrown; isRecord(link) && chain.length < CAUSES_READ; link = link.cause) chain.push(link);
  const [error = { message: String(thrown) }] = chain;
  const { name, statusCode, responseBody, responseHeaders, data, isRetryable } = error;
  const told = [...chain, isRecord(data) && data.error, error.error].filter(isRecord);
  const has = (word: RegExp) =>
    told.some(({ code, type }) => word.test(String(code)) || word.test(String(type)));

  const said = told.find((it) => typeof it.message === 'string' && it.message)?.message as string | undefined;
  // "Failed to process successful response" says why only in its cause.
  const root = chain.length > 1 ? chain.at(-1)!.message : undefined;
  const why = typeof root === 'string' && !said?.includes(root) ? ` (${root})` : '';
  const wasCut = name === 'AI_InvalidResponseDataError' && /without a finish reason/.test(said ?? '');
  const mayPass = !has(NO_CREDIT) && (isRetryable === true || wasCut || has(PASSING));

  // A body that the provider could not read, such as a proxy's page, is all there is to say.
  const body = data === undefined && typeof responseBody === 'string' && responseBody;
  const status = typeof statusCode === 'number' && statusCode >= 300 ? `HTTP ${statusCode}: ` : '';
  const message = shorten(status + (body || (said ?? JSON.stringify(error)) + why), MESSAGE_LENGTH);
  const code = mayPass ? 'provider_interrupted' : 'provider_failed';
  return { type: 'error', error: { code, message, retryAfterMs: retryAfterMsOf(responseHeaders) } };
}

/** `Retry-After` is in seconds, or a date. OpenAI adds a finer header. */
function retryAfterMsOf(headers: unknown): number | undefined {
  if (!isRecord(headers)) return undefined;
  const [fine, usual] = [String(headers['retry-after-ms']), String(headers['retry-after'])];
  const ms = [parseFloat(fine), parseFloat(usual) * 1000, Date.parse(usual) - Date.now()]
    .map(Math.ceil)
    .find(Number.isSafeInteger);
  return ms === undefined ? undefined : Math.max(0, ms);
}
