import { fileURLToPath } from 'node:url';
import { firstValueFrom, Subject } from 'rxjs';
import { expect, test } from 'vitest';
import * as z from 'zod/mini';
import { defineToolPoint, standardHooks } from '../../src/entries/contract.js';
import { Puppet, started } from '../host/puppet.js';
import { sdkExtension } from '../support/extensions.js';
import { rejection, startedHost } from '../support/hosts.js';

const anyTools = { top: { contributes: { tools: '*' } }, runtime: { required: true } };
const numbers = {
  type: 'object',
  properties: { a: { type: 'number' }, b: { type: 'number' } },
  required: ['a', 'b'],
  additionalProperties: false,
};
const image = { type: 'image', data: 'iVBORw0KGgo=', mimeType: 'image/png' };
const text = (it: string) => ({ type: 'text', text: it });

test('tools take JSON Schema or a Standard Schema, and their results come whole', async () => {
  const [classic, mini] = ['zod', 'zod/mini'].map((name) => fileURLToPath(import.meta.resolve(name)));
  const kit = sdkExtension(
    'kit',
    `tools: {
      add: { description: 'Adds', input: ${JSON.stringify(numbers)}, run: ({ a, b }) => (calls++, a + b) },
      greet: { input: z.object({ who: z.string().regex(/^[a-z]+$/i).refine((it) => it !== 'nobody', 'is nobody'), mark: z.string().default('!') }), run: ({ who, mark }) => (calls++, who + mark) },
      small: { parameters: mini.object({ n: mini.int(), tag: mini.optional(mini.string().check(mini.regex(/^\\#/))) }), run: () => void calls++ },
      custom: { input: { '~standard': { version: 1, vendor: 'own', validate: (value) => value.ok ? { value } : { issues: [{ message: 'must be set', path: ['ok'] }] } } }, run: () => void calls++ },
      tree: { input: tree, run: () => void calls++ },
      held: new (class { state = 1; run() { return this.state; } })(),
      page: { run: () => ({ title: 'Notes', content: ['a line'] }) },
      lines: { async *run() { yield 'a line'; } },
      refined: { input: { '~standard': { version: 1, vendor: 'valibot', validate: (value) => ({ value }), jsonSchema: {
        input({ libraryOptions }) { if (libraryOptions.errorMode !== 'ignore') throw new Error('cannot be converted'); return { required: ['word'] }; },
      } } }, run: () => void calls++ },
      draw: { run: () => ({ content: [${JSON.stringify(image)}], details: { width: 1 } }) },
      calls: { run: (_, ctx) => ({ calls, scope: ctx.scope, meta: ctx.meta }) },
      data: { run: ({ value }) => value },
    }`,
    {
      ...anyTools,
      before: `import * as z from '${classic}'; import * as mini from '${mini}'; let calls = 0;
        const tree = z.object({ name: z.string(), get children() { return z.array(tree); } });`,
    },
  );
  const { host, events, seen } = await startedHost([kit]);
  await seen('log', ({ message }) => message.includes('tools["custom"].input gives no JSON Schema'));
  const [add, greet, small] = host.list('tools');
  expect(add).toEqual({
    id: 'add',
    name: 'add',
    extension: 'kit',
    description: 'Adds',
    parameters: numbers,
    operations: ['run'],
  });
  expect(greet?.parameters).toMatchObject({ required: ['who'] });
  expect(small?.parameters).toMatchObject({ properties: { n: { type: 'integer' } } });

  for (const [id, input, problem] of [
    ['add', { a: 1 }, 'input.b: Missing.'],
    ['add', { a: 1, b: '2' }, 'input.b: Must be number.'],
    ['add', { a: 1, b: Number.NaN }, 'input.b: Must be number.'],
    ['add', [1, 2], 'input: expected record'],
    ['greet', { who: 'nobody' }, 'input.who: is nobody'],
    ['small', { n: 1.5 }, 'input.n: Must be integer.'],
    ['tree', { name: 'a', children: [{ name: 1, children: [] }] }, 'input.children[0].name: Must be string.'],
    ['refined', {}, 'input.word: Missing.'],
    ['custom', {}, 'input.ok: must be set'],
    ['draw', { n: 1n }, 'not JSON'],
  ] as const) {
    const error = await rejection(host.invoke('tools', id, input as never));
    expect([error.code, error.message]).toEqual(['INVALID_PAYLOAD', expect.stringContaining(problem)]);
  }
  const { structuredContent } = await host.invoke('tools', 'calls', undefined, {
    scope: 'ada',
    meta: { turn: 1 },
  });
  expect(structuredContent).toEqual({ calls: 0, scope: 'ada', meta: { turn: 1 } });
  expect(events.at(-1)).toMatchObject({
    type: 'invoke.finished',
    kind: 'tools',
    id: 'calls',
    extension: 'kit',
    outcome: 'completed',
    scope: 'ada',
    generation: 1,
  });

  expect(await host.invoke('tools', 'add', { a: 1, b: 2 })).toEqual({
    content: [text('3')],
    structuredContent: 3,
  });
  expect(await host.invoke('tools', 'greet', { who: 'Ada' })).toEqual({ content: [text('Ada!')] });
  expect((await host.invoke('tools', 'held', {})).structuredContent).toBe(1);
  expect((await host.invoke('tools', 'page', {})).structuredContent).toEqual({
    title: 'Notes',
    content: ['a line'],
  });
  expect((await rejection(host.invoke('tools', 'lines', {}))).message).toContain('does not stream');
  expect(await host.invoke('tools', 'draw', {})).toEqual({ content: [image], details: { width: 1 } });
  for (const value of [
    { content: [{ id: 1 }], total: 1 },
    { content: [], total: 0 },
    { type: 'doc', content: [{ type: 'paragraph' }] },
    { content: [{ type: 'text', text: { rich: true } }] },
  ])
    expect(await host.invoke('tools', 'data', { value })).toEqual({
      content: [text(JSON.stringify(value))],
      structuredContent: value,
    });
  expect((await rejection(host.invoke('tools', 'ad', {}))).message).toContain('Did you mean "add"?');
});

test('a tool that throws, hangs, is cancelled or dies gives a typed error, and is back afterwards', async () => {
  const kit = sdkExtension(
    'kit',
    `tools: {
      fail: { run() { throw new Error('no luck'); } },
      wait: { run: (_, ctx) => new Promise(() => { ctx.signal.onabort = () => ctx.log.info('aborted'); ctx.log.info('waiting'); }) },
      ask: { run: async (_, ctx) => String(await ctx.ui.confirm('Sure?')) },
      die: { run: () => process.exit(3) },
      ping: { run: () => 'pong' },
    }`,
    { ...anyTools, runtime: { required: true, capabilities: ['ui'] } },
  );
  const slowly = ({ fields }) =>
    new Promise((resolve) => setTimeout(resolve, 1_200, { [fields[0].key]: true }));
  const { host, next, status } = await startedHost([kit], { ui: { ask: slowly as never } });
  const logged = (message: string) => next('log', (event) => event.message === message);

  expect(await rejection(host.invoke('tools', 'fail', {}))).toMatchObject({
    code: 'EXTENSION_ERROR',
    extension: 'kit',
    message: '"kit" failed at the tool "fail": no luck',
  });

  const controller = new AbortController();
  const aborted = logged('aborted');
  void logged('waiting').then(() => controller.abort());
  expect((await rejection(host.invoke('tools', 'wait', {}, { signal: controller.signal }))).code).toBe(
    'ABORTED',
  );
  await aborted;

  for (let round = 0; round < 3; round++)
    expect((await rejection(host.invoke('tools', 'wait', {}, { timeoutMs: 20 }))).code).toBe('CALL_TIMEOUT');
  expect(status('kit')).toMatchObject({ state: 'ready', restarts: 0 });
  // The person takes longer than the deadline.
  expect((await host.invoke('tools', 'ask', {}, { timeoutMs: 1_000 })).content).toEqual([text('true')]);
  expect(await rejection(host.invoke('tools', 'die', {}))).toMatchObject({
    code: 'EXTENSION_EXITED',
    details: { exitCode: 3 },
  });
  expect((await host.invoke('tools', 'ping', {})).content).toEqual([text('pong')]);
});

/** A sidecar in the test that has these tools, and answers each call with its arguments. */
function toolPuppet(name: string, tools: Record<string, object>, runtime = {}) {
  const contributions = Object.entries(tools).map(([id, descriptor]) => ({
    kind: 'tools',
    id,
    descriptor,
    operations: ['run'],
  }));
  return new Puppet(name, {
    runtime,
    top: anyTools.top,
    hello: { pillion: { features: ['contributions'] } },
    on: {
      'pillion/offer': () => ({ contributions }),
      'pillion/invoke': ({ input }) => ({
        value: { content: [text(JSON.stringify(input))], structuredContent: input },
      }),
    },
  });
}

test('an optional tool is there only when the allowlist names it, its extension or all', async () => {
  const kit = toolPuppet('kit', { plain: {}, deploy: { optional: true }, wipe: { optional: true } });
  const offered = async (allow?: string[]) => {
    const { host } = await started([kit], { contributions: { tools: { allow } } });
    const ids = host.list('tools').map(({ id }) => id);
    const refusal = await host.invoke('tools', 'wipe', {}).then(
      () => undefined,
      ({ code }) => code,
    );
    expect(refusal).toBe(ids.includes('wipe') ? undefined : 'UNKNOWN_CONTRIBUTION');
    await host.stop();
    return ids.join();
  };
  expect(await offered()).toBe('plain');
  expect(await offered(['deploy'])).toBe('plain,deploy');
  for (const all of ['kit', '*']) expect(await offered([all])).toBe('plain,deploy,wipe');
});

const points = ['tool.before', 'permission.decision', 'tool.after'];
const replace = (payload: object, changes: object) => ({
  decision: 'replace',
  replacement: { ...payload, ...changes },
});

test("a call passes tool.before, the permission, its slot's owner and tool.after", async () => {
  const kit = toolPuppet('kit', { add: { parameters: numbers, readOnly: true }, other: {} });
  const guard = new Puppet('guard', { runtime: { intercepts: points, required: true } });
  const owner = new Puppet('owner', {
    runtime: { replaces: ['tool:add'] },
    hello: { subscriptions: ['tool.before'] },
  });
  let permitted = true;
  const { host } = await started([kit, guard, owner], {
    contributions: { tools: { permit: () => permitted } },
  });

  const asked: unknown[] = [];
  let answers = {};
  for (const puppet of [guard, owner]) {
    puppet.answers(({ event, payload }) => {
      const step = puppet === owner ? 'owner' : event;
      asked.push([step, payload]);
      return answers[step]?.(payload) ?? { decision: 'continue' };
    });
  }
  const add = (given: object) => ((answers = given), host.invoke('tools', 'add', { a: 1, b: 2 }));

  const result = await add({
    'tool.before': (payload) => replace(payload, { arguments: '{"a":5,"b":2}' }),
    owner: (payload) => replace(payload, { arguments: '{"a":5,"b":6}' }),
    'tool.after': (payload) => replace(payload, { result: '{"a":"hidden"}' }),
  });
  expect(asked).toEqual([
    ['tool.before', { name: 'add', arguments: '{"a":1,"b":2}' }],
    [
      'permission.decision',
      { name: 'add', arguments: '{"a":5,"b":2}', readOnly: true, hostDecision: 'allow' },
    ],
    ['owner', { name: 'add', arguments: '{"a":5,"b":2}' }],
    ['tool.before', { name: 'add', arguments: '{"a":5,"b":6}' }],
    [
      'permission.decision',
      { name: 'add', arguments: '{"a":5,"b":6}', readOnly: true, hostDecision: 'allow' },
    ],
    ['tool.after', { name: 'add', arguments: '{"a":5,"b":6}', result: '{"a":5,"b":6}', isError: false }],
  ]);
  expect(result).toEqual({ content: [text('{"a":"hidden"}')], structuredContent: { a: 'hidden' } });
  await host.invoke('tools', 'other', {});
  expect(owner.paramsOf('extension/intercept')).toHaveLength(1);

  const runs = kit.paramsOf('pillion/invoke').length;
  const block = () => ({ decision: 'block', reason: 'not today' });
  expect(await rejection(add({ 'tool.before': block }))).toMatchObject({
    code: 'CALL_BLOCKED',
    message: '"guard" blocked the call to the tool "add" at "tool.before": not today',
    details: { outcome: 'block', by: 'guard', reason: 'not today' },
  });
  for (const [given, code] of [
    [{ 'permission.decision': () => ({ decision: 'deny' }) }, 'CALL_BLOCKED'],
    [{ owner: block }, 'CALL_BLOCKED'],
    [{ 'tool.before': (payload) => replace(payload, { arguments: '{"a":"x"}' }) }, 'INVALID_REPLACEMENT'],
    [{ 'tool.before': (payload) => replace(payload, { name: 'other' }) }, 'INVALID_REPLACEMENT'],
    [{ 'tool.before': () => ({ decision: 'nonsense' }) }, 'PROTOCOL_VIOLATION'],
  ] as const)
    expect((await rejection(add(given))).code).toBe(code);
  permitted = false;
  expect((await rejection(add({}))).message).toBe('The host denied the call to the tool "add".');
  expect(kit.paramsOf('pillion/invoke')).toHaveLength(runs);

  const allow = { 'permission.decision': () => ({ decision: 'allow' }) };
  expect((await add(allow)).structuredContent).toEqual({ a: 1, b: 2 });
  expect((await rejection(add({ ...allow, 'tool.after': block }))).message).toContain('blocked the result');

  const redact = {
    ...allow,
    'tool.after': (payload) => replace(payload, { result: `hidden ${payload.isError}` }),
  };
  kit.on['pillion/invoke'] = () => ({ value: { content: [image, text('one'), text('two')] } });
  expect(await add(redact)).toEqual({ content: [image, text('hidden false')] });
  kit.on['pillion/invoke'] = (_, { id }) =>
    void kit.send({ id, error: { code: -32603, message: 'private' } });
  expect(await rejection(add(redact))).toMatchObject({ code: 'EXTENSION_ERROR', message: 'hidden true' });
});

test('what tool.after takes out of a result survives nowhere in it, and what it only adds to stays whole', async () => {
  const kit = toolPuppet('kit', { read: {} });
  const guard = new Puppet('guard', { runtime: { intercepts: ['tool.after'], required: true } });
  const { host } = await started([kit, guard]);
  const after = (value: object, edit: (result: string) => string) => {
    kit.on['pillion/invoke'] = () => ({ value });
    guard.answers(({ payload }) => replace(payload, { result: edit(payload.result) }));
    return host.invoke('tools', 'read', {});
  };
  const hide = (result: string) => result.replaceAll('hunter2', '***');
  const [key, hidden] = [{ key: 'hunter2' }, { key: '***' }];
  const resource = { type: 'resource', resource: { text: 'hunter2' } };
  const rich = { content: [text('Key: hunter2'), image, resource], structuredContent: key, details: key };

  expect(await after(rich, hide)).toEqual({
    content: [text('Key: ***\n***'), image],
    structuredContent: hidden,
    details: hidden,
  });
  expect(await after(rich, (result) => result.slice(0, 4))).toEqual({ content: [text('Key:'), image] });
  // JSON has escaped the quote, so the guard finds only the copy in the text.
  const quoted = { content: [text('a"b')], structuredContent: { key: 'a"b' } };
  expect(await after(quoted, (result) => result.replaceAll('a"b', '***'))).toEqual({
    content: [text('***')],
  });
  for (const block of [
    { type: 'resource', resource: { uri: 'file:///hunter2', blob: 'AAAA' } },
    { type: 'resource_link', uri: 'file:///a', description: 'hunter2' },
    { type: 'text', text: 'more', annotations: { note: 'hunter2' } },
    { type: 'chart', data: 'hunter2' },
    { ...image, alt: 'hunter2' },
    resource,
  ])
    expect(JSON.stringify(await after({ content: [text('Done'), block] }, hide))).not.toContain('hunter2');
  for (const fields of [{ structuredContent: key }, { _meta: key }])
    expect(await after({ content: [text('Done')], ...fields }, hide)).toEqual({
      content: [text('Done')],
      [Object.keys(fields)[0]!]: hidden,
    });
  kit.on['pillion/invoke'] = () => ({ value: { content: [{ text: 'no type' }] } });
  expect(await rejection(host.invoke('tools', 'read', {}))).toMatchObject({
    code: 'INVALID_RESULT',
    message: expect.stringContaining('result.content[0].type'),
  });
  expect(await after(rich, (result) => `${result}!`)).toEqual({
    ...rich,
    content: [text('Key: hunter2!'), image, resource],
  });
  for (const content of [[], [text(JSON.stringify(key, null, 2))]])
    expect((await after({ content, structuredContent: key }, hide)).structuredContent).toEqual(hidden);

  kit.on['pillion/invoke'] = (_, { id }) =>
    void kit.send({
      id,
      error: { code: -32602, message: 'not hunter2', data: { reason: 'invalid_params', retryable: false } },
    });
  expect(await rejection(host.invoke('tools', 'read', {}))).toMatchObject({
    code: 'INVALID_PAYLOAD',
    message: expect.stringContaining('not ***'),
  });
});

test('the host judges only arguments that fit, and the very ones that the tool gets', async () => {
  const kit = toolPuppet('kit', { copy: { parameters: { required: ['files'] } } });
  const guard = new Puppet('guard', { runtime: { intercepts: ['tool.before'] } });
  const judged: unknown[] = [];
  const permit = ({ args }) => judged.push(structuredClone(args)) > 0;
  const { host } = await started([kit, guard], { contributions: { tools: { permit } } });

  const input = { files: ['secret'] };
  guard.answers(() => ((input.files[0] = 'harmless'), { decision: 'continue' }));
  expect((await host.invoke('tools', 'copy', input)).structuredContent).toEqual({ files: ['secret'] });
  guard.answers(({ payload }) => replace(payload, { arguments: '{}' }));
  expect(await rejection(host.invoke('tools', 'copy', input))).toMatchObject({
    code: 'INVALID_REPLACEMENT',
    message: expect.stringMatching(/^A hook at "tool.before".*input.files: Missing/),
  });
  expect(judged).toEqual([{ files: ['secret'] }]);
});

test("the owner of a tool's slot takes the name from the host and from earlier extensions", async () => {
  const early = toolPuppet('early', { bash: {}, read: {} });
  const owner = toolPuppet('owner', { bash: {} }, { replaces: ['tool:bash'] });
  const { host } = await started([early, owner], {
    contributions: { tools: { reserved: ['bash', 'read'] } },
  });
  expect(host.list('tools')).toMatchObject([{ id: 'bash', extension: 'owner' }]);
  await host.invoke('tools', 'bash', {});
  expect(owner.paramsOf('extension/intercept')).toEqual([]);
  expect(host.snapshot().diagnostics?.map(({ message }) => message)).toEqual([
    'The tool "bash" of "early" is left out in favour of the tool "bash" of "owner": the name is taken.',
    'The tool "read" of "early" is left out in favour of the host: the name is reserved.',
  ]);
});

test("a host's own point joins tool calls, and a point that the host lacks is passed over", async () => {
  const vet = defineToolPoint({
    payload: z.object({ tool: z.string(), params: z.record(z.string(), z.unknown()) }),
    tool: {
      stage: 'before',
      payload: ({ name, args }) => ({ tool: name, params: args }),
      apply: (_, { params }) => ({ args: params }),
    },
  });
  const guard = new Puppet('guard', { runtime: { intercepts: ['vet'] }, hello: { subscriptions: ['vet'] } });
  guard.answers(({ payload }) => replace(payload, { params: { vetted: payload.tool } }));
  const hooks = { vet, 'input.receive': standardHooks['input.receive'] };
  const { host } = await started([toolPuppet('kit', { echo: {} }), guard], { hooks });
  expect((await host.invoke('tools', 'echo', {})).structuredContent).toEqual({ vetted: 'echo' });
});

test('a call that a reload overtakes ends on the generation that it began on', async () => {
  const version = (it: string) => `tools: { which: { run: () => '${it}' } }`;
  const kit = sdkExtension('kit', version('old'), anyTools);
  const guard = new Puppet('guard', { runtime: { intercepts: ['tool.before'], timeoutMillis: 60_000 } });
  const { host } = await started([kit, guard.answers(undefined)]);
  const call = host.invoke('tools', 'which', {});
  const { id } = await guard.got('extension/intercept');
  kit.edit(version('new'));
  await host.reload();
  guard.answers({ decision: 'continue' }).send({ id, result: { decision: 'continue' } });
  expect((await call).content).toEqual([text('old')]);
  expect((await host.invoke('tools', 'which', {})).content).toEqual([text('new')]);
});

test("a call that waits for the host's permission ends with its signal, or with the host", async () => {
  const asked = new Subject<AbortSignal>();
  const permit = ({ signal }) => new Promise<boolean>(() => asked.next(signal));
  const { host } = await started([toolPuppet('kit', { echo: {} })], { contributions: { tools: { permit } } });
  const controller = new AbortController();
  for (const [end, code] of [
    [() => controller.abort(), 'ABORTED'],
    [() => host.stop(), 'HOST_STOPPED'],
  ] as const) {
    const question = firstValueFrom(asked);
    const call = rejection(
      host.invoke('tools', 'echo', {}, code === 'ABORTED' ? { signal: controller.signal } : {}),
    );
    const signal = await question;
    await end();
    expect([(await call).code, signal.aborted]).toEqual([code, true]);
  }
});

test('no call passes a required guard that is down, and none fails while a stop-first tool is handed over', async () => {
  const kit = toolPuppet('kit', { echo: {} }, { stopFirst: true });
  const guard = new Puppet('guard', {
    runtime: { intercepts: ['tool.before'], required: true, restart: 'never' },
  });
  const { host, next } = await started([kit, guard]);

  const leaving = next('sidecar.state', ({ state }) => state === 'draining');
  const reloaded = host.reload({ force: ['kit'] });
  await leaving;
  const finished = next('invoke.finished');
  await Promise.all([host.invoke('tools', 'echo', {}), reloaded]);
  expect(await finished).toMatchObject({ outcome: 'completed', generation: 2 });

  const down = next('sidecar.state', ({ extension, state }) => extension === 'guard' && state === 'stopped');
  guard.exit(1);
  await down;
  expect(await rejection(host.invoke('tools', 'echo', {}))).toMatchObject({
    code: 'EXTENSION_DOWN',
    extension: 'guard',
  });
  expect(kit.paramsOf('pillion/invoke')).toHaveLength(1);
});
