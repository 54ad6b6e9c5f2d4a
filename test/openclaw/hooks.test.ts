import { expect, test } from 'vitest';
import * as z from 'zod';
import { defineHookPoint, standardHooks } from '../../src/entries/contract.js';
import { openclawHooks } from '../../src/entries/openclaw.js';
import { rejection, startedHost, testHost } from '../support/hosts.js';
import { logsOf, plugin, tool, warningsOf } from './plugins.js';

/** Answers at every asked point with what the call's meta has under its name. */
const answers = (name: string, priority: number) => `
  for (const point of ${JSON.stringify(Object.keys(openclawHooks).slice(0, 9))})
    api.on(point, (event, ctx) => {
      const answer = ctx['${name}'];
      if (answer === 'throw') throw new Error('${name} broke');
      if (answer === 'die') process.exit(1);
      return typeof answer === 'string' ? eval(answer) : answer;
    }, { priority: ${priority} });`;

/** The handlers run in the order a, b, c, d: by priority across plugins, then as they were registered. */
async function chain(options = {}) {
  const plugins = [
    plugin('zebra', answers('d', -1) + answers('a', 10) + answers('b', 0)),
    plugin('ant', answers('c', 0)),
  ];
  return startedHost(
    plugins.map(({ path }) => path),
    { hooks: openclawHooks, ...options },
  );
}

test('there are 24 points, of which 9 are asked', () => {
  const points = Object.values(openclawHooks);
  expect([points.length, points.filter((point) => point.chain).length]).toEqual([24, 9]);
});

test('results are merged by the rule of each point; a block is final, and no guard is passed over', async () => {
  const { host } = await chain();
  const merged = async (point: keyof typeof openclawHooks, event: object, meta: object) =>
    (await host.intercept(point, event as never, { meta })).payload;
  const prompt = { prompt: 'hi', messages: [] };
  const texts = {
    a: { systemPrompt: 'A', prependContext: 'a', prompt: 'not a result field' },
    b: { prependContext: 'b', appendSystemContext: 'b', modelOverride: 'B' },
    c: { systemPrompt: 'C', prependContext: 'c', modelOverride: 'C', providerOverride: 'C' },
    d: { prependContext: 'd', appendSystemContext: '', systemPrompt: null },
  };
  const built = { systemPrompt: 'C', prependContext: 'a\n\nb\n\nc\n\nd', appendSystemContext: 'b' };
  const resolved = { modelOverride: 'B', providerOverride: 'C' };
  expect(await merged('before_prompt_build', prompt, texts)).toEqual({ ...prompt, ...built });
  expect(await merged('before_model_resolve', prompt, texts)).toEqual({ ...prompt, ...resolved });
  expect(await merged('before_agent_start', prompt, texts)).toEqual({ ...prompt, ...built, ...resolved });

  const adds = (field: string) => `({ params: { ...event.params, ${field}: ctx.toolName } })`;
  expect(
    await merged(
      'before_tool_call',
      { toolName: 'ls', params: { own: 1 } },
      { a: adds('a'), c: adds('c'), d: 7 },
    ),
  ).toEqual({
    toolName: 'ls',
    params: { own: 1, a: 'ls', c: 'ls' },
  });
  expect(
    await merged('before_tool_call', { toolName: 'ls' }, { b: 'void (event.params.inPlace = true)' }),
  ).toEqual({ toolName: 'ls', params: { inPlace: true } });
  expect(
    await merged('message_sending', { to: 'x', content: '' }, { a: { content: 'a' }, b: { cancel: false } }),
  ).toEqual({ to: 'x', content: 'a' });

  const appends = (letter: string) => `({ message: event.message + '${letter}' })`;
  for (const point of ['tool_result_persist', 'before_message_write'] as const)
    expect(await merged(point, { message: '>' }, { a: appends('a'), c: appends('c') })).toEqual({
      message: '>ac',
    });

  const [ready, unready] = [true, false].map((threadBindingReady) => ({ status: 'ok', threadBindingReady }));
  expect(await merged('subagent_spawning', {}, { a: ready, b: unready })).toEqual(ready);
  const [failure, another] = ['first', 'second'].map((error) => ({ status: 'error', error }));
  expect(await merged('subagent_spawning', {}, { a: failure, b: another, c: ready })).toEqual(failure);
  expect(
    await merged(
      'subagent_delivery_target',
      {},
      { a: {}, b: { origin: { to: 'b' } }, c: { origin: { to: 'c' } } },
    ),
  ).toEqual({ origin: { to: 'b' } });

  expect(
    await host.intercept('before_prompt_build', prompt, {
      meta: { a: 'throw', b: { systemPrompt: 5 }, c: texts.c },
    }),
  ).toMatchObject({
    ok: true,
    payload: { systemPrompt: 'C' },
    skipped: [{ code: 'EXTENSION_ERROR' }, { code: 'INVALID_REPLACEMENT' }],
  });

  const call = { toolName: 'rm' };
  const undone = { a: { block: true, blockReason: 'not rm' }, c: { block: false }, d: 'die' };
  expect(await host.intercept('before_tool_call', call, { meta: undone })).toMatchObject({
    ok: false,
    outcome: 'block',
    reason: 'not rm',
    by: 'zebra',
  });

  const guarded = [
    ['before_tool_call', call, 'block'],
    ['message_sending', { to: 'x', content: '' }, 'cancel'],
    ['before_message_write', { message: {} }, 'block'],
  ] as const;
  for (const [point, event, field] of guarded) {
    const blocked = { ok: false, outcome: 'block', by: 'ant' };
    expect(
      await host.intercept(point, event, { meta: { c: { [field]: true }, d: { [field]: false } } }),
    ).toMatchObject(blocked);
    expect(await host.intercept(point, event, { meta: { c: 'throw' } })).toMatchObject({
      ...blocked,
      reason: expect.stringContaining('c broke'),
    });
  }
  expect(
    (await rejection(host.intercept('before_tool_call', call, { meta: { c: { params: 'text' } } }))).code,
  ).toBe('INVALID_REPLACEMENT');
  expect((await rejection(host.intercept('before_tool_call', call, { meta: { c: 'die' } }))).code).toBe(
    'EXTENSION_EXITED',
  );
});

test.each([
  [{ config: { plugins: { entries: { zebra: { hooks: { allowPromptInjection: false } } } } } }, 'c', 2],
  [{ allowPromptInjection: false }, undefined, 4],
])('%j keeps text out of the prompt', async (openclaw, prependContext, warnings) => {
  const { host, events } = await chain({ openclaw });
  const meta = {
    a: { prependContext: 'a', systemPrompt: 'A', modelOverride: 'A' },
    c: { prependContext: 'c' },
  };
  const event = { prompt: 'hi', messages: [] };
  expect((await host.intercept('before_prompt_build', event, { meta })).payload).toEqual({
    ...event,
    prependContext,
  });
  expect((await host.intercept('before_agent_start', event, { meta })).payload).toEqual({
    ...event,
    prependContext,
    modelOverride: 'A',
  });
  expect(warningsOf(events).filter(({ code }) => code === 'POLICY_DENIED')).toHaveLength(warnings);
});

test('observers are told, tool calls pass the hooks, and older events reach their handlers', async () => {
  const told = Object.keys(openclawHooks).slice(9);
  const { path } = plugin(
    'watcher',
    `const heard = [];
     api.on('session_start', () => { throw new Error('one observer broke'); }, { priority: 1 });
     for (const point of ${JSON.stringify(told)}) api.on(point, (event, ctx) => heard.push({ point, event, key: ctx.sessionKey }));
     api.registerHook('command', ({ type, action, context }) => heard.push({ point: type + ':' + action, event: context }), { name: 'old' });
     api.registerHook('agent:bootstrap', () => {}, { name: 'idle' });
     api.on('before_tool_call', ({ toolName, params }) =>
       toolName !== 'echo' ? undefined : params.word === 'no' ? { block: true, blockReason: 'rude' } : { params: { word: params.word + '!' } });
     ${tool('echo', 'params.word')} ${tool('heard', 'heard.splice(0)')}`,
  );
  const hooks = {
    ...standardHooks,
    ...openclawHooks,
    'command:new': defineHookPoint({ payload: z.object({ by: z.string() }) }),
  };
  const { host, events, seen } = await startedHost([{ path, required: true }], {
    hooks,
    contributions: { tools: { permit: ({ args }) => args.word !== 'secret!' } },
  });
  const heard = async () => {
    await host.flush();
    return (await host.invoke('tools', 'heard', {})).details as { point: string }[];
  };

  for (const point of told)
    host.emit(point as 'message_sent', { content: 'x', toolName: 'x' }, { scope: 'ada' });
  host.emit('command:new', { by: 'ada' });
  expect(await heard()).toMatchObject([
    ...told.map((point) => ({ point, key: 'ada' })),
    { point: 'command:new', event: { by: 'ada' } },
  ]);
  await seen('log', ({ message }) => message.includes('one observer broke'));

  expect((await host.invoke('tools', 'echo', { word: 'hi' })).details).toBe('hi!');
  expect((await heard()).at(-1)).toMatchObject({
    point: 'after_tool_call',
    event: {
      toolName: 'echo',
      params: { word: 'hi!' },
      result: { details: 'hi!' },
      durationMs: expect.any(Number),
    },
  });
  expect(await rejection(host.invoke('tools', 'echo', { word: 'no' }))).toMatchObject({
    code: 'CALL_BLOCKED',
    message: expect.stringContaining('rude'),
  });
  // The host's own check has the last word, on the arguments as the hooks left them.
  expect((await rejection(host.invoke('tools', 'echo', { word: 'secret' }))).message).toContain('denied');
  expect(logsOf(events).filter((line) => line.includes('ignored'))).toEqual([]);
  expect(warningsOf(events)).toMatchObject([
    { code: 'UNKNOWN_HOOK_POINT', message: expect.stringContaining('agent:bootstrap') },
  ]);
});

test.each([
  ['its own points', openclawHooks],
  ['the standard points', standardHooks],
])("at %s, a guard may know a tool by the host's name or by OpenClaw's", async (_, hooks) => {
  const { path } = plugin(
    'names',
    `api.on('before_tool_call', ({ toolName, params }, ctx) => {
       if (params.block === toolName) return { block: true, blockReason: ctx.toolName + ' ' + !!ctx.recheck };
       if (params.change?.includes(toolName)) params.text += ' ' + toolName;
       return { params };
     });
     if (${hooks === openclawHooks}) api.on('after_tool_call', ({ toolName }) => api.logger.info('ran ' + toolName));`,
  );
  const names = { bash: 'exec', Bash: 'exec', 'apply-patch': 'apply_patch', readFile: 'readfile' };
  const tools = Object.fromEntries(Object.keys(names).map((name) => [name, { run: ({ text }) => text }]));
  const { host, seen } = await startedHost([path], { hooks, tools });
  const ran = [];
  host.events$.subscribe(({ message }) => message?.startsWith('ran ') && ran.push(message));
  for (const [name, known] of Object.entries(names)) {
    const reasonFor = async (block) =>
      (await rejection(host.invoke('tools', name, { block, change: [name], text: '' }))).details.reason;
    expect([await reasonFor(name), await reasonFor(known)]).toEqual([`${name} false`, `${known} true`]);
  }
  const textAfter = async (...change) =>
    (await host.invoke('tools', 'Bash', { change, text: 'ls' })).content[0].text;
  expect(await textAfter('Bash')).toBe('ls Bash');
  expect(await textAfter('exec')).toBe('ls exec');
  expect(await textAfter('Bash', 'exec')).toBe('ls Bash');
  if (hooks !== openclawHooks) return;
  await host.invoke('tools', 'readFile', { text: '' });
  await seen('log', ({ message }) => message === 'ran readFile');
  expect(ran).toEqual(['ran Bash', 'ran Bash', 'ran Bash', 'ran readFile']);
});

test('a guard that hangs fails the call, and one that is down still guards after a broken edit', async () => {
  const { path, rewrite } = plugin(
    'guard',
    `api.on('before_tool_call', ({ toolName }) => (toolName === 'die' ? process.exit(1) : new Promise(() => {})));`,
  );
  const hooks = { before_tool_call: { ...openclawHooks.before_tool_call, timeoutMs: 200 } };
  const { host, seen } = await startedHost([{ path, restart: { policy: 'on-reload' } }], { hooks });
  const failure = async (toolName: string) =>
    (await rejection(host.intercept('before_tool_call', { toolName }))).code;
  expect(await failure('hang')).toBe('CALL_TIMEOUT');

  await failure('die');
  await seen('sidecar.state', ({ state }) => state === 'stopped');
  rewrite(`throw new Error('half an edit');`);
  expect([(await host.reload()).status, await failure('any')]).toEqual(['rolled-back', 'EXTENSION_DOWN']);
});

test('a required guard does not start in a host that would never ask it', async () => {
  const { path } = plugin('guard', `api.on('message_sending', () => {});`);
  expect((await rejection(testHost([{ path, required: true }]).host.start())).code).toBe(
    'UNKNOWN_HOOK_POINT',
  );
});
