import { PassThrough } from 'node:stream';
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import { describe, expect, test } from 'vitest';
import { PillionError } from '../../src/entries/index.js';
import { askClient, clientRequests, serveHttp, serveStdio } from '../../src/entries/mcp.js';
import { sdkExtension } from '../support/extensions.js';
import { rejection, startedHost } from '../support/hosts.js';
import { clients, inbox, offering, overHttp, overStdio, type Json } from './clients.js';

const asker = () =>
  offering(
    'asker',
    `tools: {
      form: { run: (_, { ui }) => ui.ask({ title: 'Deploy', fields: [
        { key: 'name', kind: 'input', label: 'Name', default: 'web', required: true },
        { key: 'zone', kind: 'select', options: ['eu', 'us'] },
        { key: 'parts', kind: 'multiselect', options: ['db', 'api'] },
      ] }) },
      twice: { run: async ({ tag }, { ui }) => [++runs, await ui.input(tag + '1'), await ui.input(tag + '2')].join() },
      secret: { run: async (_, { ui }) => String(await ui.input('Key?', { secret: true })) },
      relay: { run: (requests, ctx) => ctx.service(clientService).ask(requests) },
      risky: { run: () => 'ran' },
    }`,
    { before: `import { clientService } from 'pillion/contract'; let runs = 0;` },
  );
const guard = () =>
  sdkExtension(
    'guard',
    `intercept: { 'tool.before': async ({ name }, { ui }) =>
      name !== 'risky' || (await ui.confirm('Run it?')) ? undefined : { decision: 'block', reason: 'nobody agreed' } }`,
    { runtime: { intercepts: ['tool.before'], capabilities: ['ui'] } },
  );
const info = { name: 'test', version: '1.0.0' };
const hosted = () => startedHost([asker(), guard()], { ui: { ask: askClient }, services: [clientRequests] });

const relayed = {
  age: {
    method: 'elicitation/create',
    params: {
      mode: 'form',
      message: 'Age?',
      requestedSchema: {
        type: 'object',
        properties: {
          age: { type: 'integer', minimum: 1, default: 30 },
          size: { type: 'string', oneOf: [{ const: 's', title: 'Small' }] },
        },
      },
    },
  },
  poem: {
    method: 'sampling/createMessage',
    params: { messages: [{ role: 'user', content: { type: 'text', text: 'Hi' } }], maxTokens: 5 },
  },
  roots: { method: 'roots/list' },
};
const answers = {
  age: { action: 'accept', content: { age: 31 } },
  poem: { role: 'assistant', content: { type: 'text', text: 'Hello' }, model: 'm' },
  roots: { roots: [{ uri: 'file:///work' }] },
};

describe.each(clients)('the official client %s', (name) => {
  test.each(['stdio', 'HTTP'])('is asked over %s', async (transport) => {
    const asked: Json[] = [];
    let reply: (request: Json) => unknown;
    const options = {
      capabilities: { elicitation: {}, sampling: {}, roots: {} },
      answer: (request: Json) => (asked.push(request.params), reply(request)),
    };
    const { call, text } =
      transport === 'stdio'
        ? await overStdio(name, [asker(), guard()], options)
        : await overHttp(name, await serveHttp((await hosted()).host, info), options);

    reply = () => ({ action: 'accept', content: { value: true } });
    expect(await text('risky')).toBe('ran');
    expect(asked[0]).toMatchObject({ message: 'Run it?', requestedSchema: { required: ['value'] } });
    for (const no of [
      { action: 'decline' },
      { action: 'accept', content: { value: false } },
      { action: 'accept', content: {} },
    ]) {
      reply = () => no;
      expect(await text('risky')).toContain('nobody agreed');
    }

    const content = { name: 'shop', zone: 'eu', parts: ['db'] };
    reply = () => ({ action: 'accept', content });
    expect((await call('form')).structuredContent).toEqual(content);
    expect(asked.at(-1).requestedSchema).toEqual({
      type: 'object',
      properties: {
        name: { type: 'string', title: 'Name', default: 'web' },
        zone: { type: 'string', enum: ['eu', 'us'] },
        parts: { type: 'array', items: { type: 'string', enum: ['db', 'api'] } },
      },
      required: ['name'],
    });

    // Each runs once, however many rounds it takes.
    reply = ({ params }) => ({ action: 'accept', content: { value: params.message } });
    const both = await Promise.all([text('twice', { tag: 'a' }), text('twice', { tag: 'b' })]);
    expect(both.map((it) => it.slice(2))).toEqual(['a1,a2', 'b1,b2']);
    expect(both.map((it) => it[0]).sort()).toEqual(['1', '2']);

    asked.length = 0;
    expect(await text('secret')).toBe('undefined');
    expect(asked).toEqual([]);

    const keyOf = (method: string) => Object.entries(relayed).find(([, it]) => it.method === method)![0];
    reply = ({ method }) => answers[keyOf(method) as 'age'];
    expect((await call('relay', relayed)).structuredContent).toEqual(answers);
    expect(asked).toEqual(expect.arrayContaining([relayed.age.params, relayed.poem.params]));
  });

  test('that shows no forms has agreed to nothing', async () => {
    const { text } = await overHttp(name, await serveHttp((await hosted()).host, info));
    expect(await text('risky')).toContain('nobody agreed');
    expect(await text('relay', { poem: relayed.poem })).toContain('offers sampling');
  });
});

test('an elicitation is withdrawn when its call is cancelled', async () => {
  const controller = new AbortController();
  const withdrawals = inbox();
  const answer = (_: unknown, signal: AbortSignal) =>
    new Promise(() => (signal.addEventListener('abort', withdrawals.add), controller.abort()));
  const server = await serveHttp((await hosted()).host, info);
  const { call } = await overHttp('2.x', server, { capabilities: { elicitation: {} }, answer });
  await rejection(call('risky', {}, { signal: controller.signal }));
  expect(await withdrawals.take()).toMatchObject({ type: 'abort' });
});

test('a call that fails for a capability that a stateless client lacks tells it which', async () => {
  const details = { requiredCapabilities: { sampling: {} } };
  const permit = () =>
    Promise.reject(new PillionError('FEATURE_UNAVAILABLE', { message: 'No.', hint: '', details }));
  const server = await serveHttp(
    (await startedHost([], { tools: { poem: { run() {} } }, contributions: { tools: { permit } } })).host,
    info,
  );
  const { call } = await overHttp('2.x stateless', server);
  await expect(call('poem')).rejects.toMatchObject({ code: -32021, data: details });
  expect(await (await overHttp('2.x', server)).call('poem')).toMatchObject({ isError: true });
});

describe('in the stateless protocol', () => {
  async function connected() {
    const made = await hosted();
    const [stdin, stdout] = [new PassThrough(), new PassThrough()];
    const served = serveStdio(made.host, { ...info, stdin, stdout });
    const wire = new StdioServerTransport(stdout, stdin);
    const messages = inbox<Json>();
    wire.onmessage = messages.add;
    await wire.start();
    const _meta = {
      'io.modelcontextprotocol/protocolVersion': '2026-07-28',
      'io.modelcontextprotocol/clientCapabilities': { elicitation: {} },
    };
    let lastId = 0;
    async function call(params: object) {
      const id = ++lastId;
      await wire.send({ jsonrpc: '2.0', id, method: 'tools/call', params: { ...params, _meta } });
      const { result, error } = await messages.take((message) => message.id === id);
      return result ?? error;
    }
    return { ...made, call, leave: () => (stdin.end(), served) };
  }
  const yes = { action: 'accept', content: { value: true } };

  test('a state is good once, for its own request, and a wrong answer is asked for again', async () => {
    const { call } = await connected();
    const first = await call({ name: 'risky' });
    const [key] = Object.keys(first.inputRequests);
    const retry = { name: 'risky', requestState: first.requestState, inputResponses: { [key]: yes } };
    expect((await call({ ...retry, requestState: `${first.requestState}x` })).code).toBe(-32602);
    expect((await call({ ...retry, arguments: { other: true } })).code).toBe(-32602);

    const second = await call({ ...retry, inputResponses: { [key]: { action: 'maybe' } } });
    expect(second).toMatchObject({ resultType: 'input_required', inputRequests: first.inputRequests });
    expect((await call(retry)).code).toBe(-32602);
    expect(await call({ ...retry, requestState: second.requestState })).toMatchObject({
      resultType: 'complete',
      content: [{ text: 'ran' }],
    });
  });

  test('a question comes back on the call that led to it, among several', async () => {
    const { call } = await connected();
    const results = await Promise.all(
      ['a', 'b', 'c'].map((tag) => call({ name: 'twice', arguments: { tag } })),
    );
    const asked = results.map((it) =>
      Object.values<Json>(it.inputRequests).map(({ params }) => params.message),
    );
    expect(asked).toEqual([['a1'], ['b1'], ['c1']]);
  });

  test('a call that waits for its answer is aborted when the client goes', async () => {
    const { call, leave, seen } = await connected();
    await call({ name: 'risky' });
    await leave();
    expect((await seen('invoke.finished')).outcome).toBe('cancelled');
  });
});
