import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, request, type IncomingMessage, type RequestOptions } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer, text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { routeIdsFor } from '../../src/contract/kinds/http-paths.js';
import { createHttpHandler, toNodeListener } from '../../src/entries/index.js';
import { rejection, startedHost } from '../support/hosts.js';
import { contributor } from './contributor.js';

const before = `const says = (word, auth = 'plugin') => ({ auth, handle: () => new Response(word) });
  const shows = (auth) => ({ auth, handle: ({ url, headers }, { scope }) => Response.json({ url, scope, ...Object.fromEntries(headers) }) });`;
const routes = (name: string, members: string, more = '') =>
  contributor(name, `httpRoutes: { ${members} }`, { before: before + more });
const authenticate = ({ headers }: Request) => headers.get('authorization') === 'Bearer host';
const asHost = { headers: { authorization: 'Bearer host' } };

/** A loopback server, and a client that sends a path exactly as it is given. */
async function served(listener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.close().closeAllConnections();
  });
  const { port } = server.address() as AddressInfo;
  const begin = (path: string, options: RequestOptions = {}) =>
    request({ host: '127.0.0.1', port, path, ...options });
  const responseTo = async (sent) => (await once(sent, 'response'))[0] as IncomingMessage;
  const open = (path: string, options?: RequestOptions, body?) => responseTo(begin(path, options).end(body));
  const ask = async (path: string, options?: RequestOptions, body?) => {
    const response = await open(path, options, body);
    return `${response.statusCode} ${(await text(response)).trim()}`;
  };
  return { begin, responseTo, open, ask };
}

test('the best route serves, and no spelling of a path gets past its auth', async () => {
  const first = routes(
    'first',
    `'/files/*': says('files'), '/files': says('index'), '/files/img/*': says('images'),
     '/files/img/skip': { auth: 'plugin', handle: () => false }, '/files/img/skip/*': { auth: 'plugin', handle: () => false },
     '/none/*': { auth: 'plugin', handle: () => false },
     '/admin/*': says('admin', 'gateway'), '/who': shows('gateway'), '/hook': shows('plugin'),
     ...Object.fromEntries(Array.from({ length: 1000 }, (_, n) => ['/many/' + n + '/*', says(String(n))]))`,
  );
  const second = routes(
    'second',
    `'/FILES': says('second'), '/admin/open': says('open'), '/*': says('all'), '/admin2': says('two')`,
  );
  const { host, report } = await startedHost([first, second]);
  expect(report.diagnostics?.map(({ message }) => message)).toEqual([
    expect.stringMatching(/"\/FILES" of "second".*"\/files" of "first".*taken/),
    expect.stringMatching(/"\/admin\/open" of "second".*"\/admin\/\*" of "first".*auth differs/),
    expect.stringMatching(/"\/\*" of "second".*auth differs/),
  ]);
  expect(host.find('httpRoutes', '/files/a')).toMatchObject({
    id: '/files/*',
    path: '/files',
    match: 'prefix',
  });

  const handler = createHttpHandler(host, {
    authenticate,
    credentialHeaders: ['X-Api-Key'],
    scope: () => 'session',
  });
  const listener = toNodeListener(handler);
  const { ask } = await served((incoming, outgoing) =>
    listener(incoming, outgoing, () => {
      // As a body parser reads it: it would wait for ever for an end that has passed.
      let body = 'own ';
      incoming.on('data', (piece) => (body += piece)).on('end', () => outgoing.end(body));
    }),
  );
  for (const [path, answer] of Object.entries({
    '/files': '200 index',
    '/Files/?q=1': '200 index',
    '/files/a/100%25': '200 files',
    '/files/img': '200 images',
    '/files/imgs': '200 files',
    '/files/img/skip': '200 images',
    '/many/999/x': '200 999',
    '/admin2': '200 two',
    '/filesystem': '200 own',
    '/none/x': '200 own',
  }))
    expect([path, await ask(path)]).toEqual([path, answer]);
  expect(await ask('/elsewhere', { method: 'POST' }, 'unread')).toBe('200 own unread');
  for (const body of ['', 'put back', randomBytes(300_000).toString('hex')]) {
    for (const headers of [{}, { 'transfer-encoding': 'chunked' }])
      expect(await ask('/none/x', { method: 'POST', headers }, body)).toBe(`200 own ${body}`.trim());
  }

  for (const path of [
    '/admin/open',
    '/ADMIN',
    '//admin',
    '/%61dmin',
    '/%2561dmin/x',
    '/admin%2Fx',
    '/admin\\x',
    '/files/../admin',
    '/files/%2e%2E/admin',
  ])
    expect([path, await ask(path), await ask(path, asHost)]).toEqual([path, '401 Unauthorized', '200 admin']);
  for (const path of [
    '/files/..%2Fadmin',
    '/files/%252e%252e/admin',
    '/files/..%5Cadmin',
    '/files/..;/admin',
    '/files/%00',
    '/files/%c0%ae',
    '/files/%2525252e',
  ])
    expect([path, await ask(path)]).toEqual([path, '200 own']);
  expect(await ask('/admin', { headers: { host: 'localhost/files/?' } })).toBe('401 Unauthorized');

  const admin = () => new Request('http://localhost/admin', asHost);
  expect((await createHttpHandler(host)(admin())).status).toBe(401);
  expect((await createHttpHandler(host, { authenticate: () => 'yes' as never })(admin())).status).toBe(401);
  expect(
    (await createHttpHandler(host, { authenticate: () => Promise.reject(new Error()) })(admin())).status,
  ).toBe(500);
  expect((await handler(new Request('http://localhost/nothing'))).status).toBe(404);
  expect((await rejection(host.invoke('httpRoutes', '/admin/x', {}))).code).toBe('NOT_AUTHORIZED');
  expect(await host.invoke('httpRoutes', '/admin/x', { authorized: true })).toMatchObject({
    status: 200,
    body: 'admin',
  });

  const seenAt = async (path: string, authorization: string) => {
    const headers = {
      host: 'app.test',
      authorization,
      cookie: 'session=1',
      'x-api-key': 'key',
      'x-note': '$(a); b',
    };
    return JSON.parse((await ask(path, { headers })).slice(4));
  };
  const harmless = { host: 'app.test', 'x-note': '$(a); b', scope: 'session' };
  expect(await seenAt('/who?a=%20', 'Bearer host')).toEqual({
    ...harmless,
    url: 'http://app.test/who?a=%20',
  });
  const hook = { ...harmless, url: 'http://app.test/hook' };
  expect(await seenAt('/hook', 'Bearer host')).toEqual(hook);
  expect(await seenAt('/hook', 'Bearer its-own')).toEqual({ ...hook, authorization: 'Bearer its-own' });
  const shared = await createHttpHandler(host, { shareCookies: true })(
    new Request(hook.url, { headers: { cookie: 'a=1' } }),
  );
  expect(await shared.json()).toMatchObject({ cookie: 'a=1' });
});

test("a route gets none of the host's credentials, and all of its own", async () => {
  const { host } = await startedHost([routes('x', `'/who': shows('gateway'), '/hook': shows('plugin')`)]);
  const seen = async (options, path: string, headers = {}) => {
    const response = await createHttpHandler(host, options)(new Request(`http://a.test${path}`, { headers }));
    const { url, ...names } = (await response.json()) as Record<string, string>;
    return [url!.slice('http://a.test'.length), ...Object.keys(names)].join(' ');
  };
  const by = (name: string) => ({ authenticate: ({ headers }) => headers.get(name) === 'host' });
  const byQuery = { authenticate: ({ url }) => new URL(url).searchParams.get('key') === 'host' };
  const webhook = { 'x-gitlab-token': 'own', 'x-hub-signature-256': 'own' };
  const whole = 'x-gitlab-token x-hub-signature-256';

  const many = { 'x-api-key': 'host', 'x-csrf-token': 'a', 'idempotency-key': 'b' };
  expect(await seen(by('X-Api-Key'), '/who?access_token=a&pageToken=%20&key=c', many)).toBe(
    '/who?pageToken=%20&key=c idempotency-key',
  );
  expect(await seen(by('x-door'), '/who', { 'x-door': 'host' })).toBe('/who');
  for (const copy of [(all) => new Map(all), (all) => new Headers(all)]) {
    const byCopy = { authenticate: ({ headers }) => copy(headers).get('x-door') === 'host' };
    expect(await seen(byCopy, '/who', { 'x-door': 'host', range: 'bytes=0-' })).toBe('/who range');
  }
  expect(await seen(byQuery, '/who?key=host')).toBe('/who');
  expect(await seen({ ...by('x-door'), shareCredentials: ['X-Door'] }, '/who', { 'x-door': 'host' })).toBe(
    '/who x-door',
  );

  expect(await seen(by('x-door'), '/hook?token=own', { 'x-door': 'host', ...webhook })).toBe(
    `/hook?token=own ${whole}`,
  );
  expect(await seen(byQuery, '/hook?key=host&a=1', webhook)).toBe(`/hook?a=1 ${whole}`);
  expect(await seen(byQuery, '/hook?key=own')).toBe('/hook?key=own');
  expect(await seen(by('x-api-key'), '/hook', { 'x-api-key': 'own' })).toBe('/hook x-api-key');
  const throwing = { authenticate: () => Promise.reject(new Error()) };
  expect(await seen(throwing, '/hook', { 'x-api-key': 'host', ...webhook })).toBe(`/hook ${whole}`);
});

test('the routes tried for a path depend on that path alone, and are bounded', () => {
  expect(routeIdsFor('/a/b')).toEqual(['/a/b', '/a/b/*', '/a/*', '/*']);
  expect(routeIdsFor('/a'.repeat(8_000))).toHaveLength(257);
});

test('bodies are binary, limited, streamed and cancelled, and a failure tells the client nothing', async () => {
  const extension = routes(
    'web',
    `...Object.fromEntries(Object.entries({
      '/echo': (request) => new Response(request.body, { status: 201, headers: [['set-cookie', 'a=1'], ['set-cookie', 'b=2'], ['clear-site-data', '"*"'], ['content-length', '1']] }),
      '/large': () => new Response(Buffer.alloc(9 << 20, 255)),
      '/endless': (_, ctx) => new Response(new ReadableStream({ pull: (c) => c.enqueue(Buffer.alloc(1 << 20)), cancel: () => ctx.log.info('cut off') })),
      '/empty': () => new Response(null, { status: 204 }),
      '/events': (_, ctx) => new Response(new ReadableStream({ start: (c) => c.enqueue('first'), cancel: () => ctx.log.info('body cancelled') })),
      '/waits': (request, ctx) => new Promise(() => { request.signal.onabort = () => ctx.log.info('request aborted'); ctx.log.info('waiting'); }),
      '/breaks': () => { let pulls = 0; return new Response(new ReadableStream({ pull: (c) => (pulls++ ? c.error(new Error('secret')) : c.enqueue('half')) })); },
      '/throws': () => { throw new Error('secret'); },
      '/forgets': () => {},
      '/header': () => Object.defineProperty(new Response(''), 'headers', { value: Object.assign([['x', 'a\\r\\nset-cookie: b']], { getSetCookie: () => [] }) }),
      '/dies': () => process.exit(3),
    }).map(([path, handle]) => [path, { auth: 'plugin', handle }]))`,
  );
  const { host, seen } = await startedHost([extension]);
  const errors: string[] = [];
  const onError = (error) => void errors.push(error.code);
  const { ask, open, begin, responseTo } = await served(
    toNodeListener(createHttpHandler(host, { onError, shareCookies: true })),
  );
  const logged = (line: string) => seen('log', ({ message }) => message === line);
  const post = { method: 'POST' };

  const bytes = randomBytes(1 << 20);
  const echoed = await open('/echo', post, bytes);
  expect([echoed.statusCode, echoed.headers['set-cookie']]).toEqual([201, ['a=1', 'b=2']]);
  expect((await buffer(echoed)).equals(bytes)).toBe(true);
  const unshared = await createHttpHandler(host)(new Request('http://localhost/echo'));
  expect([...unshared.headers.keys()]).toEqual([]);
  const binary = { body: '/wA=', encoding: 'base64' } as const;
  expect(await host.invoke('httpRoutes', '/echo', { ...post, ...binary })).toMatchObject({
    status: 201,
    ...binary,
  });
  expect((await buffer(await open('/large'))).equals(Buffer.alloc(9 << 20, 255))).toBe(true);
  expect((await rejection(host.invoke('httpRoutes', '/endless', {}))).message).toMatch(/8 MiB.*'stream'/);
  await logged('cut off');
  expect([await ask('/empty'), await ask('/large', { method: 'HEAD' })]).toEqual(['204 ', '200 ']);
  expect([await ask('/nothing'), await ask('*', { method: 'OPTIONS' })]).toEqual([
    '404 Not Found',
    '400 Bad Request',
  ]);

  expect(await ask('/echo', post, Buffer.alloc((1 << 20) + 1))).toMatch(/^413 /);
  const chunked = begin('/echo', post);
  for (let n = 0; n < 8; n++) chunked.write(bytes);
  const [refused] = await Promise.all([responseTo(chunked.end()), once(chunked, 'finish')]);
  expect(refused.resume().statusCode).toBe(413);
  expect(() => createHttpHandler(host, { maxBodyBytes: 6 << 20 })).toThrow(/maxBodyBytes/);

  const events = await open('/events');
  expect(String(await once(events, 'data'))).toBe('first');
  events.destroy();
  await logged('body cancelled');
  const waiting = begin('/waits')
    .on('error', () => {})
    .end();
  await logged('waiting');
  waiting.destroy();
  await logged('request aborted');
  expect(errors).toEqual([]);

  await expect(ask('/breaks')).rejects.toMatchObject({ code: 'ECONNRESET' });
  for (const path of ['/throws', '/forgets', '/header'])
    expect(await ask(path)).toBe('500 Internal Server Error');
  const late = await createHttpHandler(host, { timeoutMs: 20, onError })(
    new Request('http://localhost/waits'),
  );
  expect([late.status, await late.text()]).toEqual([504, 'Gateway Timeout\n']);
  expect((await createHttpHandler(host, { onError })(new Request('http://localhost/dies'))).status).toBe(503);
  // The wait for its restart is within the timeout too.
  const impatient = createHttpHandler(host, { timeoutMs: 1 });
  expect((await impatient(new Request('http://localhost/empty'))).status).toBe(503);
  expect(await ask('/empty')).toBe('204 ');
  expect(errors).toEqual([
    'STREAM_FAILED',
    'STREAM_FAILED',
    'STREAM_FAILED',
    'INVALID_RESULT',
    'STREAM_IDLE',
    'EXTENSION_EXITED',
  ]);
  const listener = toNodeListener(createHttpHandler(host, { onError }));
  const parsed = await served(
    (incoming, outgoing) => void text(incoming).then(() => listener(incoming, outgoing)),
  );
  expect([await parsed.ask('/echo', post), await parsed.ask('/echo', post, 'gone'), errors.at(-1)]).toEqual([
    '201 ',
    '500 Internal Server Error',
    'INVALID_OPTIONS',
  ]);
  await host.stop();
  expect(await ask('/empty')).toBe('503 Service Unavailable');
});

test('a reload cuts no response, and a request that it overtakes meets the new auth', async () => {
  const slow = `'/slow': { auth: 'plugin', handle: () => new Response(new ReadableStream({
    start(c) { c.enqueue('old '); process.once('SIGUSR2', () => { c.enqueue('to the end'); c.close(); }); } })) }`;
  const extension = routes('web', `${slow}, '/page': says('old'), '/upload': says('open')`);
  const { host, status, next } = await startedHost([extension]);
  const listener = toNodeListener(createHttpHandler(host));
  const { ask, open, begin, responseTo } = await served(listener);
  const { pid } = status('web');

  const streaming = await open('/slow');
  const upload = begin('/upload', { method: 'POST', headers: { expect: '100-continue' } });
  await once(upload, 'continue');
  extension.edit(`httpRoutes: { '/page': says('new'), '/upload': says('closed', 'gateway') }`, before);
  await host.reload();
  expect([await ask('/page'), await ask('/slow')]).toEqual(['200 new', '404 Not Found']);
  expect((await responseTo(upload.end('late'))).statusCode).toBe(401);

  const drained = next('generation.drained');
  process.kill(pid!, 'SIGUSR2');
  expect(await text(streaming)).toBe('old to the end');
  expect((await drained).generation).toBe(1);
});
