import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { Command } from 'commander';
import { expect, onTestFinished, test, vi } from 'vitest';
import {
  authenticateProvider,
  callGatewayMethod,
  createHttpHandler,
  discoverProviders,
  notifyModelSelected,
  runCommand,
  toNodeListener,
} from '../../src/entries/index.js';
import { legacyViews } from '../../src/entries/openclaw.js';
import { scratch } from '../support/extensions.js';
import { rejection, startedHost } from '../support/hosts.js';
import { logsOf, plugin, tool } from './plugins.js';

async function listening(listener: RequestListener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

test('tools: schemas, factories, the allowlist, cancellation and refusals', async () => {
  const { path } = plugin(
    'kit',
    `const parameters = { type: 'object', properties: { n: { type: 'number' } }, required: ['n'] };
     const image = { type: 'image', data: 'AA==', mimeType: 'image/png' };
     api.registerTool({ name: 'draw', label: 'Draw', parameters, execute: async (id, { n }) => ({ content: [image], details: { id, n } }) });
     api.registerTool((ctx) => {
       let calls = 0;
       return ctx.sandboxed ? null : [{ name: 'count', execute: () => ({ content: [], details: [ctx.sessionKey, ++calls] }) }];
     });
     api.registerTool({ name: 'waits', execute: (id, params, signal) => new Promise(() => {
       signal.onabort = () => api.logger.info('cancelled');
       api.logger.info('waiting');
     }) });
     api.registerTool({ name: 'owners', ownerOnly: true, execute: () => 'mine' });
     api.registerTool({ name: 'allowed', execute() {} }, { optional: true });
     api.registerTool({ name: 'hidden', execute() {} }, { optional: true });
     api.registerTool(() => { throw new Error('no factory today'); });
     api.registerTool({ name: 'idle' });
     api.registerTool({ name: 'two words', execute() {} });
     ${tool('draw', "'the second'")}`,
  );
  const { host, report, events, seen } = await startedHost([path], {
    contributions: { tools: { allow: ['allowed'] } },
  });
  expect(host.list('tools').map(({ id }) => id)).toEqual(['draw', 'count', 'waits', 'owners', 'allowed']);
  expect(report.diagnostics?.map(({ message }) => message)).toEqual([
    expect.stringContaining('tools["idle"].run'),
    expect.stringContaining('tools["two words"].name'),
  ]);
  expect(logsOf(events)).toEqual([
    expect.stringContaining('no factory today'),
    expect.stringContaining('registered "draw" before'),
  ]);

  expect(await legacyViews(host).tools[0]?.factory().execute('call-1', { n: 2 })).toEqual({
    content: [{ type: 'image', data: 'AA==', mimeType: 'image/png' }],
    details: { id: 'call-1', n: 2 },
  });
  expect((await rejection(host.invoke('tools', 'draw', { n: 'two' }))).code).toBe('INVALID_PAYLOAD');

  const counts = [];
  for (const scope of ['ada', 'ada', 'bob'])
    counts.push((await host.invoke('tools', 'count', {}, { scope })).details);
  expect(counts).toEqual([
    ['ada', 1],
    ['ada', 2],
    ['bob', 1],
  ]);
  expect(
    (await rejection(host.invoke('tools', 'count', {}, { meta: { sandboxed: true } }))).message,
  ).toContain('does not offer "count"');
  expect((await rejection(host.invoke('tools', 'owners', {}))).message).toContain('for the owner only');
  expect(await host.invoke('tools', 'owners', {}, { meta: { senderIsOwner: true } })).toMatchObject({
    content: [{ text: 'mine' }],
  });

  const controller = new AbortController();
  const waiting = rejection(host.invoke('tools', 'waits', {}, { signal: controller.signal }));
  await seen('log', ({ message }) => message === 'waiting');
  controller.abort();
  expect((await waiting).code).toBe('ABORTED');
  await seen('log', ({ message }) => message === 'cancelled');
});

test('arguments are coerced and their formats checked before a guard sees them, and any answer becomes a result', async () => {
  const { path } = plugin(
    'lax',
    `const properties = { n: { type: 'integer', maximum: 9 }, big: { type: 'number' }, id: { type: 'string', format: 'uuid' }, own: { type: 'string', format: 'made-up' }, on: { type: 'boolean' }, ids: { type: 'array', items: { type: 'string' } } };
     api.registerTool({ name: 'takes', parameters: { type: 'object', properties }, execute: (id, params) => ({ content: [], details: params }) });
     api.registerTool({ name: 'gives', execute: (id, { answer }) => answer });
     api.on('before_tool_call', ({ params }) => ({ block: params.n === 7 }));`,
  );
  const strict = { input: { type: 'object', properties: { n: { type: 'integer' } } }, run() {} };
  const { host } = await startedHost([path], { tools: { strict } });
  const given = { n: '5', on: 'false', ids: [1, true] };
  expect((await host.invoke('tools', 'takes', given)).details).toEqual({
    n: 5,
    on: false,
    ids: ['1', 'true'],
  });
  expect(given.n).toBe('5');
  const formatted = { id: crypto.randomUUID(), own: 'anything' };
  expect((await host.invoke('tools', 'takes', formatted)).details).toEqual(formatted);
  expect((await rejection(host.invoke('tools', 'takes', { n: '7' }))).code).toBe('CALL_BLOCKED');
  for (const args of [
    { n: '10' },
    { n: '5.5' },
    { n: '' },
    { n: Number.NaN },
    { big: '1e999' },
    { ids: 'a' },
    { id: '../notes' },
  ])
    expect((await rejection(host.invoke('tools', 'takes', args))).code).toBe('INVALID_PAYLOAD');
  expect((await rejection(host.invoke('tools', 'strict', { n: '5' }))).code).toBe('INVALID_PAYLOAD');

  for (const [answer, text, details] of [
    ['plain', 'plain', 'plain'],
    [undefined, '{\n  "status": "ok",\n  "tool": "gives"\n}', { status: 'ok', tool: 'gives' }],
    [{ details: 3 }, '3', 3],
    [{ content: 'a' }, '{\n  "content": "a"\n}', { content: 'a' }],
  ])
    expect(await host.invoke('tools', 'gives', { answer })).toEqual({
      content: [{ type: 'text', text }],
      details,
    });
  expect(await host.invoke('tools', 'gives', { answer: { content: [], own: 1 } })).toEqual({ content: [] });
});

test('commands, CLI commands, gateway methods and services, and their legacy views', async () => {
  const { path } = plugin(
    'ops',
    `api.registerCommand({ name: 'deploy', description: 'Ships', acceptsArgs: true, handler: (ctx) => ({ text: 'ok', ctx }) });
     api.registerCommand({ name: 'help', description: 'Reserved', handler: () => ({}) });
     api.registerCli(({ program }) => {
       const ops = program.command('ops').description('Operations');
       ops.command('greet <name>').option('--loud').action(async (name, { loud }) => {
         await new Promise(setImmediate);
         console.log(loud ? name.toUpperCase() : name);
         console.error('done');
       });
       ops.command('quit').action(() => { process.exit(4); });
       ops.command('fail').action(() => { process.exitCode = 3; });
       program.command('other').action(() => {});
     }, { commands: ['ops', 'other'] });
     api.registerGatewayMethod('ops.echo', ({ params, client, req, respond }) => void setImmediate(respond, true, [params, client, req.method]));
     api.registerGatewayMethod('ops.no', ({ respond }) => respond(false, { error: 'not now' }));
     api.registerGatewayMethod('ops.deep', ({ context }) => context.broadcast('x'));
     for (const id of ['first', 'second']) {
       const note = (what) => ({ stateDir }) => require('fs').appendFileSync(stateDir + '/notes', what + ' ' + id + ', ');
       api.registerService({ id, start: note('start'), stop: note('stop') });
     }`,
  );
  const home = join(scratch(), 'home');
  const { host, report } = await startedHost([path], { home });
  const views = legacyViews(host);
  expect(report.diagnostics).toMatchObject([{ message: expect.stringContaining('"help"') }]);

  const ctx = {
    senderId: 'ada',
    channel: 'irc',
    from: '#ops',
    isAuthorizedSender: true,
    args: 'prod',
    commandBody: '/deploy prod',
    config: {},
  };
  const sender = { authorized: true, senderId: 'ada', channel: 'irc', from: '#ops' };
  expect((await runCommand(host, '/deploy prod', sender))?.reply).toEqual({ text: 'ok', ctx });
  expect(await views.commands[0]?.command.handler(ctx)).toEqual({ text: 'ok', ctx });
  expect((await runCommand(host, '/deploy prod'))?.ok).toBe(false);

  const cli = (...argv: string[]) => host.invoke('cliCommands', 'ops', { argv });
  expect(await Promise.all([cli('greet', 'ada', '--loud'), cli('greet', 'bob')])).toEqual([
    { stdout: 'ADA\n', stderr: 'done\n', exitCode: 0 },
    { stdout: 'bob\n', stderr: 'done\n', exitCode: 0 },
  ]);
  expect(await cli('--help')).toMatchObject({
    stdout: expect.stringContaining('greet [options] <name>'),
    exitCode: 0,
  });
  expect(await cli('greet')).toMatchObject({
    stderr: expect.stringContaining("missing required argument 'name'"),
    exitCode: 1,
  });
  expect([
    (await cli('quit')).exitCode,
    (await cli('fail')).exitCode,
    (await cli('greet', 'x')).exitCode,
  ]).toEqual([4, 3, 0]);
  let printed = '';
  const program = new Command().configureOutput({ writeOut: (text) => (printed += text), writeErr() {} });
  for (const { register } of views.cliRegistrars) register({ program });
  await program.parseAsync(['ops', 'greet', 'eve'], { from: 'user' });
  expect([printed, program.commands.map((command) => command.name())]).toEqual(['eve\n', ['ops', 'other']]);

  const respond = vi.fn();
  expect('constructor' in views.gatewayHandlers).toBe(false);
  await views.gatewayHandlers['ops.echo']?.({ params: { a: 1 }, client: { id: 'c' }, respond });
  expect(respond.mock.calls).toEqual([[true, [{ a: 1 }, { id: 'c' }, 'ops.echo']]]);
  expect(await callGatewayMethod(host, 'ops.no')).toMatchObject({ ok: false, error: { message: 'not now' } });
  expect((await rejection(host.invoke('gatewayMethods', 'ops.deep', {}))).message).toContain(
    'context.broadcast is not a function',
  );

  expect(views.services).toMatchObject([
    { pluginId: 'ops', service: { id: 'first' } },
    { service: { id: 'second' } },
  ]);
  expect(() => (views.commands as unknown[]).pop()).toThrow(TypeError);
  expect(() => Object.assign(views, { commands: [] })).toThrow(TypeError);
  const turn = host.pin();
  await host.reload({ extensions: [] });
  expect([views.commands, views.gatewayHandlers, legacyViews(turn).commands.length]).toEqual([[], {}, 1]);
  turn.release();
  await host.stop();
  expect(readFileSync(join(home, 'openclaw/state/ops/notes'), 'utf8')).toBe(
    'start first, start second, stop second, stop first, ',
  );
});

test("HTTP routes get Node's own request and response", async () => {
  const { path } = plugin(
    'web',
    `const route = (path, handler, more) => api.registerHttpRoute({ path, auth: 'plugin', handler, ...more });
     route('/echo', (req, res) => res.end('replaced'));
     route('echo/', (req, res) => {
       res.writeHead(201, { 'x-seen': [req.method, req.url, req.headers['x-sent']].join(' ') });
       req.pipe(res);
     }, { replaceExisting: true });
     route('/echo', (req, res) => res.end('not asked to replace'));
     route('/files', (req, res) => !req.url.endsWith('.txt') ? false : res.end('text'), { match: 'prefix' });
     route('/files/empty', (req, res) => { res.statusCode = 204; res.end(); });
     route('/throws', () => { throw new Error('inner detail'); });
     route('/endless', (req, res) => { res.write('first'); res.on('close', () => api.logger.info('left')); });
     route('/private', (req, res) => res.end('private'), { auth: 'gateway' });
     route('/open', () => {}, { auth: undefined });`,
  );
  const { host, report, seen } = await startedHost([path]);
  expect(report.diagnostics).toMatchObject([
    { message: expect.stringContaining('httpRoutes["/open"].auth') },
  ]);
  const origin = await listening(toNodeListener(createHttpHandler(host)));

  const bytes = Buffer.alloc(300_000, Buffer.from([0, 255, 128]));
  const echo = await fetch(`${origin}/echo?q=1`, {
    method: 'POST',
    body: bytes,
    headers: { 'x-sent': 'yes' },
  });
  expect([echo.status, echo.headers.get('x-seen')]).toEqual([201, 'POST /echo?q=1 yes']);
  expect(bytes.equals(Buffer.from(await echo.arrayBuffer()))).toBe(true);

  const get = (url: string) =>
    fetch(url).then(async (response) => `${response.status} ${(await response.text()).trim()}`);
  const paths = ['/files/a.txt', '/files/a.png', '/files/empty', '/throws', '/private'];
  expect(await Promise.all(paths.map((it) => get(origin + it)))).toEqual([
    '200 text',
    '404 Not Found',
    '204 ',
    '500 Internal Server Error',
    '401 Unauthorized',
  ]);

  const reader = (await fetch(`${origin}/endless`)).body!.getReader();
  expect(Buffer.from((await reader.read()).value).toString()).toBe('first');
  await reader.cancel();
  await seen('log', ({ message }) => message === 'left');

  const files = legacyViews(host).httpRoutes.find((route) => route.path === '/files')!;
  const legacy = await listening(
    (req, res) => void files.handler(req, res).then((isHandled) => isHandled || res.end('passed')),
  );
  expect([
    files.match,
    await get(`${legacy}/files/a.txt`),
    await get(`${legacy}/files/a.png`),
    await get(`${legacy}/private`),
  ]).toEqual(['prefix', '200 text', '200 passed', '401 Unauthorized']);
});

test("a provider's setup asks through the host's UI", async () => {
  const { path } = plugin(
    'cloud',
    `const { buildOauthProviderAuthResult } = require('openclaw/plugin-sdk');
     api.registerProvider({
       id: 'acme', label: 'Acme', aliases: ['acme-ai'], pluginId: 'cloud',
       auth: [{
         id: 'login', label: 'Log in', kind: 'oauth',
         async run({ prompter, openUrl, config }) {
           const options = [{ value: 1, label: 'Region' }, { value: 2, label: 'Region' }];
           const progress = prompter.progress('Working');
           const region = await prompter.select({ message: 'Where?', options, initialValue: 2 });
           const all = await prompter.multiselect({ message: 'Also?', options });
           const isSure = await prompter.confirm({ message: 'Sure?' });
           await openUrl('https://acme.example/login');
           const access = await prompter.text({ message: 'Code', validate: (it) => (it.length < 6 ? 'Too short' : undefined) });
           await prompter.note('Done', 'Acme');
           progress.stop();
           return buildOauthProviderAuthResult({ providerId: 'acme', defaultModel: 'acme/one', access, refresh: null, notes: [JSON.stringify([region, all, isSure, config])] });
         },
         async runNonInteractive({ opts, config, resolveApiKey, toApiKeyCredential }) {
           const resolved = await resolveApiKey({ flagValue: opts.key, envVar: 'ACME_KEY' });
           return { ...config, acme: toApiKeyCredential({ provider: 'acme', resolved }) };
         },
       }],
       discovery: { order: 'simple', run: async ({ resolveProviderApiKey }) => ({ provider: { keys: [resolveProviderApiKey().apiKey, resolveProviderApiKey('other').apiKey] } }) },
       onModelSelected: async ({ model }) => api.logger.info('chose ' + model),
       formatApiKey: ({ access }) => 'Bearer ' + access,
       refreshOAuth: async (credential) => ({ ...credential, access: 'renewed' }),
     });`,
  );
  const answers: unknown[] = ['Region #2', ['Region'], true, 'abc', 'abcdef'];
  const ask = vi.fn((_question) => (answers.length > 0 ? { value: answers.shift() } : undefined));
  const openUrl = vi.fn();
  const { host, seen } = await startedHost([path], {
    ui: { ask },
    openclaw: { config: { a: 1 } },
    contributions: { providerSetup: { openUrl } },
  });

  expect(await host.invoke('providerSetup', 'acme-ai', {})).toEqual({
    profiles: [
      { profileId: 'acme:default', credential: { type: 'oauth', provider: 'acme', access: 'abcdef' } },
    ],
    configPatch: { agents: { defaults: { models: { 'acme/one': {} } } } },
    defaultModel: 'acme/one',
    notes: ['[2,[1],true,{"a":1}]'],
  });
  expect([ask.mock.calls[0]?.[0].fields[0].default, ask.mock.calls[4]?.[0].title]).toEqual([
    'Region #2',
    'Too short',
  ]);
  expect(openUrl.mock.calls[0]?.[0]).toBe('https://acme.example/login');
  expect(await authenticateProvider(host, 'acme')).toBeUndefined();
  expect(await host.invoke('providerSetup', 'acme', { nonInteractive: { key: 'k' } })).toMatchObject({
    configPatch: { a: 1, acme: { type: 'api_key', provider: 'acme', key: 'k' } },
  });

  expect((await discoverProviders(host, { apiKeyOf: () => 'own' })).providers).toEqual({
    acme: { keys: ['own', null] },
  });
  await notifyModelSelected(host, 'acme/one');
  await seen('log', ({ message }) => message === 'chose acme/one');
  const credential = { access: 'old' };
  expect(await host.invoke('providerSetup', 'acme', { credential }, { operation: 'formatApiKey' })).toBe(
    'Bearer old',
  );
  expect(await host.invoke('providerSetup', 'acme', { credential }, { operation: 'refreshOAuth' })).toEqual({
    access: 'renewed',
  });
  expect(legacyViews(host).providers).toMatchObject([
    { pluginId: 'cloud', provider: { id: 'acme', auth: [{ id: 'login' }] } },
  ]);
});

test('a channel runs its accounts, and a context engine and a memory take their places', async () => {
  const { path } = plugin(
    'chat',
    `api.registerChannel({ plugin: {
       id: 'pager', meta: { label: 'Pager' }, capabilities: { media: false }, pairing: {},
       config: { listAccountIds: (cfg) => Object.keys(cfg.pager), resolveAccount: (cfg, id) => cfg.pager[id] },
       outbound: { resolveTarget: ({ to }) => ({ ok: true, to: '#' + to }), sendText: async ({ to, text, replyToId }) => ({ messageId: [to, text, replyToId].join() }) },
       gateway: {
         async startAccount({ receive, account, abortSignal }) {
           await receive({ from: 'ada', text: account.greeting });
           await new Promise((resolve) => (abortSignal.onabort = resolve));
         },
         stopAccount: async ({ accountId, log }) => log.info('stopped ' + accountId),
       },
     } });
     api.registerContextEngine('tail', async () => ({
       info: { name: 'Tail' },
       seen: [],
       async ingest({ message }) { return { ingested: this.seen.push(message) > 0 }; },
       async assemble() { return { messages: this.seen.slice(-1), estimatedTokens: 1 }; },
       async compact() { return { ok: true, compacted: false }; },
     }));`,
    { kind: 'memory' },
  );
  const onMessage = vi.fn();
  const config = { pager: { home: { greeting: 'hi' }, work: { enabled: false } } };
  const { host, events, seen, report } = await startedHost([path], {
    openclaw: { config },
    contributions: { channels: { onMessage } },
  });
  expect([report.diagnostics, logsOf(events)]).toEqual([
    undefined,
    [expect.stringContaining('never called: pairing')],
  ]);

  await vi.waitFor(() => expect(onMessage).toHaveBeenCalled(), { timeout: 20_000 });
  const [{ plugin: channel }] = legacyViews(host).channels;
  expect(await channel.outbound.sendText({ to: 'ops', text: 'up', replyToId: '7' })).toEqual({
    messageId: '#ops,up,7',
  });
  expect(
    (await rejection(host.invoke('channels', 'pager', { to: 'ops', mediaUrl: 'a.png' }))).message,
  ).toContain('no outbound.sendMedia');

  for (const message of ['one', 'two'])
    await host.invoke('contextEngines', 'tail', { sessionId: 's', message }, { operation: 'ingest' });
  expect(await host.invoke('contextEngines', 'tail', { sessionId: 's', messages: [] })).toMatchObject({
    messages: ['two'],
  });
  expect(host.list('memory')).toMatchObject([{ id: 'chat' }]);

  await host.reload({ extensions: [] });
  await seen('log', ({ message }) => message === 'stopped home');
  expect(onMessage.mock.calls.map(([message]) => message)).toEqual([
    { channel: 'pager', accountId: 'home', from: 'ada', text: 'hi' },
  ]);
});
