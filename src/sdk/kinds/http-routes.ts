import type { HttpInput, HttpResult } from '../../contract/kinds/http-routes.js';
import { decodeBytes, encodeBytes, fieldsOf, headersOf } from '../../contract/http-message.js';
import { KiB } from '../../base/limits.js';
import type { Registration } from '../contributions.js';
import { preview } from '../failures.js';
import type { Awaitable, Context } from '../types.js';
import { checkWholeAnswer } from './whole-answer.js';

export interface HttpRoute {
  /** `gateway`: the host checks the caller. `plugin`: anyone gets through, and the handler does its own checking. */
  readonly auth: 'gateway' | 'plugin';
  readonly description?: string;
  /** `false` passes the request on to the next route that matches. */
  handle(request: Request, ctx: Context): Awaitable<Response | false>;
}

const PIECE_BYTES = 48 * KiB;
const PASSED = { status: 404, passed: true } as const;

export function registerHttpRoute(route: HttpRoute, id: string): Registration {
  if (typeof route.handle !== 'function') return { ...route };

  async function respond(input: HttpInput, ctx: Context): Promise<Response | false> {
    const response = await route.handle(requestOf(input, id, ctx.signal), ctx);
    if (response === false || response instanceof Response) return response;
    throw new TypeError(
      `handle returned ${preview(response)}. Return a Response, or false to pass the request on.`,
    );
  }

  async function handle(input: HttpInput, ctx: Context): Promise<Partial<HttpResult>> {
    const response = await respond(input, ctx);
    if (!response) return PASSED;
    const pieces: Uint8Array[] = [];
    let size = 0;
    for await (const piece of piecesOf(response, ctx.signal)) {
      checkWholeAnswer((size += piece.length));
      pieces.push(piece);
    }
    const bytes = Buffer.concat(pieces);
    const isText = process.getBuiltinModule('node:buffer').isUtf8(bytes);
    return { ...headOf(response), ...(isText ? { body: bytes.toString() } : encodeBytes(bytes)) };
  }

  async function* stream(input: HttpInput, ctx: Context): AsyncGenerator<Partial<HttpResult>> {
    const response = await respond(input, ctx);
    if (!response) return yield PASSED;
    const pieces = piecesOf(response, ctx.signal);
    yield headOf(response);
    for await (const piece of pieces) yield encodeBytes(piece);
  }

  return { ...route, handle, stream };
}

function requestOf(input: HttpInput, id: string, signal: AbortSignal): Request {
  const { method, url = id.replace(/\/\*$/, '') || '/' } = input;
  return new Request(url.startsWith('/') ? `http://localhost${url}` : url, {
    method,
    headers: headersOf(input.headers),
    body: input.body === '' ? null : decodeBytes(input),
    signal,
  });
}

function headOf({ status, headers }: Response) {
  return { status, headers: fieldsOf(headers) };
}

/** The signal cancels the body from now on, even if nothing is ever read, or a read is waiting. */
function piecesOf({ body }: Response, signal: AbortSignal): AsyncIterable<Uint8Array> {
  const reader = (body as ReadableStream<Uint8Array | string> | null)?.getReader();
  const cancel = () => void reader?.cancel(signal.reason).catch(() => {});
  if (signal.aborted) cancel();
  else signal.addEventListener('abort', cancel);

  return (async function* () {
    try {
      for (let read = await reader?.read(); read && !read.done; read = await reader?.read()) {
        const bytes = typeof read.value === 'string' ? Buffer.from(read.value) : read.value;
        if (!(bytes instanceof Uint8Array))
          throw new TypeError(`A body gave ${preview(bytes)}. Enqueue bytes or text.`);
        for (let at = 0; at < bytes.length; at += PIECE_BYTES) yield bytes.subarray(at, at + PIECE_BYTES);
      }
    } finally {
      cancel();
    }
  })();
}
