import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test, vi } from 'vitest';
import { freeze, isRunning, rejection, startedHost } from '../support/hosts.js';
import { hostOf, ids, node, plain, project, run } from './projects.js';

const heard = async (host, method) =>
  JSON.parse(await run(host, 'kit__heard')).filter((message) => message.method === method);
const HEARD = 'heard: () => JSON.stringify(received)';

test('a server as people write them: a banner, nulls, pages, odd names and one bad tool', async () => {
  const { host, report, seen } = await hostOf(`
    console.log('Listening on stdio');
    const tool = (name, more) => ({ name, description: null, inputSchema: { type: 'object' }, ...more });
    const pages = {
      undefined: { tools: [tool('a/b'), tool('bad', { inputSchema: { type: 'string' } })], nextCursor: '' },
      '': { tools: [tool('a b'), tool('data', { annotations: { readOnlyHint: true } }), tool('heard')], nextCursor: null },
    };
    serve(
      { 'a/b': () => 'slash', 'a b': () => 'space', data: () => ({ structuredContent: { n: 1 }, isError: null }), ${HEARD} },
      { 'tools/list': ({ cursor }) => pages[cursor] },
    );`);
  const [slash, space] = ids(host);
  expect(ids(host)).toEqual([
    'kit__a_b',
    expect.stringMatching(/^kit__a_b_\w{8}$/),
    'kit__data',
    'kit__heard',
  ]);
  expect([await run(host, slash), await run(host, space)]).toEqual(['slash', 'space']);
  expect(report.diagnostics).toMatchObject([{ details: { id: 'kit__bad' } }]);
  expect(host.find('tools', 'kit__data').readOnly).toBe(true);
  expect(await host.invoke('tools', 'kit__data', {})).toEqual({
    structuredContent: { n: 1 },
    content: [{ type: 'text', text: '{"n":1}' }],
  });
  await seen('log', ({ source, message }) => source === 'stdout' && message === 'Listening on stdio');
  expect(await heard(host, undefined)).toEqual([]);
  expect((await heard(host, 'initialize'))[0].params.capabilities).toEqual({});
});

test('progress, a log and a cancel belong to their call', async () => {
  const { host, seen } = await hostOf(`serve({ ${HEARD}, slow(_, { _meta }) {
    notify('message', { level: 'warning', logger: 'db', data: 'slow query' });
    notify('progress', { ..._meta, progress: 1, total: 2, message: 'half' });
    return new Promise(() => {});
  } });`);
  const controller = new AbortController();
  const onProgress = vi.fn(() => controller.abort());
  const call = run(host, 'kit__slow', {}, { scope: 'ann', signal: controller.signal, onProgress });
  expect((await rejection(call)).code).toBe('ABORTED');
  expect(onProgress.mock.calls).toEqual([[{ progress: 1, total: 2, message: 'half' }]]);
  expect(await seen('log')).toMatchObject({ level: 'warn', message: 'slow query', scope: 'ann' });
  const [{ id }] = await heard(host, 'tools/call');
  expect(await heard(host, 'notifications/cancelled')).toMatchObject([{ params: { requestId: id } }]);
});

test('an entry filters tools, drops the prefix and sets the timeout', async () => {
  const entry = { prefix: false, excludeTools: ['rm*'], timeout: 1000 };
  const { host } = await hostOf('serve({ hang: () => new Promise(() => {}), rmdir() {} });', {}, entry);
  expect(ids(host)).toEqual(['hang']);
  expect(await rejection(run(host, 'hang'))).toMatchObject({
    code: 'CALL_TIMEOUT',
    details: { timeoutMs: 1000 },
  });
});

const FORM = `{ message: 'Who?', requestedSchema: { type: 'object', required: ['age'], properties: {
  name: { type: 'string', default: 'Ann' },
  age: { type: 'integer', minimum: 0 },
  size: { type: 'string', oneOf: [{ const: 's', title: 'Small' }, { const: 'l', title: 'Large' }], default: 's' },
  tags: { type: 'array', items: { type: 'string', enum: ['a', 'b'] } },
  sure: { type: 'boolean', default: true },
} } }`;

test('an elicitation is a question in the scope of its call, with defaults, until the answer fits', async () => {
  const ask = vi
    .fn()
    .mockReturnValueOnce({ age: 'ten' })
    .mockReturnValueOnce({ age: '10', size: 'Large', tags: ['b'] });
  const { host } = await hostOf(
    `serve({ who: async () => JSON.stringify(await request('elicitation/create', ${FORM})) });`,
    { ui: { ask } },
  );
  expect(JSON.parse(await run(host, 'kit__who', {}, { scope: 'ann' }))).toEqual({
    action: 'accept',
    content: { name: 'Ann', age: 10, size: 'l', tags: ['b'], sure: true },
  });
  expect(ask.mock.calls[0][0].fields[2]).toMatchObject({ options: ['Small', 'Large'], default: 'Small' });
  expect(ask.mock.calls[1][0].message).toContain('answer.age: Must be integer');
  expect(await run(host, 'kit__who', {}, { scope: 'bob' })).toBe('{"action":"cancel"}');
  expect(ask.mock.calls.map(([, { scope }]) => scope)).toEqual(['ann', 'ann', 'bob']);
});

test('among the calls of several scopes, a question is for the one that remains', async () => {
  const ask = vi.fn(() => ({ value: true }));
  const { host } = await hostOf(
    `let asked; const question = new Promise((resolve) => (asked = resolve));
    serve({ other: () => question, async sure() {
      const answer = request('elicitation/create', { message: 'Sure?', requestedSchema: { type: 'object' } });
      asked('done');
      return (await answer).action;
    } });`,
    { ui: { ask } },
  );
  const both = (first) =>
    Promise.all([run(host, first, {}, { scope: 'bob' }), run(host, 'kit__sure', {}, { scope: 'ann' })]);
  expect(await both('kit__other')).toEqual(['done', 'accept']);
  expect(ask.mock.calls).toMatchObject([[{ message: 'Sure?' }, { scope: 'ann' }]]);
});

const ASKS_NAME = `async (name) => (await request('elicitation/create', { message: name, requestedSchema: {} })).action`;

test('scopes that call an asking tool at once each get their own question', async () => {
  const ask = vi.fn(() => ({ value: true }));
  const { host } = await hostOf(`serve({ sure: ({ name }) => (${ASKS_NAME})(name) });`, { ui: { ask } });
  const names = ['ann', 'bob', 'cy', 'di'];
  const answers = await Promise.all(names.map((name) => run(host, 'kit__sure', { name }, { scope: name })));
  expect(answers).toEqual(names.map(() => 'accept'));
  expect(ask.mock.calls).toMatchObject(names.map((name) => [{ message: name }, { scope: name }]));
});

test('calls that wait for each other still run side by side, and their joint questions are for nobody', async () => {
  const ask = vi.fn(() => ({ value: true }));
  const { host } = await hostOf(
    `let come = 0, open; const all = new Promise((resolve) => (open = resolve));
    serve({ sure: ({ name }) => (++come === 2 && open(), all.then(() => (${ASKS_NAME})(name))) });`,
    { ui: { ask } },
  );
  const answers = ['ann', 'bob'].map((name) => run(host, 'kit__sure', { name }, { scope: name }));
  expect(await Promise.all(answers)).toEqual(['cancel', 'cancel']);
  expect(ask).not.toHaveBeenCalled();
});

test.each(['message', 'progress'])(
  'a flood of notifications/%s rests while another is served',
  async (name) => {
    const { folder } = project({
      'noisy.mjs': plain(`serve({ flood(_, { _meta }) {
      for (let progress = 1; progress <= 8; progress++) notify('${name}', { ..._meta, progress, data: 'noise' });
      return 'done';
    } });`),
      'other.mjs': plain('serve({ hi: () => 1 });'),
    });
    const entries = ['noisy', 'other'].map((id) => ({ id, mcp: { ...node(`${id}.mjs`), cwd: folder } }));
    const { host } = await startedHost(entries);
    // The real time stands still, but for what each notification costs.
    let [now, handled] = [performance.now(), 0];
    const clock = vi.spyOn(performance, 'now').mockImplementation(() => now);
    onTestFinished(() => clock.mockRestore());
    const cost = () => ((now += 100), handled++);
    host.events$.subscribe((event) => event.type === 'log' && cost());

    await run(host, 'other__hi');
    const flood = run(host, 'noisy__flood', {}, { onProgress: cost });
    await expect.poll(() => handled, { timeout: 10_000 }).toBeGreaterThanOrEqual(3);
    expect(await run(host, 'other__hi')).toBe('1');
    expect(handled).toBeLessThanOrEqual(4);
    await expect.poll(() => ((now += 1_000), handled), { timeout: 10_000 }).toBe(8);
    expect(await flood).toBe('done');
  },
);

test.each([
  ['cancels it', `notify('cancelled', { requestId: 'q' }); return new Promise(() => {});`],
  ['answers the call', `return 'done';`],
])('a question is withdrawn when the server %s', async (_, then) => {
  const { host, seen } = await hostOf(
    `let go; serve({ go: () => (go(), 'ok'), async who() {
      request('elicitation/create', ${FORM}, 'q');
      await new Promise((resolve) => (go = () => setTimeout(resolve, 50)));
      ${then}
    } });`,
    { ui: { ask: () => new Promise(() => {}) } },
  );
  run(host, 'kit__who').catch(() => {});
  await seen('ui.question.opened');
  await run(host, 'kit__go');
  expect((await seen('ui.question.closed')).outcome).toBe('withdrawn');
});

test('sampling and roots are there only if the host offers them', async () => {
  const code = `serve({ ${HEARD}, ask: async ({ method }) => JSON.stringify(await request(method, { maxTokens: 9 })) });`;
  const ask = async (host, method) => JSON.parse(await run(host, 'kit__ask', { method }, { scope: 'ann' }));
  const sample = (request, { scope }) => ({ model: `${scope} ${request.maxTokens}` });
  const { folder } = project();
  const [bare, { host }] = [await hostOf(code), await hostOf(code, { mcp: { roots: [folder], sample } })];
  for (const method of ['roots/list', 'sampling/createMessage'])
    expect((await ask(bare.host, method)).code).toBe(-32601);
  expect((await heard(host, 'initialize'))[0].params.capabilities).toEqual({ roots: {}, sampling: {} });
  expect((await ask(host, 'roots/list')).roots).toMatchObject([{ uri: pathToFileURL(folder).href }]);
  expect(await ask(host, 'sampling/createMessage')).toEqual({ model: 'ann 9' });
  expect(await ask(host, 'ping')).toEqual({});
});

test('a server gets only the secrets that its entry names, and they are redacted', async () => {
  const { config, write } = project();
  vi.stubEnv('OTHER_API_KEY', 'not-for-you-1234');
  vi.stubEnv('KIT_TOKEN', 'hunter2-hunter2');
  const says = 'console.error(process.env.OTHER_API_KEY, process.env.GIVEN); process.exit(3)';
  write('.mcp.json', { mcpServers: { kit: { ...node('-e', says), env: { GIVEN: '${KIT_TOKEN}' } } } });
  const { report, events } = await startedHost([config]).finally(() => vi.unstubAllEnvs());
  expect(report.failed[0].error.message).toContain('undefined [redacted]');
  expect(JSON.stringify(events)).not.toContain('hunter2');
});

test('a revision that Pillion lacks fails the handshake, naming both', async () => {
  const { report } = await hostOf(`serve({}, { initialize: () => ({ protocolVersion: '1999-01-01' }) });`);
  expect(report.failed[0].error).toMatchObject({
    code: 'HANDSHAKE_FAILED',
    message: expect.stringMatching(/1999-01-01.*2025-11-25/),
  });
});

test.skipIf(process.platform === 'win32')(
  'a frozen server is restarted, and one that ignores pings is not',
  async () => {
    const options = { health: { intervalMs: 20, timeoutMs: 200 } };
    const deaf = await hostOf('serve({ hi: () => 1 }, { ping: () => new Promise(() => {}) });', options);
    const { host, status, next } = await hostOf('serve({ hi: () => 1 });', options);
    const { pid } = status('kit');
    const back = next('sidecar.state', (event) => event.state === 'ready' && event.restarts === 1);
    freeze(pid);
    await back;
    expect([await run(host, 'kit__hi'), isRunning(pid)]).toEqual(['1', false]);
    expect(deaf.status('kit')).toMatchObject({ state: 'ready', restarts: 0 });
  },
);

test('a stateless server, made with the official library: rounds of input, list changes and subscriptions', async () => {
  const from = (specifier) => JSON.stringify(import.meta.resolve(specifier));
  const ask = vi.fn(() => ({ name: 'Ann' }));
  const { host, next } = await hostOf(
    `import { McpServer } from ${from('@modelcontextprotocol/server')};
    import { serveStdio } from ${from('@modelcontextprotocol/server/stdio')};
    serveStdio(() => {
      const capabilities = { resources: { subscribe: true } };
      const server = new McpServer({ name: 'new', version: '1' }, { capabilities });
      const requestedSchema = { type: 'object', properties: { name: { type: 'string' } } };
      server.registerTool('who', {}, ({ mcpReq }) =>
        mcpReq.inputResponses
          ? text(mcpReq.inputResponses.who.content.name + mcpReq.requestState())
          : { resultType: 'input_required', requestState: '!', inputRequests: {
              who: { method: 'elicitation/create', params: { message: 'Who?', requestedSchema } } } });
      server.registerTool('grow', {}, () => (server.registerTool('more', {}, () => text('more')), text('ok')));
      server.registerResource('note', 'note://1', {}, ({ href }) => ({ contents: [{ uri: href, text: 'Hi' }] }));
      setInterval(() => server.server.sendResourceUpdated({ uri: 'note://1' }).catch(() => {}), 50).unref();
      return server;
    }, { legacy: 'reject' });`,
    { ui: { ask } },
  );
  expect(await run(host, 'kit__who', {}, { scope: 'ann' })).toBe('Ann!');
  expect(ask.mock.calls).toMatchObject([[{ message: 'Who?' }, { scope: 'ann' }]]);
  await Promise.all([next('reload.finished'), run(host, 'kit__grow')]);
  expect(await host.invoke('tools', 'kit__more', {})).toEqual({ content: [{ type: 'text', text: 'more' }] });
  expect((await host.invoke('resources', 'note://1', {})).contents).toEqual([
    { uri: 'note://1', text: 'Hi' },
  ]);
  expect(await host.invoke('resources', '{+kit}', { uri: 'note://2' })).toBeNull();
  const changes = host
    .invoke('resources', 'note://1', {}, { operation: 'subscribe' })
    [Symbol.asyncIterator]();
  expect((await changes.next()).value).toEqual({ uri: 'note://1' });
  await changes.return();
});
