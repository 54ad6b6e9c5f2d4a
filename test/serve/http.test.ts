import { once } from 'node:events';
import { request } from 'node:http';
import { describe, expect, test } from 'vitest';
import { createMcpHandler, readResource, serveHttp } from '../../src/entries/mcp.js';
import { terminal } from '../cli/pillion.js';
import { isRunning, rejection, startedHost } from '../support/hosts.js';
import { clients, offering, overHttp } from './clients.js';

const info = { name: 'test', version: '1.0.0' };
const members = (more = '') => `tools: {
  scope: { run: async (_, { scope, ui, log }) => (log.warn('for ' + scope), await ui.status('s', { label: 'here' }), scope) },
  pid: { run: () => String(process.pid) },
  touch: { run: () => void changes.emit('change') },
  region: { input: { properties: { region: { type: 'string', 'x-mcp-header': 'Region' } } }, run: ({ region }) => region },
  wait: { run: (_, ctx) => new Promise((resolve) => (ctx.progress('waiting'), ctx.signal.addEventListener('abort', resolve))) },
  next: { run: () => once(changes, 'change').then(() => 'changed') },
  ${more}
}, resources: { 'notes://all': { read: () => 'all', async *subscribe(_, { signal, log }) {
  const all = on(changes, 'change', { signal });
  log.info('following');
  yield* all;
} } }`;
const before = `import { EventEmitter, on, once } from 'node:events'; const changes = new EventEmitter();`;
const kit = () => offering('kit', members(), { before });

const initialize = {
  method: 'initialize',
  params: { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: info },
};
const accepting = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
const bodyOf = (message: object) => JSON.stringify({ jsonrpc: '2.0', id: 1, ...message });

/** Not by fetch, which sets `Host` itself. */
async function statusOf(url: string, headers: object, message: object = initialize) {
  const sent = request(url, { method: 'POST', headers: { ...accepting, ...headers } }).end(bodyOf(message));
  const [response] = await once(sent, 'response');
  return response.resume().statusCode;
}

describe.each(clients)('the official client %s', (name) => {
  test('is served by `pillion serve --http`, through a reload', async () => {
    const extension = kit();
    const { child, until, ended } = terminal().start(['serve', extension.path, '--http']);
    const [, url, token] = await until(/Serving (\S+)\nAuthorization: Bearer (\S+)/);
    const { call, text, toolNames, notice, hearOfLists, subscribe } = await overHttp(name, { url, token });
    expect(await toolNames()).toContain('region');
    expect(await text('region', { region: 'eu' })).toBe('eu');

    await hearOfLists();
    await subscribe('notes://all');
    await until(/following/);
    await call('touch');
    expect((await notice('resources/updated')).params.uri).toBe('notes://all');
    extension.edit(members('more: { run() {} }'), before);
    await notice('tools/list_changed');
    expect(await toolNames()).toContain('more');

    const pid = Number(await text('pid'));
    child.kill('SIGTERM');
    expect((await ended).stdout).toBe('');
    expect(isRunning(pid)).toBe(false);
  });

  test('cancels a call', async () => {
    const { host, seen } = await startedHost([kit()]);
    const { call } = await overHttp(name, await serveHttp(host, info));
    const controller = new AbortController();
    await rejection(call('wait', {}, { signal: controller.signal, onprogress: () => controller.abort() }));
    expect((await seen('invoke.finished')).outcome).toBe('cancelled');
  });
});

test('each client is a scope, hears only its own logs, and is dropped whether or not it says goodbye', async () => {
  const { host, seen } = await startedHost([kit()]);
  const server = await serveHttp(host, { ...info, reconnectMs: 50 });
  const [polite, abrupt] = [await overHttp('2.x', server), await overHttp('1.x', server)];
  const scopes = [await polite.text('scope'), await abrupt.text('scope')];
  expect(scopes[0]).not.toBe(scopes[1]);
  expect(await polite.text('scope')).toBe(scopes[0]);
  expect(abrupt.notices.all.map(({ params }) => params)).toEqual([
    { level: 'warning', logger: 'kit', data: `for ${scopes[1]}` },
  ]);

  await polite.transport.terminateSession();
  await seen('ui.remove', ({ scope }) => scope === scopes[0]);
  await rejection(abrupt.call('wait', {}, { onprogress: () => abrupt.client.close() }));
  await seen('ui.remove', ({ scope }) => scope === scopes[1]);
  expect((await seen('invoke.finished', ({ id }) => id === 'wait')).outcome).toBe('cancelled');

  const single = await (await overHttp('2.x stateless', server)).text('scope');
  await seen('ui.remove', ({ scope }) => scope === single);
});

test('a request needs the token, and a Host and an Origin of loopback', async () => {
  const { host } = await startedHost([]);
  const { url, token, close } = await serveHttp(host, info);
  const known = { authorization: `Bearer ${token}` };
  expect(new URL(url).hostname).toBe('127.0.0.1');
  expect(await statusOf(url, known)).toBe(200);
  expect(await statusOf(`${url}/${token}`, { origin: 'http://localhost:5173' })).toBe(200);
  expect(await statusOf(url, {})).toBe(401);
  expect(await statusOf(url, { authorization: `Bearer ${token}x` })).toBe(401);
  expect(await statusOf(url, { ...known, host: 'example.com' })).toBe(403);
  expect(await statusOf(url, { ...known, origin: 'https://example.com' })).toBe(403);
  expect(await statusOf(url, { ...known, origin: 'null' })).toBe(403);
  expect(await statusOf(url, { ...known, 'mcp-session-id': 'gone' }, { method: 'ping' })).toBe(404);

  const port = Number(new URL(url).port);
  expect((await rejection(serveHttp(host, { ...info, port }))).message).toContain(`port ${port}`);
  expect((await rejection(serveHttp(host, { ...info, token: '' }))).code).toBe('INVALID_OPTIONS');
  await close();
  await (await serveHttp(host, { ...info, port })).close();
});

test('a header that contradicts its argument is refused', async () => {
  const { host } = await startedHost([kit()]);
  const { url, token } = await serveHttp(host, info);
  const _meta = {
    'io.modelcontextprotocol/protocolVersion': '2026-07-28',
    'io.modelcontextprotocol/clientCapabilities': {},
  };
  const call = { method: 'tools/call', params: { name: 'region', arguments: { region: 'eu' }, _meta } };
  const headers = { 'mcp-protocol-version': '2026-07-28', 'mcp-method': 'tools/call', 'mcp-name': 'region' };
  const withRegion = (region: string) =>
    statusOf(`${url}/${token}`, { ...headers, 'mcp-param-region': region }, call);
  expect([await withRegion('eu'), await withRegion('us')]).toEqual([200, 400]);
});

test('a client whose stream broke off gets the result when it resumes', async () => {
  const { host, seen } = await startedHost([kit()]);
  const handler = createMcpHandler(host, { ...info, token: 'secret', hostnames: ['app.test'] });
  const headers: Record<string, string> = { ...accepting, host: 'app.test', authorization: 'Bearer secret' };
  const send = (init: RequestInit, more = {}) =>
    handler.fetch(new Request('http://app.test/any', { ...init, headers: { ...headers, ...more } }));
  const opened = await send({ method: 'POST', body: bodyOf(initialize) });
  await opened.text();
  headers['mcp-session-id'] = opened.headers.get('mcp-session-id')!;
  headers['mcp-protocol-version'] = '2025-11-25';

  const broken = await send({
    method: 'POST',
    body: bodyOf({ method: 'tools/call', params: { name: 'next' } }),
  });
  const reader = broken.body!.pipeThrough(new TextDecoderStream()).getReader();
  const [, id] = /^id: (\S+)\nretry: \d+/.exec((await reader.read()).value!)!;
  await reader.cancel();
  await host.invoke('tools', 'touch', {});
  await seen('invoke.finished', (event) => event.id === 'next');
  expect(await (await send({}, { 'last-event-id': id })).text()).toContain('"text":"changed"');

  await host.stop();
  expect((await send({})).status).toBe(503);
});

test('readResource tries the resource itself, then templates, then fallbacks', async () => {
  const { host } = await startedHost([
    offering(
      'any',
      `contributes: { resources: { '{+any}': { fallback: true, read: ({ uri }) => uri.endsWith('!') ? null : { contents: [{ uri, text: 'fallback' }] } } } }`,
    ),
    offering(
      'notes',
      `resources: { 'notes://{id}': { read: ({ variables }) => (variables.id === '1' ? 'template' : undefined) }, 'notes://2': { read: () => 'own' } }`,
    ),
  ]);
  const read = async (id: string) => (await readResource(host, `notes://${id}`))?.contents[0].text;
  expect(await Promise.all(['1', '2', '3', '!'].map(read))).toEqual([
    'template',
    'own',
    'fallback',
    undefined,
  ]);
  expect(await host.invoke('resources', 'notes://2', {})).toEqual({
    contents: [{ uri: 'notes://2', text: 'own' }],
  });
  expect((await rejection(host.invoke('resources', 'notes://{id}', {}))).code).toBe('INVALID_PAYLOAD');
  const { client } = await overHttp('2.x', await serveHttp(host, info));
  expect((await client.listResourceTemplates()).resourceTemplates).toHaveLength(1);
});
