import { expect, test } from 'vitest';
import { z } from 'zod';
import { createHost, defineTool } from '../../src/entries/index.js';
import { legacyViews } from '../../src/entries/openclaw.js';
import { plugin } from '../openclaw/plugins.js';
import { scratch, sdkExtension } from '../support/extensions.js';
import { rejection, startedHost, testHost } from '../support/hosts.js';

const text = (it: string) => [{ type: 'text', text: it }];
const repeat = defineTool({
  description: 'Repeats a word',
  input: z.object({ word: z.string().refine((it) => it !== 'no', 'is rude'), times: z.int().default(2) }),
  readOnly: true,
  run: ({ word, times }) => word.repeat(times),
});
const kit = (members: string) =>
  sdkExtension('kit', `tools: { ${members} }`, { top: { contributes: { tools: '*' } } });

test("the host's tools are listed first, checked, and given their call's context", async () => {
  const note = {
    async run(_, { workspace, workspaceRoot, scope, meta, callId }) {
      await workspace.write('note.txt', 'hi');
      return { workspaceRoot, scope, meta, callId };
    },
  };
  const workspaceRoot = scratch();
  const { host, seen } = await startedHost([kit('other: { run() {} }')], {
    tools: { repeat, note },
    workspaceRoot,
  });
  expect(host.list('tools')).toMatchObject([
    { name: 'repeat', extension: '(host)', readOnly: true, parameters: { required: ['word'] } },
    { name: 'note' },
    { name: 'other', extension: 'kit' },
  ]);
  expect(await host.invoke('tools', 'repeat', { word: 'ab' })).toEqual({ content: text('abab') });
  for (const word of [1, 'no'])
    expect(await rejection(host.invoke('tools', 'repeat', { word }))).toMatchObject({
      code: 'INVALID_PAYLOAD',
      message: expect.stringContaining('input.word'),
    });

  using turn = host.pin({ scope: 'a', meta: 7 });
  const { structuredContent } = await turn.invoke('tools', 'note', {}, { callId: 'c1' });
  expect(structuredContent).toEqual({ workspaceRoot, scope: 'a', meta: 7, callId: 'c1' });
  expect(await seen('workspace.changed')).toMatchObject({ path: 'note.txt', scope: 'a' });
  expect(await seen('invoke.finished', ({ callId }) => callId)).toMatchObject({
    id: 'note',
    extension: '(host)',
    generation: 1,
  });
});

test("a host's tool passes the guards of its call's generation, which see its callId", async () => {
  const members = (version: string) => `intercept: {
    'tool.before': (call, { callId }) => call.arguments.includes('rm') ? { decision: 'block', reason: '${version} ' + callId } : undefined,
    'tool.after': ({ result }, { callId }) => ({ decision: 'replace', patch: { result: result.replace('key', callId) } }),
  }`;
  const guard = sdkExtension('guard', members('old'), {
    runtime: { intercepts: ['tool.before', 'tool.after'] },
  });
  const ran: string[] = [];
  const bash = {
    run({ command }) {
      ran.push(command);
      if (command === 'fail') throw new Error('bad key');
      return 'the key';
    },
  };
  const { host, events } = await startedHost([guard], { tools: { bash } });
  using turn = host.pin();
  guard.edit(members('new'));
  await host.reload();

  const run = (caller, command: string) => caller.invoke('tools', 'bash', { command }, { callId: 'c1' });
  expect((await rejection(run(turn, 'rm'))).details).toMatchObject({ reason: 'old c1' });
  expect((await rejection(run(host, 'rm'))).details).toMatchObject({ reason: 'new c1' });
  expect(await run(host, 'ls')).toEqual({ content: text('the c1') });
  expect(await rejection(run(host, 'fail'))).toMatchObject({
    code: 'EXTENSION_ERROR',
    message: 'The host failed at the tool "bash": bad c1',
  });
  expect(ran).toEqual(['ls', 'fail']);
  const ids = events.flatMap((event) =>
    event.type === 'intercept.finished' || event.type === 'invoke.finished' ? [event.callId] : [],
  );
  expect(new Set(ids)).toEqual(new Set(['c1']));
});

test("a host's tool is ended by its deadline, its caller and the host's stop, and gives only JSON", async () => {
  const signals: AbortSignal[] = [];
  let began = () => {};
  const hang = { run: (_, { signal }) => new Promise(() => (signals.push(signal), began())) };
  const { host } = await startedHost([], { tools: { hang, ratio: { run: () => ({ ratio: NaN }) } } });
  const endedBy = async (end: () => unknown, options = {}) => {
    began = end;
    return (await rejection(host.invoke('tools', 'hang', {}, options))).code;
  };
  expect((await rejection(host.invoke('tools', 'ratio', {}))).message).toContain('result.ratio');
  const controller = new AbortController();
  expect(await endedBy(() => {}, { timeoutMs: 1 })).toBe('CALL_TIMEOUT');
  expect(await endedBy(() => controller.abort(), { signal: controller.signal })).toBe('ABORTED');
  expect(await endedBy(() => host.stop())).toBe('HOST_STOPPED');
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, true, true]);
});

test("an extension's tool with the name of the host's is refused, naming both", async () => {
  const { host, report } = await startedHost([kit(`repeat: { run: () => 'theirs' }`)], { tools: { repeat } });
  expect(report.diagnostics).toMatchObject([
    {
      code: 'CONTRIBUTION_CONFLICT',
      message:
        'The tool "repeat" of "kit" is left out in favour of the tool "repeat" of the host: the name is taken.',
    },
  ]);
  expect((await host.invoke('tools', 'repeat', { word: 'a' })).content).toEqual(text('aa'));
});

test('a wrong definition is refused, naming the field', async () => {
  const create = (options: object) => () => createHost({ extensions: [], ...options });
  expect(create({ tools: { a: { readonly: true, run() {} } } })).toThrow('Did you mean "readOnly"?');
  expect(create({ tools: { a: {} } })).toThrow('options.tools.a.run');
  expect(create({ tools: { repeat }, kinds: {} })).toThrow('needs the kind "tools"');
  for (const [tools, field] of [
    [{ 'a b': { run() {} } }, 'tools["a b"].name'],
    [{ a: { input: { type: 'string' }, run() {} } }, 'tools["a"].parameters.type'],
  ] as const)
    expect(await rejection(testHost([], { tools }).host.start())).toMatchObject({
      code: 'INVALID_OPTIONS',
      message: expect.stringContaining(field),
    });
});

test('progress reaches the caller before the result, from a tool of any origin', async () => {
  const native = kit(
    `native: { run(_, ctx) { ctx.progress({ progress: 1, total: 2 }); ctx.progress(ctx.callId); } }`,
  );
  const { path } = plugin(
    'claw',
    `api.registerTool({ name: 'claw', execute(id, _params, _signal, onUpdate) {
       onUpdate({ content: [{ type: 'text', text: id }] });
       return { content: [] };
     } });`,
  );
  let report;
  const own = { run: (_, { progress, callId }) => void (report = progress)(callId) };
  const { host, seen } = await startedHost([native, path], { tools: { own } });
  const heard: unknown[] = [];
  for (const name of ['native', 'claw', 'own'])
    await host.invoke('tools', name, {}, { callId: name, onProgress: (progress) => heard.push(progress) });
  report('too late');
  expect(heard).toEqual([
    { progress: 1, total: 2 },
    { message: 'native' },
    { message: 'claw' },
    { message: 'own' },
  ]);
  expect(() => report({ percent: 5 })).toThrow('ctx.progress takes');

  const onProgress = () => JSON.parse('{');
  expect(await host.invoke('tools', 'native', {}, { callId: 'a', onProgress })).toEqual({ content: [] });
  expect((await seen('warning')).error.message).toContain('`onProgress` threw');
});

test('every call refuses an option that it does not know', async () => {
  const { host } = await startedHost([], { tools: { repeat } });
  const slip = { scoep: 'b' } as never;
  for (const call of [
    () => host.pin(slip),
    () => host.intercept('input.receive', { text: 'hi' }, slip),
    () => host.emit('input.receive', { text: 'hi' }, slip),
    () => host.publish('note.saved', {}, slip),
    () => host.invoke('tools', 'repeat', { word: 'a' }, slip),
    () => host.stream('a/b', { messages: [] }, slip)[Symbol.asyncIterator]().next(),
  ])
    expect((await rejection(Promise.resolve().then(call as never))).message).toContain(
      'there is no option "scoep". Did you mean "scope"?',
    );
});

test("a tool's own calls are guarded on its generation, while a stop-first guard waits to be replaced", async () => {
  const guard = sdkExtension(
    'guard',
    `intercept: { 'tool.before': ({ name }, { scope }) => name === 'repeat' ? { decision: 'block', reason: scope } : undefined }`,
    { runtime: { intercepts: ['tool.before'], stopFirst: true } },
  );
  let reload!: Promise<{ status: string }>;
  let inspect;
  const handover = new Promise((resolve) => {
    inspect = (event) => event.snapshot?.value?.staging === 'quiescing' && resolve(undefined);
  });
  const agent = {
    async run(_, ctx) {
      reload = host.reload({ force: true });
      await handover;
      return (await rejection(ctx.host.invoke('tools', 'repeat', { word: 'a' }))).details;
    },
  };
  const { host } = await startedHost([guard], { tools: { agent, repeat }, inspect });
  const { structuredContent } = await host.invoke('tools', 'agent', {}, { scope: 'a' });
  expect(structuredContent).toMatchObject({ by: 'guard', reason: 'a' });
  expect((await reload).status).toBe('committed');
});

test("OpenClaw's view of a tool hands its progress to onUpdate", async () => {
  const count = { run: (_, { progress }) => progress({ message: 'half', progress: 1 }) };
  const { host } = await startedHost([], { tools: { count } });
  const updates: unknown[] = [];
  await legacyViews(host)
    .tools[0].factory()
    .execute('c1', {}, undefined, (partial) => updates.push(partial));
  expect(updates).toEqual([{ content: text('half'), details: { progress: 1 } }]);
});
