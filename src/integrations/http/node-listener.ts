import type { IncomingMessage, ServerResponse } from 'node:http';
import { pipeline } from 'node:stream/promises';
import { attempt } from '../../base/errors.js';
import { fieldsOf, headersOf, type HeaderFields } from '../../contract/http-message.js';
import { plainResponse, unrouted, type HttpHandler } from './http-handler.js';
import { Upload } from './upload.js';

export type NodeListener = (incoming: IncomingMessage, outgoing: ServerResponse, next?: () => void) => void;

/** For `http.createServer`, or as middleware: given `next`, it calls that for a request that no extension serves. */
export function toNodeListener(handler: HttpHandler): NodeListener {
  return (incoming, outgoing, next) =>
    // Cutting the connection is the one way left to tell a client that its response is not whole.
    void serve(handler, incoming, outgoing, next).catch(() => outgoing.destroy());
}

async function serve(
  handler: HttpHandler,
  incoming: IncomingMessage,
  outgoing: ServerResponse,
  next?: () => void,
) {
  const controller = new AbortController();
  const upload = new Upload(incoming);
  const request = attempt(() => requestOf(incoming, upload, controller.signal));
  // It also keeps the request alive: one that is collected no longer follows its signal.
  outgoing.once('close', () => request && !outgoing.writableFinished && controller.abort());
  const response = request ? await handler(request) : plainResponse(400);
  if (next && (!request || unrouted.has(response))) {
    upload.putBack();
    return next();
  }

  outgoing.writeHead(response.status, fieldsOf(response.headers));
  // What is left of the upload is read and dropped, within the server's `requestTimeout`: a reset could lose the answer.
  upload.discard();
  if (!response.body) return void outgoing.end();
  outgoing.flushHeaders();
  await pipeline(response.body, outgoing).catch((error: unknown) => {
    controller.abort();
    throw error;
  });
}

/** Throws for what Fetch cannot express, such as `OPTIONS *`, TRACE or a malformed `host`. */
function requestOf(incoming: IncomingMessage, upload: Upload, signal: AbortSignal): Request {
  const { method = 'GET', url = '/', socket, headers } = incoming;
  // Joined as text, and from the origin alone: neither `//a/b` nor a `host` with a slash may change the path.
  const { origin } = new URL(`${'encrypted' in socket ? 'https' : 'http'}://${headers.host ?? 'localhost'}`);
  const init = {
    method,
    headers: headersOf(headers as HeaderFields),
    body: method === 'GET' || method === 'HEAD' ? null : upload.body(),
    duplex: 'half',
    signal,
  } as const;
  return new Request(url.startsWith('/') ? origin + url : url, init);
}
