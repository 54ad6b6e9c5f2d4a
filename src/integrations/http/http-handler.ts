import type { ContributionOf } from '../../contract/kind.js';
import type { HttpInput, HttpResult, httpRoutes } from '../../contract/kinds/http-routes.js';
import { PillionError } from '../../base/errors.js';
import { decodeBytes, encodeBytes, fieldsOf, headersOf } from '../../contract/http-message.js';
import { formatBytes, MiB } from '../../base/limits.js';
import { checkOptionNames } from '../../base/option-names.js';
import type { HostWith } from '../kinds/host-with.js';
import { trackAccess, withoutCredentials, type CredentialOptions } from './http-credentials.js';
import { failureKindOf } from '../kinds/failure-kind.js';

export interface HttpHandlerOptions extends CredentialOptions {
  /** Whether the host knows the caller. Only `true` opens a route with `auth: 'gateway'`. It must not read the body. */
  authenticate?(this: void, request: Request): boolean | Promise<boolean>;
  /** Lets extensions read and set cookies: for a host that has none of its own on this origin. */
  readonly shareCookies?: boolean;
  /** The size of a request's body. It can be raised only as far as fits one frame. Default: 1 MiB. */
  readonly maxBodyBytes?: number;
  /** The time for a response to begin, and its body's longest silence. Default: 30 s. */
  readonly timeoutMs?: number;
  /** The user session that a request belongs to. */
  scope?(this: void, request: Request): string | undefined;
  /** Told the cause of each 5xx, and of each body that breaks off. */
  onError?(this: void, error: unknown, request: Request): void;
}

export type HttpHandler = (request: Request) => Promise<Response>;

type Route = ContributionOf<typeof httpRoutes>;
type Parts = AsyncIterator<Omit<HttpResult, 'status'> & { readonly status?: number }>;

const MOST_BODY_BYTES = 5 * MiB;
const statuses = { timeout: 504, unavailable: 503, fault: 500 };
const bodiless = new Set([204, 205, 304]);
/** These describe one connection, and the extension has none. */
const hopByHop = [
  'connection',
  'keep-alive',
  'proxy-authorization',
  'proxy-connection',
  'te',
  'trailer',
  'transfer-encoding',
  'upgrade',
];

/** With these an extension could replace or end the host's own sessions. */
const cookieWriters = ['set-cookie', 'clear-site-data'];

/** The 404s that mean "no extension serves this". */
export const unrouted = new WeakSet<Response>();

/** Serves the HTTP routes of whichever generation is active at each request. */
export function createHttpHandler(
  host: HostWith<'httpRoutes'>,
  options: HttpHandlerOptions = {},
): HttpHandler {
  checkOptionNames('createHttpHandler', options, [
    'authenticate',
    'credentialHeaders',
    'credentialParams',
    'shareCredentials',
    'shareCookies',
    'maxBodyBytes',
    'timeoutMs',
    'scope',
    'onError',
  ]);
  const { authenticate, shareCookies, maxBodyBytes = MiB, timeoutMs, scope, onError } = options;
  if (!(Number.isInteger(maxBodyBytes) && maxBodyBytes >= 0 && maxBodyBytes <= MOST_BODY_BYTES)) {
    throw new PillionError('INVALID_OPTIONS', {
      message: `createHttpHandler: options.maxBodyBytes: expected a whole number from 0 to ${MOST_BODY_BYTES}`,
      hint: `A request's body reaches the extension in one message, which holds up to ${formatBytes(MOST_BODY_BYTES)} of it.`,
    });
  }
  const withheld = [...hopByHop, ...(shareCookies ? [] : ['cookie'])];
  const dropped = [...hopByHop, ...(shareCookies ? [] : cookieWriters)];
  const report = (error: unknown, request: Request) => {
    if (!request.signal.aborted) onError?.(error, request);
  };

  async function serve(request: Request): Promise<Response> {
    const { method, signal } = request;
    const { pathname } = new URL(request.url);
    const first = host.find('httpRoutes', pathname);
    if (!first) return notFound();

    // At an open route the question is only whose credentials they are: the host's, or for the extension to check.
    const isGuarded = first.auth !== 'plugin';
    const accessed = { headers: new Set<string>(), url: false };
    let isInDoubt = false;
    const verdict = await trackAccess(request, accessed, () => authenticate?.(request)).catch(
      (error: unknown) => {
        if (isGuarded) throw error;
        isInDoubt = true;
      },
    );
    const authorized = verdict === true;
    if (isGuarded && !authorized) return plainResponse(401);

    const body = await readBody(request, maxBodyBytes);
    if (!body) return plainResponse(413);
    const ifKnown = authorized || isInDoubt ? accessed : undefined;
    const { url, headers } = withoutCredentials(request, ifKnown, isGuarded, options);
    const fields = fieldsOf(without(headers, withheld));
    const input: HttpInput = { url, method, headers: fields, ...encodeBytes(body), authorized };
    const callOptions = { operation: 'stream', signal, timeoutMs, scope: scope?.(request) } as const;

    // Looked up anew: a reload may have come while the body arrived.
    for (let route = host.find('httpRoutes', pathname); route; route = after(route)) {
      const parts = host.invoke('httpRoutes', route.id, input, callOptions)[Symbol.asyncIterator]();
      const response = await responseOf(parts, route, request, dropped, (error) => report(error, request));
      if (response) return response;
    }
    return notFound();
  }

  /** The next best route for a request that this one has passed on. */
  function after({ path, match }: Route): Route | undefined {
    if (match === 'exact') return host.find('httpRoutes', `${path}/*`);
    return path === '/' ? undefined : host.find('httpRoutes', path.replace(/[^/]+$/, '*'));
  }

  return (request) =>
    serve(request).catch((error: unknown) => {
      if (error instanceof PillionError && error.code === 'NOT_AUTHORIZED') return plainResponse(401);
      report(error, request);
      return plainResponse(statuses[failureKindOf(error)]);
    });
}

/** Nothing if it is over the limit, whatever its `content-length` says. */
async function readBody({ headers, body }: Request, limit: number): Promise<Uint8Array | undefined> {
  if (Number(headers.get('content-length')) > limit) return undefined;
  const pieces: Uint8Array[] = [];
  let size = 0;
  for await (const piece of (body as ReadableStream<Uint8Array> | null) ?? []) {
    if ((size += piece.length) > limit) return undefined;
    pieces.push(piece);
  }
  return Buffer.concat(pieces);
}

/** Nothing if the route passes the request on. */
async function responseOf(
  parts: Parts,
  route: Route,
  { method }: Request,
  dropped: readonly string[],
  report: (error: unknown) => void,
): Promise<Response | undefined> {
  const first = await parts.next();
  const head = first.done ? undefined : first.value;
  const hasBody =
    head?.status !== undefined && !head.passed && method !== 'HEAD' && !bodiless.has(head.status);
  if (!hasBody) await parts.return?.();
  if (head?.passed) return undefined;
  if (head?.status === undefined) throw headless(route);

  // A length that is not the body's would make a client read the next response as part of this one.
  const unsent = method === 'HEAD' ? dropped : [...dropped, 'content-length'];
  const headers = without(headersOf(head.headers), unsent);
  if (!hasBody) return new Response(null, { status: head.status, headers });
  const body = new ReadableStream<Uint8Array>({
    start(controller) {
      if (head.body) controller.enqueue(decodeBytes(head));
    },
    async pull(controller) {
      const { done, value } = await parts.next().catch((error: unknown) => {
        report(error);
        throw new Error('The response broke off.');
      });
      if (done) controller.close();
      else controller.enqueue(decodeBytes(value));
    },
    async cancel() {
      await parts.return?.();
    },
  });
  return new Response(body, { status: head.status, headers });
}

function without(headers: Headers, names: readonly string[]): Headers {
  for (const name of names) headers.delete(name);
  return headers;
}

export function plainResponse(status: number): Response {
  // An `import` of node:http loads all of undici on Node 24, which every host would wait for.
  const { STATUS_CODES } = process.getBuiltinModule('node:http');
  return new Response(`${STATUS_CODES[status]}\n`, { status });
}

function notFound(): Response {
  const response = plainResponse(404);
  unrouted.add(response);
  return response;
}

function headless({ id, extension }: Route): PillionError {
  return new PillionError('INVALID_RESULT', {
    extension,
    message: `"${extension}" began its response for the HTTP route "${id}" without a status.`,
    hint: 'The first item of the stream holds the status and the headers.',
  });
}
