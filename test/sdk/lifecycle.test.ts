import { describe, expect, test } from 'vitest';
import { everyFeature, extension, pillionHost, plainHost, ScriptedHost } from './scripted-host.js';

describe('the handshake', () => {
  const everything = `
    intercept: { 'input.receive'() {} },
    observe: { 'tool.after'() {} },
    providers: { 'fake/echo': { contextWindow: 8, async *stream() {} } },
    actions: { plain() {}, labelled: { label: 'Go', run() {} } },
    state: { version: 3, migrate: (values) => values }`;
  const models = [{ ref: 'plugin/installed/fake/echo', model: 'echo', contextWindow: 8 }];

  test('tells a plain host what there is, and of no addition', async () => {
    const host = await plainHost(everything);
    expect(host.introduction).toEqual({
      protocolVersion: '2',
      name: 'sample',
      version: '1.0.0',
      stateSchemaVersion: 3,
      subscriptions: ['input.receive', 'tool.after'],
      providers: models,
      uiActions: [{ actionId: 'plain' }, { actionId: 'labelled', label: 'Go' }],
    });
    expect(await host.request('extension/provider/catalog')).toEqual({ providers: models });
  });

  test('names the features that both ends have, and what is observed', async () => {
    const host = await pillionHost(everything, { features: ['state', 'teleport', 'health'] });
    expect(host.introduction.pillion).toEqual({ features: ['health', 'state'], observes: ['tool.after'] });
  });

  test('names state only with a migration, and hides the offer from child processes', async () => {
    const host = await pillionHost(
      `state: { version: 1 }, intercept: { 'input.receive': () => block('PILLION_FEATURES' in process.env) }`,
    );
    const unused = ['state', 'contributions'];
    expect(host.introduction.pillion.features).toEqual(everyFeature.filter((it) => !unused.includes(it)));
    expect(await host.blockedWith('input.receive', { text: '' })).toBe(false);
  });

  test("takes the extension's name as its id when the host gives none", async () => {
    const host = await plainHost(everything, { env: { REASONIX_PLUGIN_NAME: undefined } });
    expect(host.introduction.providers[0].ref).toBe('plugin/sample/fake/echo');
  });

  test('leaves out a point served only through its slot, but not one that the manifest lacks', async () => {
    const host = await plainHost(
      `intercept: { 'system_prompt.build'() {}, 'context.prepare'() {}, 'provider.request'() {} }`,
      { manifest: { intercepts: ['context.prepare'], replaces: ['system_prompt', 'context'] } },
    );
    expect(host.introduction).toMatchObject({
      subscriptions: ['context.prepare', 'provider.request'],
      replaces: ['system_prompt', 'context'],
    });
  });

  test("finds slots in a host's own contract", async () => {
    const host = await pillionHost(
      `hooks: { 'note.render': defineHookPoint({ payload: {}, slot: 'renderer' }) }, intercept: { 'note.render'() {} }`,
      { before: `import { defineHookPoint } from 'pillion/contract';`, manifest: { replaces: ['renderer'] } },
    );
    expect(host.introduction.subscriptions).toEqual([]);
  });

  test('refuses another protocol version, naming both, and exits', async () => {
    const host = new ScriptedHost(extension(''));
    await expect(host.initialize({ protocolVersion: '3' })).rejects.toMatchObject({
      message: expect.stringMatching(/version 3.*version 2/),
      data: { reason: 'unsupported_version' },
    });
    expect(await host.exited).toBe(1);
  });

  test('comes first, and only once', async () => {
    const host = new ScriptedHost(extension(`start: () => console.error('started')`));
    const outOfOrder = { data: { reason: 'protocol_error' } };
    await expect(host.roundTrip()).rejects.toMatchObject(outOfOrder);
    await host.initialize();
    await expect(host.roundTrip()).rejects.toMatchObject(outOfOrder);
    await expect(host.initialize()).rejects.toMatchObject(outOfOrder);
    expect(host.stderr).toBe('');
    host.notify('extension/initialized', {});
    await host.printed('started');
  });
});

test.each([
  ['intercepts: {}', 'intercepts is not an option. Did you mean "intercept"?'],
  [`intercept: { 'tool.before': 'block' }`, 'intercept["tool.before"] must be a function'],
  [`version: ' '`, 'version must be a string that is not blank'],
  [`providers: { echo: { stream() {} } }`, 'Name a model "<provider>/<model>"'],
  [`providers: { 'a/b': {} }`, 'providers["a/b"].stream must be a function'],
  [`providers: { 'a/b': { stream() {}, contextWindw: 1 } }`, 'Did you mean "contextWindow"?'],
  [`actions: { Go() {} }`, 'actions cannot have "Go"'],
  [`state: { version: -1 }`, 'state.version must be a whole number'],
  [`hooks, intercept: { 'tool.befor'() {} }`, 'Did you mean "tool.before"?'],
  [`hooks, intercept: { 'session.start'() {} }`, 'Move its handler to "observe"'],
  [`hooks, observe: { 'input.receive'() {} }`, 'Move its handler to "intercept"'],
  [`...serve({ name: 'first', version: '1' })`, 'called twice'],
])('serve({ %s }) throws', async (options, message) => {
  const imports = options.startsWith('hooks')
    ? `import { standardHooks as hooks } from 'pillion/contract';`
    : '';
  const host = new ScriptedHost(extension(options, imports));
  expect(await host.exited).toBe(1);
  expect(host.stderr).toContain(message);
  expect(host.stderr).toContain('INVALID_OPTIONS');
});

test('a start that throws is printed, and the exit code is 1', async () => {
  const host = await pillionHost(`async start() { throw new Error('no database', { cause: 'locked' }); }`);
  expect(await host.exited).toBe(1);
  expect(host.stderr).toMatch(/start failed: Error: no database[^]*Caused by: locked/);
});

test('a probe passes unless health returns false or throws', async () => {
  const host = await pillionHost(`health: () => answers.shift()()`, {
    before: `const answers = [() => {}, async () => false, () => { throw new Error('disk full'); }];`,
  });
  expect(await host.request('pillion/health')).toEqual({ healthy: true });
  expect(await host.request('pillion/health')).toEqual({ healthy: false });
  expect(await host.request('pillion/health')).toEqual({ healthy: false, message: 'disk full' });
  expect(await (await pillionHost('')).request('pillion/health')).toEqual({ healthy: true });
});

test('changed resources reach their handler', async () => {
  const host = await plainHost(`resourcesChanged: (paths, ctx) => console.error(ctx.id, ...paths)`);
  host.notify('extension/resources/changed', { paths: ['a.md', 'b.md'] });
  expect(await host.printed('installed a.md b.md')).toBe(true);
});

test('bad frames are refused one by one, and the connection lives', async () => {
  const host = await pillionHost('');
  host.child.stdin.write('hello\n\r\n[]\n');
  await expect(host.request('extension/teleport')).rejects.toMatchObject({
    data: { reason: 'unknown_method' },
  });
  await expect(host.request('extension/intercept', { payload: {} })).rejects.toMatchObject({
    message: expect.stringContaining('"event"'),
    data: { reason: 'invalid_params' },
  });
  host.notify('pillion/stream/credit', { streamId: 7 });
  await host.roundTrip();
  expect(host.frames.filter(({ id }) => id === null).map(({ error }) => error.code)).toEqual([
    -32700, -32600,
  ]);
});

describe('stdout', () => {
  const noise = `console.log('log'); process.stdout.write('write\\n'); early.write('early\\n');
    Readable.from(['x'.repeat(1 << 20), 'piped\\n']).pipe(process.stdout);`;
  const imports = `import { stdout as early } from 'node:process'; import { Readable } from 'node:stream';`;

  test.each([
    ['the import, in a sidecar', '', imports + noise, 'installed'],
    ['serve(), wherever', `start() { ${noise} }`, imports, undefined],
  ])('carries only frames from %s', async (_when, options, before, id) => {
    const host = await plainHost(options, { before, env: { REASONIX_PLUGIN_NAME: id } });
    await host.printed('piped');
    await host.roundTrip();
    expect(host.stderr).toMatch(/^log\nwrite\nearly\n/);
    expect(host.frames).toHaveLength(2);
  });

  test('is left alone in a program that only imports the SDK', async () => {
    const frame = JSON.stringify({ jsonrpc: '2.0', id: 1, result: 'printed' });
    const host = new ScriptedHost(`import 'pillion/sdk'; console.log('${frame}');`, {
      env: { REASONIX_PLUGIN_NAME: undefined },
    });
    expect(await host.answerTo(1)).toBe('printed');
  });
});

describe('the end', () => {
  const before = `setInterval(() => {}, 1000);`;
  const shutdown = `async shutdown() { await new Promise(setImmediate); console.error('shut down'); }`;

  test('a shutdown lets observers finish, aborts all work, runs the callback, answers and exits', async () => {
    const host = await plainHost(
      `${shutdown},
      start: (ctx) => aborted(ctx.signal).then(() => console.error('life aborted')),
      observe: { async 'session.end'() { await new Promise(setImmediate); console.error('observed'); } },
      intercept: { 'input.receive': (_, { signal }) => aborted(signal).then(() => signal.throwIfAborted()) },
      providers: { 'fake/echo': { async *stream(_, ctx) {
        try { yield { type: 'done' }; await aborted(ctx.signal); } finally { console.error('stream closed'); }
      } } }`,
      { before },
    );
    const pending = host.beginIntercept('input.receive', { text: '' });
    await host.open('s');
    await host.received('extension/provider/stream/chunk');
    host.notify('extension/event', { event: 'session.end', payload: {} });
    expect(await host.request('extension/shutdown', { timeoutMillis: 60_000 })).toEqual({ accepted: true });
    expect(await host.exited).toBe(0);
    expect(host.stderr).toBe('observed\nlife aborted\nstream closed\nshut down\n');
    expect((await host.streamed('s')).end.interrupted).toBe(true);
    await expect(host.answerTo(pending)).rejects.toMatchObject({ data: { reason: 'provider_interrupted' } });
  });

  test.each([
    ['hangs', 'forever', 'did not shut down within'],
    ['throws', `Promise.reject(new Error('stuck'))`, 'shutdown failed: Error: stuck'],
  ])('a callback that %s does not stop the exit', async (_how, body, printed) => {
    const host = await pillionHost(`shutdown: () => ${body}`);
    expect(await host.request('extension/shutdown', { timeoutMillis: 200 })).toEqual({ accepted: true });
    expect(await host.exited).toBe(0);
    expect(host.stderr).toContain(printed);
  });

  test('at the end of stdin the last line is answered, and the exit is quiet', async () => {
    const host = await pillionHost(shutdown, { before });
    host.child.stdin.end('{"jsonrpc":"2.0","id":"last","method":"extension/provider/catalog"}');
    expect(await host.exited).toBe(0);
    expect(await host.answerTo('last')).toEqual({ providers: [] });
    expect(host.stderr).toBe('shut down\n');
  });

  test('a host that goes away in the middle of a stream means a quiet exit', async () => {
    const host = await pillionHost(
      `${shutdown}, providers: { 'fake/echo': { async *stream() { for (;;) yield { type: 'text', text: 'x' }; } } }`,
      { before },
    );
    await host.open('s');
    host.child.stdout.destroy();
    expect(await host.exited).toBe(0);
    expect(host.stderr).toBe('shut down\n');
  });

  test('a line over the frame limit ends the process, naming the limit', async () => {
    const host = await pillionHost('', { before });
    host.child.stdin.write('x'.repeat(9 << 20));
    expect(await host.exited).toBe(1);
    expect(host.stderr).toContain('frame limit of 8 MiB');
  });
});
