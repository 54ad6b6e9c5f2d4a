import { once } from 'node:events';
import { describe, expect, test } from 'vitest';
import { terminal } from '../cli/pillion.js';
import { sdkExtension } from '../support/extensions.js';
import { isRunning, rejection } from '../support/hosts.js';
import { clients, offering, overStdio } from './clients.js';

const blocks = [
  { type: 'text', text: 'hi', annotations: { priority: 1 } },
  { type: 'image', data: 'AAAA', mimeType: 'image/png' },
  { type: 'audio', data: 'AAAA', mimeType: 'audio/wav' },
  { type: 'resource', resource: { uri: 'a://b', text: 'c' } },
  { type: 'resource_link', uri: 'a://b', name: 'b' },
];
const schema = {
  $schema: 'https://json-schema.org/draft/2020-12/schema',
  type: 'object',
  $defs: { text: { type: 'string' } },
  properties: { text: { $ref: '#/$defs/text' } },
  additionalProperties: false,
};

const kit = () =>
  offering(
    'kit',
    `tools: {
      echo: { label: 'Echo', description: 'Says it back', readOnly: true, input: ${JSON.stringify(schema)}, run: ({ text }) => (console.log('noise'), text) },
      untyped: { input: { properties: { any: true } }, run: () => [1, 2] },
      blocks: { run: () => ({ content: [...${JSON.stringify(blocks)}, { type: 'chart', bars: 3 }] }) },
      sum: { outputSchema: { type: 'object', required: ['sum'] }, run: ({ plain }) => (plain ? 'three' : { sum: 3 }) },
      fail: { run() { throw new Error('no luck'); } },
      hidden: { optional: true, run() {} },
      wait: { run: (_, ctx) => new Promise((resolve) => {
        ctx.progress('waiting');
        ctx.signal.addEventListener('abort', () => resolve(ctx.log.warn('given up')));
      }) },
    },
    prompts: {
      review: { arguments: [{ name: 'file', required: true }], get: ({ file }) => 'Review ' + file, complete: ({ value }) => Array.from({ length: 150 }, (_, n) => value + n) },
    },
    resources: {
      'notes://{id}': { name: 'note', read: ({ variables: { id } }) => (id === 'none' ? undefined : 'note ' + id) },
      'notes://logo': { mimeType: 'image/png', read: () => new Uint8Array([1, 2, 3]) },
    }`,
  );
const guard = () =>
  sdkExtension(
    'guard',
    `intercept: { 'tool.before': (call) => (call.arguments.includes('rm -rf') ? { decision: 'block', reason: 'that deletes too much' } : undefined) }`,
    { runtime: { intercepts: ['tool.before'] } },
  );

describe.each(clients)('the official client %s', (name) => {
  test('lists and calls tools, prompts and resources, through the guards', async () => {
    const { client, call, text, told, errors } = await overStdio(name, [kit(), guard()]);

    const { tools } = await client.listTools();
    expect(tools.map((it) => it.name)).toEqual(['echo', 'untyped', 'blocks', 'sum', 'fail', 'wait']);
    expect(tools[0]).toEqual({
      name: 'echo',
      title: 'Echo',
      description: 'Says it back',
      inputSchema: schema,
      annotations: { readOnlyHint: true },
    });
    expect(tools[1].inputSchema).toEqual({ type: 'object', properties: { any: {} } });

    expect(await text('echo', { text: 'hi' })).toBe('hi');
    await told(/kit │ noise/);
    expect((await call('blocks')).content).toEqual([
      ...blocks,
      { type: 'text', text: '{"type":"chart","bars":3}' },
    ]);
    expect((await call('sum')).structuredContent).toEqual({ sum: 3 });
    expect(await call('sum', { plain: true })).toMatchObject({
      isError: true,
      content: [{ text: 'three' }, {}],
    });
    expect((await call('untyped')).structuredContent).toEqual(
      name === '2.x stateless' ? [1, 2] : { result: [1, 2] },
    );

    const failure = (part: string) => ({ isError: true, content: [{ text: expect.stringContaining(part) }] });
    expect(await call('echo', { text: 'rm -rf /' })).toMatchObject(failure('that deletes too much'));
    expect(await call('echo', { text: 1 })).toMatchObject(failure('text'));
    expect(await call('fail')).toMatchObject(failure('no luck'));
    await expect(call('hidden')).rejects.toMatchObject({ code: -32602 });

    expect((await client.listPrompts()).prompts).toMatchObject([
      { name: 'review', arguments: [{ name: 'file' }] },
    ]);
    expect((await client.getPrompt({ name: 'review', arguments: { file: 'a.ts' } })).messages).toEqual([
      { role: 'user', content: { type: 'text', text: 'Review a.ts' } },
    ]);
    await expect(client.getPrompt({ name: 'review' })).rejects.toMatchObject({ code: -32602 });
    const argument = { name: 'file', value: 'a' };
    const { completion } = await client.complete({ ref: { type: 'ref/prompt', name: 'review' }, argument });
    expect([completion.values.length, completion.values[0], completion.total, completion.hasMore]).toEqual([
      100,
      'a0',
      150,
      true,
    ]);
    const ref = { type: 'ref/resource', uri: 'notes://{id}' } as const;
    expect((await client.complete({ ref, argument })).completion).toEqual({ values: [] });

    expect((await client.listResources()).resources).toMatchObject([
      { uri: 'notes://logo', mimeType: 'image/png' },
    ]);
    expect((await client.listResourceTemplates()).resourceTemplates).toMatchObject([
      { uriTemplate: 'notes://{id}', name: 'note' },
    ]);
    const read = async (uri: string) => (await client.readResource({ uri })).contents;
    expect(await read('notes://a%20b')).toEqual([{ uri: 'notes://a%20b', text: 'note a b' }]);
    expect(await read('notes://logo')).toEqual([
      { uri: 'notes://logo', mimeType: 'image/png', blob: 'AQID' },
    ]);
    await expect(read('notes://none')).rejects.toMatchObject({ data: { uri: 'notes://none' } });

    const controller = new AbortController();
    const onprogress = (progress: unknown) => controller.abort(progress);
    await rejection(call('wait', {}, { signal: controller.signal, onprogress }));
    expect(controller.signal.reason).toEqual({ progress: 1, message: 'waiting' });
    await told(/kit │ given up/);
    expect(errors).toEqual([]);
  });

  test('keeps its connection through edits and a crash, and hears of a list only when it has changed', async () => {
    const tools = (version: string, more = '') =>
      `tools: { version: { run: () => '${version}' }, pid: { run: () => String(process.pid) }, ${more} }`;
    const extension = offering('kit', tools('one'));
    const { text, told, toolNames, notice, notices, hearOfLists } = await overStdio(name, [extension]);
    await hearOfLists();
    expect(await text('version')).toBe('one');

    extension.edit(tools('two'));
    await told(/^reloaded/);
    expect(await text('version')).toBe('two');
    extension.edit('not JavaScript');
    await told(/^rolled back/);
    expect(await text('version')).toBe('two');

    extension.edit(tools('three', 'more: { run() {} }'));
    await notice('tools/list_changed');
    expect(await toolNames()).toEqual(['version', 'pid', 'more']);
    process.kill(Number(await text('pid')), 'SIGKILL');
    await told(/^restarted/);
    expect(await text('version')).toBe('three');
    expect(notices.all.map(({ method }) => method)).toEqual(['notifications/tools/list_changed']);
  });

  test('follows a resource through a reload that must stop its process first', async () => {
    const members = `tools: { touch: { run: () => void changes.emit('change') } },
      resources: { 'notes://{id}': { read: () => 'note', async *subscribe({ variables }, { signal, log }) {
        const all = on(changes, 'change', { signal });
        log.info('following ' + variables.id);
        try { yield* all; } finally { log.info('left'); }
      } } }`;
    const before = `import { EventEmitter, on } from 'node:events'; const changes = new EventEmitter();`;
    const extension = offering('kit', members, { before, runtime: { stopFirst: true } });
    const { call, told, notice, notices, subscribe } = await overStdio(name, [extension]);
    const unsubscribe = await subscribe('notes://7');
    await told(/following 7/);
    await call('touch');
    expect((await notice('resources/updated')).params.uri).toBe('notes://7');

    extension.edit(members, `${before} // edited`);
    await told(/left/);
    await notice('resources/updated');
    await told(/following 7/);
    await call('touch');
    await notice('resources/updated');

    await unsubscribe();
    await told(/left/);
    expect(notices.all.filter(({ method }) => /updated|changed/.test(method))).toHaveLength(3);
  });
});

test('the first list waits for an extension that starts late, and leaves out one that fails', async () => {
  const slow = offering('slow', 'tools: { late: { run() {} }, extra: { optional: true, run() {} } }', {
    // Longer than the grace, which is what makes it late.
    before: 'await new Promise((resolve) => setTimeout(resolve, 2500));',
  });
  const { toolNames, told, notices } = await overStdio('2.x', [
    slow,
    offering('broken', 'not JavaScript'),
    '--allow',
    'extra',
  ]);
  expect(await toolNames()).toEqual(['late', 'extra']);
  await told(/^(error|warning) .*"broken"/);
  expect(notices.all).toEqual([]);
});

describe('the command', () => {
  const line = (id: number, method: string, params: object) =>
    `${JSON.stringify({ jsonrpc: '2.0', id, method, params })}\n`;
  const initialize = line(1, 'initialize', {
    protocolVersion: '2024-11-05',
    capabilities: {},
    clientInfo: { name: 'test', version: '1' },
  });

  test('prints only the protocol, and leaves no process when its client goes in the middle of a call', async () => {
    const extension = offering(
      'kit',
      `tools: { hang: { run: () => new Promise(() => console.log('pid', process.pid)) } }`,
    );
    const { child, until, ended } = terminal().start(['serve', extension.path, '--inspect']);
    const [, inspector] = await until(/Inspector (\S+)/);
    expect((await fetch(inspector)).status).toBe(200);
    child.stdin.write(`not JSON\n${initialize}${line(2, 'tools/call', { name: 'hang' })}`);
    const [, pid] = await until(/pid (\d+)/);
    child.stdin.end();

    const { code, stdout } = await ended;
    expect(code).toBe(0);
    expect(JSON.parse(stdout)).toMatchObject({ id: 1, result: { protocolVersion: '2024-11-05' } });
    expect(isRunning(Number(pid))).toBe(false);
  });

  test('answers the handshake at once, and leaves while a start still hangs', async () => {
    const before = `console.error('pid', process.pid); await new Promise(() => setInterval(() => {}, 1000));`;
    const { child, until, ended } = terminal().start([
      'serve',
      offering('stuck', '', { before, runtime: { required: true } }).path,
    ]);
    const [, pid] = await until(/pid (\d+)/);
    child.stdin.write(initialize);
    await once(child.stdout, 'data');
    child.stdin.end();
    expect((await ended).code).toBe(0);
    expect(isRunning(Number(pid))).toBe(false);
  });

  test('names a path that cannot be served, and exits', async () => {
    const { code, stdout, stderr } = await terminal().start(['serve', 'nowhere']).ended;
    expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
    expect(stderr).toContain('nowhere');
  });
});
