import * as z from 'zod/mini';
import { defineKind } from '../kind.js';
import { authorized, requireAuthorized } from './authorization.js';
import { isUnder, routeIdsFor, segmentsOf } from './http-paths.js';
import { description } from './shown-text.js';

const TIMEOUT_MS = 30_000;

const isPattern = (text: string) =>
  `/${segmentsOf(text)?.join('/')}` === text && !/[\s?#*]|\/:/.test(text.replace(/\/\*$/, ''));

const written = z.strictObject({
  path: z
    .string()
    .check(
      z.refine(
        isPattern,
        'must be a plain path such as "/hook", or "/files/*" for a prefix: no query, parameter, encoding, dot segment or last slash',
      ),
    ),
  match: z.optional(z.enum(['exact', 'prefix'])),
  /** `gateway`: the host checks the caller. `plugin`: anyone gets through, and the handler does its own checking. */
  auth: z.enum(
    ['gateway', 'plugin'],
    'must be "gateway" (the host checks the caller) or "plugin" (anyone gets through)',
  ),
  description,
});

const matchOf = (pattern: string) => (pattern.endsWith('/*') ? ('prefix' as const) : ('exact' as const));

const descriptor = z.pipe(
  written.check(
    z.refine(({ path, match }) => (match ?? matchOf(path)) === matchOf(path), {
      path: ['match'],
      message: 'contradicts the id: that of a prefix route, and no other, ends in "/*"',
    }),
  ),
  z.transform(({ path, ...rest }) => ({
    ...rest,
    path: path.replace(/\/\*$/, '') || '/',
    match: matchOf(path),
  })),
);
type Route = z.output<typeof descriptor>;

const token = z.string().check(z.regex(/^[\w!#$%&'*+.^`|~-]+$/, 'must be an HTTP token'));
const headerValue = z
  .string()
  .check(z.regex(/^[\t\x20-\x7e\x80-\xff]*$/, 'must be one line of Latin-1 text'));
const headers = z._default(z.record(token, z.union([headerValue, z.array(headerValue)])), () => ({}));
const body = { body: z._default(z.string(), ''), encoding: z._default(z.enum(['utf8', 'base64']), 'utf8') };
const head = { status: z.int().check(z.minimum(200), z.maximum(599)), headers };

const request = z.strictObject({
  method: z._default(token, 'GET'),
  /** Whole, or a path with its query. Default: the route's path. */
  url: z.optional(z.string().check(z.regex(/^(?:\/|https?:\/\/)/, 'must begin with /, http:// or https://'))),
  headers,
  ...body,
  authorized,
});
export type HttpInput = z.output<typeof request>;

const response = z.strictObject({
  ...head,
  ...body,
  /** The route declines the request. */
  passed: z.optional(z.literal(true)),
});
export type HttpResult = z.output<typeof response>;

const covers = (outer: Route, inner: Route) => outer.match === 'prefix' && isUnder(inner.path, outer.path);

export const httpRoutes = defineKind({
  noun: 'HTTP route',
  descriptor,
  idField: 'path',
  operations: {
    handle: { input: z.prefault(request, {}), output: response, timeoutMs: TIMEOUT_MS },
    /** The same in parts: the first has the status and the headers, and each may have a piece of the body. */
    stream: {
      input: z.prefault(request, {}),
      output: z.partial(response, { status: true }),
      timeoutMs: TIMEOUT_MS,
      streams: true,
    },
  },
  defaultOperation: 'handle',
  conflicts: {
    normalize: (id) => id.toLowerCase(),
    // So every route that a path can reach has the same auth, and neither passing on nor an odd spelling changes it.
    overlap: (later, earlier) =>
      later.auth !== earlier.auth && (covers(later, earlier) || covers(earlier, later))
        ? 'their paths overlap, and their auth differs'
        : undefined,
  },
  lookup: routeIdsFor,
  authorize({ contribution, input }) {
    if (contribution.auth !== 'plugin') requireAuthorized('HTTP route', contribution, input);
  },
});
