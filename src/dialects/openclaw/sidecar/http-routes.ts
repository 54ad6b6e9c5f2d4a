import { createServer, request as send, type IncomingMessage, type ServerResponse } from 'node:http';
import { duplexPair, Readable } from 'node:stream';
import { printFailure } from '../../../sdk/failures.js';
import { registerHttpRoute } from '../../../sdk/kinds/http-routes.js';
import type { Context } from '../../../sdk/types.js';
import { backedBy, callerOf, type Contributed, type Deps } from './deps.js';

type Handler = (req: IncomingMessage, res: ServerResponse) => unknown;

interface PluginRoute {
  readonly path: string;
  readonly auth: 'gateway' | 'plugin';
  readonly match?: 'exact' | 'prefix';
  readonly replaceExisting?: boolean;
  readonly handler: Handler;
}

const BODILESS = [204, 205, 304];
/** They belong to the connection in memory, not to the message. */
const FRAMING = ['connection', 'keep-alive', 'transfer-encoding'];

export function httpRoutesOf(_: Deps, route: PluginRoute): Contributed[] {
  const path = String(route.path ?? '').trim();
  if (path === '') throw new TypeError('A route needs a path.');
  const inner = path.replace(/^\/+|\/+$/g, '');
  const id = route.match === 'prefix' ? `/${inner}/*`.replace('//', '/') : `/${inner}`;
  const handle = backedBy(route.handler, (request: Request, ctx: Context) =>
    exchange(route.handler, request, ctx),
  );
  // With `match` the host refuses a value that is neither of the two, and an exact path that looks like a prefix.
  const registration = {
    ...registerHttpRoute({ auth: route.auth, handle }, id),
    match: route.match ?? 'exact',
  };
  return [{ id, registration, replaces: route.replaceExisting }];
}

/** Gives the handler Node's own `req` and `res`, from a server that listens nowhere: its one connection is in memory. */
async function exchange(handler: Handler, request: Request, ctx: Context): Promise<Response | false> {
  const body = Buffer.from(await request.arrayBuffer());
  const { host, pathname, search } = new URL(request.url);
  const headers = Object.fromEntries(
    [...request.headers].filter(([name]) => ![...FRAMING, 'expect'].includes(name)),
  );
  const [near, far] = duplexPair();
  near.once('close', () => far.destroy());
  far.once('close', () => near.push(null));
  Object.assign(far, { remoteAddress: callerOf(ctx).remoteAddress });

  return new Promise((resolve, reject) => {
    const serve = async (req: IncomingMessage, res: ServerResponse) => {
      try {
        if ((await handler(req, res)) !== false || res.headersSent) return;
        resolve(false);
      } catch (thrown) {
        if (res.headersSent) printFailure(`The route for ${pathname}`, thrown);
        else reject(thrown);
        if (res.writableEnded) return;
      }
      res.destroy();
    };
    createServer((req, res) => void serve(req, res)).emit('connection', far);

    const { method, signal } = request;
    const sent = {
      host,
      ...headers,
      ...((body.length > 0 || 'content-length' in headers) && { 'content-length': body.length }),
    };
    send({ createConnection: () => near, method, path: pathname + search, headers: sent, signal })
      .on('error', reject)
      .on('response', (answer) => void (async () => responseOf(answer))().then(resolve, reject))
      .end(body);
  });
}

function responseOf(answer: IncomingMessage): Response {
  const { statusCode: status = 200, headersDistinct } = answer;
  const headers = Object.entries(headersDistinct)
    .filter(([name]) => !FRAMING.includes(name))
    .flatMap(([name, values = []]) => values.map((value): [string, string] => [name, value]));
  if (!BODILESS.includes(status))
    return new Response(Readable.toWeb(answer) as ReadableStream, { status, headers });
  answer.resume();
  return new Response(null, { status, headers });
}
