import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { InMemoryEventStore } from '@modelcontextprotocol/sdk/examples/shared/inMemoryEventStore.js';
import { describe, expect, test } from 'vitest';
import { scratch } from '../support/extensions.js';
import { needs } from '../support/programs.js';
import { listen, newServer, oldServer, startRelay } from './remote-servers.js';

const _meta = {
  'io.modelcontextprotocol/protocolVersion': '2026-07-28',
  'io.modelcontextprotocol/clientCapabilities': {},
};

describe('the old era', () => {
  test('keeps a session, hears its notifications, and ends it', async () => {
    const server = await oldServer();
    const relay = startRelay({ url: server.url, headers: { 'X-Api-Key': 'key-of-the-entry' } });
    const listening = once(server.events, 'listening');
    await relay.initialize();
    expect(await relay.call('hello')).toBe('hi');
    await listening;
    server.servers[0].sendToolListChanged();
    await relay.next('notifications/tools/list_changed');

    expect(await relay.close()).toBe(0);
    const [id] = server.sessions.keys();
    expect(server.requests[1].method).toBe('notifications/initialized');
    expect(server.requests.at(-1).verb).toBe('DELETE');
    for (const { headers } of server.requests.slice(1))
      expect(headers).toMatchObject({
        'mcp-session-id': id,
        'mcp-protocol-version': '2025-11-25',
        'x-api-key': 'key-of-the-entry',
      });
    expect(relay.child.spawnargs.join()).not.toMatch(/key-of-the-entry|127\.0\.0\.1/);
  });

  test('makes one new session for all calls that find theirs forgotten', async () => {
    const server = await oldServer();
    const relay = startRelay({ url: server.url });
    await relay.initialize();
    await relay.request('logging/setLevel', { level: 'debug' });
    server.sessions.clear();

    expect(await Promise.all([relay.call('hello'), relay.call('hello'), relay.call('hello')])).toEqual([
      'hi',
      'hi',
      'hi',
    ]);
    const count = (method) => server.requests.filter((it) => it.method === method).length;
    expect([count('initialize'), count('logging/setLevel')]).toEqual([2, 2]);
    expect(relay.received.map(({ method }) => method)).toContain('notifications/tools/list_changed');
  });

  test('tells of a restarted server without waiting for a call', async () => {
    const server = await oldServer();
    const relay = startRelay({ url: server.url });
    await Promise.all([once(server.events, 'listening'), relay.initialize()]);
    await relay.call('hello');
    server.sessions.clear();
    server.http.closeAllConnections();
    await relay.next('notifications/tools/list_changed');
    expect(server.sessions.size).toBe(1);
  });

  test('does not connect anew for each call', async () => {
    const server = await oldServer();
    const relay = startRelay({ url: server.url });
    let connections = 0;
    server.http.on('connection', () => connections++);
    await relay.initialize();
    for (let call = 0; call < 20; call++) await relay.call('hello');
    expect(connections).toBeLessThan(10);
  });

  test('resumes an answer whose stream the server has closed', async () => {
    const server = await oldServer({
      transport: { eventStore: new InMemoryEventStore(), retryInterval: 10 },
    });
    const relay = startRelay({ url: server.url });
    await relay.initialize();
    expect(await relay.call('poll')).toBe('resumed');
    expect(server.requests.some(({ headers }) => headers['last-event-id'])).toBe(true);
  });

  test("says which call a server's question belongs to", async () => {
    const relay = startRelay({ url: (await oldServer()).url });
    await relay.initialize();
    const [question, answer] = await Promise.all([relay.next('elicitation/create'), relay.call('ask')]);
    expect(question.params._meta).toEqual({ 'pillion/relatedRequest': relay.lastId });
    expect(answer).toBe('decline');
  });

  test('fails only the call whose answer is too large for the host', async () => {
    const relay = startRelay({ url: (await oldServer()).url });
    await relay.initialize();
    expect((await relay.call('huge')).message).toContain('over the limit of 8 MiB');
    expect(await relay.call('hello')).toBe('hi');
  });
});

describe.each([
  ['Streamable HTTP', 'http', '/mcp'],
  ['SSE', 'sse', '/sse'],
  ['SSE, called HTTP', 'http', '/sse'],
  ['Streamable HTTP, called SSE', 'sse', '/mcp'],
])('%s', (_name, type, path) => {
  test('cancels a call, fails one that is cut off, and goes on', async () => {
    const server = await oldServer();
    const relay = startRelay({ type, url: server.origin + path });
    await relay.initialize();
    relay.send({ id: 'gone', method: 'tools/call', params: { name: 'hang' } });
    await once(server.events, 'hanging');
    relay.send({ method: 'notifications/cancelled', params: { requestId: 'gone' } });
    await once(server.events, 'cancelled');

    const cut = relay.call('hang');
    await once(server.events, 'hanging');
    server.http.closeAllConnections();
    expect(await cut).toMatchObject({ data: { reason: 'interrupted' } });
    expect(await relay.call('hello')).toBe('hi');
    expect(relay.received.map(({ id }) => id)).not.toContain('gone');
  });
});

describe('the new era', () => {
  test('passes on the refusal of `initialize`, and mirrors marked arguments', async () => {
    const server = await newServer();
    const relay = startRelay({ url: server.url });
    expect((await relay.initialize()).error).toMatchObject({
      code: -32022,
      data: { supported: ['2026-07-28'] },
    });
    await relay.request('tools/list', { _meta });
    const { result } = await relay.request('tools/call', {
      name: 'where',
      arguments: { region: 'Zürich' },
      _meta,
    });
    expect(result.content[0].text).toBe('Zürich');
    expect(server.requests.at(-1)).toMatchObject({
      'mcp-protocol-version': '2026-07-28',
      'mcp-method': 'tools/call',
      'mcp-name': 'where',
      'mcp-param-region': '=?base64?WsO8cmljaA==?=',
    });
  });

  test('cancels by closing the stream', async () => {
    const server = await newServer();
    const relay = startRelay({ url: server.url });
    relay.send({ id: 7, method: 'tools/call', params: { name: 'hang', _meta } });
    await once(server.events, 'hanging');
    relay.send({ method: 'notifications/cancelled', params: { requestId: 7 } });
    await once(server.events, 'cancelled');
    await relay.close();
    expect([server.requests.length, relay.received]).toEqual([1, []]);
  });
});

describe('a failure', () => {
  test('is answered with its cause', async () => {
    const replies = [
      [
        503,
        'text/html',
        '<html><title>Down for \x1b[31mmaintenance</title>',
        'HTTP 503: Down for maintenance',
      ],
      [401, 'text/plain', 'Unknown key sesame-1234', 'HTTP 401: Unknown key [redacted]'],
      [200, 'text/html', '<html>', 'Unexpected content type: text/html'],
      [200, 'application/json', '{"ok":', 'no JSON-RPC message'],
      [200, 'text/event-stream', 'data: {"ok":true}\n\n', 'no JSON-RPC message'],
      [200, 'text/event-stream', ': nothing\n\n', 'broke off'],
      [202, 'text/plain', '', 'sent no answer'],
    ];
    let reply;
    const url = await listen(
      createServer((_request, response) =>
        response.writeHead(reply[0], { 'content-type': reply[1] }).end(reply[2]),
      ),
    );
    const relay = startRelay({ url, headers: { Authorization: 'Bearer sesame-1234' } });
    for (reply of replies) expect((await relay.initialize()).error.message).toContain(reply[3]);
  });

  test('names a server that is not there, or a path that is wrong', async () => {
    const server = await oldServer();
    const relay = startRelay({ url: `${server.origin}/wrong?key=sesame-1234` });
    expect((await relay.initialize()).error.data).toMatchObject({
      status: 404,
      hint: expect.stringContaining('/mcp'),
    });
    await once(server.http.close(), 'close');
    await relay.initialize();
    expect((await relay.initialize()).error).toMatchObject({
      message: expect.stringContaining(`${server.origin} cannot be reached: connect ECONNREFUSED`),
      data: { reason: 'unreachable' },
    });
  });
});

test('runs a headers helper again when its token is refused', async () => {
  const guard = (app) =>
    app.use((request, response, next) =>
      request.headers.authorization === 'Bearer 2' ? next() : response.status(401).end(),
    );
  const server = await oldServer({ guard });
  const helper = join(scratch(), 'helper.cjs');
  writeFileSync(
    helper,
    `fs = require('fs'); fs.appendFileSync(__filename + '.runs', '.');
     console.log(JSON.stringify({ Authorization: 'Bearer ' + fs.statSync(__filename + '.runs').size }))`,
  );
  const relay = startRelay({ url: server.url, headersHelper: `"${process.execPath}" "${helper}"` });
  await relay.initialize();
  expect(await relay.call('hello')).toBe('hi');
});

test('goes through a proxy, and trusts the certificates that it is given', async () => {
  needs('openssl');
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => join(scratch(), name));
  const subject = '-subj /CN=mcp.test -addext subjectAltName=DNS:mcp.test';
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes ${subject}`.split(' ');
  execFileSync('openssl', [...request, '-keyout', key, '-out', cert], { stdio: 'ignore' });
  const secure = createTlsServer({ key: readFileSync(key), cert: readFileSync(cert) }, (_request, response) =>
    response.setHeader('content-type', 'application/json').end('{"jsonrpc":"2.0","id":1,"result":{}}'),
  );
  await listen(secure);
  const tunnels = [];
  const proxy = await listen(
    createServer().on('connect', ({ url }, socket) => {
      tunnels.push(url);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      const upstream = connect(secure.address().port, '127.0.0.1');
      for (const end of [socket, upstream]) end.on('error', () => {});
      socket.pipe(upstream).pipe(socket);
    }),
  );
  const ping = (url, env) =>
    startRelay({ url }, { env: { HTTPS_PROXY: proxy, HTTP_PROXY: proxy, ...env } }).initialize();

  expect((await ping('https://mcp.test/mcp', { SSL_CERT_FILE: cert })).result).toEqual({});
  expect((await ping('https://mcp.test/mcp', {})).error).toMatchObject({
    message: expect.stringContaining('self-signed certificate'),
    data: { hint: expect.stringContaining('NODE_EXTRA_CA_CERTS') },
  });
  expect((await ping((await oldServer()).url, {})).result.serverInfo.name).toBe('old');
  expect(tunnels).toEqual(['mcp.test:443', 'mcp.test:443']);
});

test('is the only built file that loads the official client', () => {
  const dist = join(import.meta.dirname, '../../dist');
  const loadsIt = (name) =>
    /(?:from |import\()["'](?:@modelcontextprotocol\/client|undici)["']/.test(
      readFileSync(join(dist, name), 'utf8'),
    );
  const scripts = readdirSync(dist, { recursive: true }).filter((name) => /\.m?js$/.test(name));
  expect(scripts.filter(loadsIt)).toEqual([join('adapters', 'mcp-relay.mjs')]);
});
