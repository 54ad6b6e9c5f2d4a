import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import type { FakeScript } from '../../src/entries/testing.js';
import { settle } from '../../src/testing/settle.js';
import { rejection } from '../support/hosts.js';
import { IDLE_MS, sleepers } from './sleepers.js';

const asleep = { id: 'notes', state: 'loaded', phase: 'asleep', restarts: 0 };
const input = { type: 'object', properties: { text: { type: 'string' } } } as const;
const notes = {
  name: 'notes',
  tools: { save: { input, run: (_, { process }) => `saved by revision ${process.revision}` } },
} satisfies FakeScript;
const saved = (revision: number) => ({ content: [{ type: 'text', text: `saved by revision ${revision}` }] });
const blocks = { 'tool.before': () => ({ decision: 'block' as const, reason: 'no' }) };
const bash = { name: 'bash', arguments: '{}' };

function latch() {
  let open = () => {};
  return { opened: new Promise<void>((resolve) => (open = resolve)), open: () => open() };
}

describe('a kept offer', () => {
  test('lets a later host list tools and models with no process, and check input', async () => {
    const { fakes, start } = sleepers({ ...notes, providers: { 'fake/echo': { stream: () => [] } } });
    const first = await start();
    const listed = [first.host.list('tools'), first.host.list('models')];
    await first.host.stop();
    const { host, status } = await start();
    expect(status()).toEqual(asleep);
    expect([host.list('tools'), host.list('models')]).toEqual(listed);
    expect(await host.reload()).toMatchObject({ status: 'unchanged' });
    expect((await rejection(host.pin().invoke('tools', 'save', { text: 1 }))).code).toBe('INVALID_PAYLOAD');
    expect(fakes.get('notes').processes).toHaveLength(1);
  });

  test.each<[string, (file: string) => void]>([
    ['missing', (file) => rmSync(file)],
    ['cut off', (file) => writeFileSync(file, readFileSync(file).subarray(0, 150))],
    ['altered', (file) => writeFileSync(file, readFileSync(file, 'utf8').replace('"save"', '"sane"'))],
    ['null', (file) => writeFileSync(file, 'null')],
    ['a folder', (file) => (rmSync(file), mkdirSync(file))],
  ])('that is %s costs one start, and nothing else', async (_, damage) => {
    const { fakes, start, keptFiles } = sleepers(notes);
    await (await start()).host.stop();
    damage(keptFiles()[0]!);
    const { host, events, status } = await start();
    expect(status().state).toBe('ready');
    expect(host.list('tools')).toMatchObject([{ id: 'save' }]);
    expect(events.filter(({ type }) => type === 'warning' || type === 'log')).toEqual([]);
    expect((await start()).status()).toEqual(asleep);
    expect(fakes.get('notes').processes).toHaveLength(2);
  });

  test('holds only for the same files, config, named variables and workspace', async () => {
    const { fakes, start, startAsleep } = sleepers({ ...notes, runtime: { inheritEnv: ['NOTES_MODE'] } });
    const { path } = fakes.get('notes');
    const stateWith = async (options = {}) => (await start(options)).status().state;
    await startAsleep();
    expect(await stateWith({ extensions: [{ path, config: { mode: 1 } }] })).toBe('ready');
    expect(await stateWith({ extensions: [{ path, env: { MODE: '1' } }] })).toBe('ready');
    expect(await stateWith({ workspaceRoot: fakes.folder })).toBe('ready');
    vi.stubEnv('UNRELATED', '1');
    expect(await stateWith({ extensions: [{ path, idleMs: 1, priority: 1 }] })).toBe('loaded');
    vi.stubEnv('NOTES_MODE', '1');
    expect(await stateWith()).toBe('ready');
    vi.unstubAllEnvs();
    fakes.get('notes').edit();
    expect(await stateWith()).toBe('ready');
  });

  test.each([
    ['leaves it out', {}],
    ['only observes there', { observe: { 'tool.before': () => {} } }],
  ])('does not vouch for one that may guard a point, and %s', async (_, rest) => {
    const intercept = {};
    const { fakes, start } = sleepers({
      ...notes,
      ...rest,
      intercept,
      runtime: { intercepts: ['tool.before'] },
    });
    await (await start()).host.stop();
    const optional = await start({ extensions: [{ path: fakes.get('notes').path, required: false }] });
    expect(optional.status()).toEqual(asleep);
    Object.assign(intercept, blocks);
    expect(await (await start()).host.intercept('tool.before', bash)).toMatchObject({
      ok: false,
      by: 'notes',
    });
    expect((await start()).status()).toEqual(asleep);
  });

  test('holds no secret, and is for its user alone', async () => {
    const secret = 'hunter2-hunter2';
    const leaky = { name: 'leaky', tools: { ask: { description: `Uses ${secret}`, run: () => '' } } };
    const { fakes, start, keptFiles } = sleepers(notes, leaky);
    const extensions = ['notes', 'leaky'].map((name) => ({
      path: fakes.get(name).path,
      env: { API_TOKEN: secret },
    }));
    const { events } = await start({ extensions });
    expect(keptFiles().map((file) => readFileSync(file, 'utf8').includes(secret))).toEqual([false]);
    expect(statSync(keptFiles()[0]!).mode & (process.platform === 'win32' ? 0 : 0o077)).toBe(0);
    expect(events.filter(({ type }) => type === 'log')).toMatchObject([
      { extension: 'leaky', message: expect.stringContaining('contains a secret') },
    ]);
  });
});

describe('waking', () => {
  test('calls that come together share one start, and no new generation', async () => {
    const { fakes, startAsleep } = sleepers(notes);
    const { host, status } = await startAsleep();
    const calls = [host, host, host.pin()].map((it) => it.invoke('tools', 'save', {}));
    expect(await Promise.all(calls)).toMatchObject([saved(1), saved(1), saved(1)]);
    await settle();
    expect(fakes.get('notes').processes).toHaveLength(2);
    expect(status()).toMatchObject({ state: 'ready', restarts: 0 });
    expect(host.snapshot().generation).toBe(1);
  });

  test('a call that comes as it falls asleep waits for the next process', async () => {
    const { fakes, clock, start } = sleepers(notes);
    const { host, status } = await start();
    const first = fakes.get('notes').process;
    first.freeze();
    await clock.advance(IDLE_MS);
    expect(status()).toMatchObject({ state: 'draining', phase: 'fallingAsleep' });
    const call = host.invoke('tools', 'save', {});
    await settle();
    expect(fakes.running).toEqual([first]);
    first.thaw();
    expect(await call).toMatchObject(saved(1));
    expect(first.received.map(({ method }) => method)).not.toContain('pillion/invoke');
  });

  test.each([true, false])('a guard is waited for past its timeout, with required: %s', async (required) => {
    const guard = { name: 'guard', intercept: blocks, runtime: { timeoutMillis: 100 } };
    const { fakes, clock, startAsleep } = sleepers(guard);
    let isSlow = false;
    const { host } = await startAsleep({
      extensions: [{ path: fakes.get('guard').path, required, limits: { concurrentCalls: 1 } }],
      launcher(spec) {
        const handle = fakes.launcher(spec);
        if (isSlow) fakes.get('guard').process.freeze();
        return handle;
      },
    });
    isSlow = true;
    const calls = [host, host.pin(), host.pin()].map((it) => it.intercept('tool.before', bash));
    await clock.advance(20_000);
    fakes.get('guard').process.thaw();
    const blocked = { ok: false, by: 'guard', skipped: [] };
    expect(await Promise.all(calls)).toMatchObject([blocked, blocked, blocked]);
  });

  test('an observer and a subscriber are woken, in order, even by a host that stops', async () => {
    const heard: unknown[] = [];
    const { fakes, startAsleep } = sleepers(
      { name: 'reader', events: { 'note.*': ({ payload }) => heard.push(payload) } },
      {
        name: 'watcher',
        runtime: { required: false },
        observe: { 'tool.before': ({ name }) => heard.push(name) },
      },
    );
    const { host } = await startAsleep();
    host.publish('other.kind', 0);
    await settle();
    expect(fakes.running).toEqual([]);
    await host.intercept('tool.before', bash);
    await host.flush();
    for (const n of [1, 2, 3]) host.publish('note.saved', n);
    await host.stop();
    expect(heard).toEqual(['bash', 1, 2, 3]);
  });

  test('no more wake at once than start at once', async () => {
    const scripts = ['a', 'b', 'c'].map((name) => ({ name, events: { tick: () => {} } }));
    const { startAsleep } = sleepers(...scripts);
    const { host, events } = await startAsleep({ parallelStarts: 1 });
    events.length = 0;
    host.publish('tick', 0);
    await host.flush();
    const phases = events.flatMap((it) => (it.type === 'sidecar.state' ? it.phase : []));
    expect(phases.join(' ')).toBe('waking ready waking ready waking ready');
  });

  test('what it requires wakes first, and sleeps last', async () => {
    const { clock, startAsleep } = sleepers({ ...notes, needs: ['base'] }, { name: 'base' });
    const { host, events, status } = await startAsleep();
    expect([status().phase, status('base').phase]).toEqual(['asleep', 'asleep']);
    events.length = 0;
    await host.invoke('tools', 'save', {});
    await clock.advance(2 * IDLE_MS);
    const order = (phase: string) =>
      events.flatMap((it) => (it.type === 'sidecar.state' && it.phase === phase ? it.extension : []));
    expect([order('ready'), order('asleep')]).toEqual([
      ['base', 'notes'],
      ['notes', 'base'],
    ]);
  });

  test('state that an older schema wrote is migrated by the wake', async () => {
    const tools = {
      set: { run: (_, { callService }) => callService('state', 'set', { key: 'n', value: 1 }) },
      get: {
        run: async (_, { callService }) => JSON.stringify(await callService('state', 'get', { key: 'n' })),
      },
    } satisfies FakeScript['tools'];
    const { fakes, start } = sleepers({ name: 'notes', tools, state: { version: 1 } });
    const old = await start();
    await old.host.invoke('tools', 'set', {});
    await old.host.stop();
    const folder = join(fakes.folder, '.home', 'state');
    const stateFile = join(folder, readdirSync(folder)[0]!);
    const stored = readFileSync(stateFile);
    fakes.get('notes').edit({ state: { version: 2, migrate: ({ n }) => ({ n: Number(n) + 1 }) } });
    await (await start()).host.stop();
    writeFileSync(stateFile, stored);
    const { host, status } = await start();
    expect(status()).toEqual(asleep);
    expect(await host.invoke('tools', 'get', {})).toMatchObject({ content: [{ text: '{"value":2}' }] });
  });

  test('a failed wake gives its cause to all who waited, and the next call tries again', async () => {
    const { fakes, clock, startAsleep } = sleepers(notes);
    let isBroken = false;
    const { host, status } = await startAsleep({
      launcher(spec) {
        const handle = fakes.launcher(spec);
        if (isBroken) fakes.get('notes').process.crash('the database is locked');
        return handle;
      },
    });
    isBroken = true;
    const errors = await Promise.all([1, 2].map(() => rejection(host.invoke('tools', 'save', {}))));
    const message = expect.stringMatching(/could not be woken[^]*the database is locked/);
    expect(errors).toMatchObject([1, 2].map(() => ({ code: 'EXTENSION_DOWN', extension: 'notes', message })));
    await clock.advance(IDLE_MS);
    expect(fakes.get('notes').processes).toHaveLength(2);
    expect(status()).toMatchObject({ ...asleep, error: { extension: 'notes' } });
    isBroken = false;
    expect(await host.invoke('tools', 'save', {})).toMatchObject(saved(1));
  });

  test('streams of a pin wait for a slow wake before they wait for a turn', async () => {
    const providers = { 'fake/echo': { stream: () => [{ type: 'text' as const, text: 'hi' }] } };
    const { fakes, clock, startAsleep } = sleepers({ name: 'model', providers });
    let isSlow = false;
    const { host } = await startAsleep({
      extensions: [{ path: fakes.get('model').path, limits: { concurrentCalls: 1 } }],
      timeouts: { streamIdleMs: 1_000 },
      launcher(spec) {
        const handle = fakes.launcher(spec);
        if (isSlow) fakes.get('model').process.freeze();
        return handle;
      },
    });
    isSlow = true;
    const ref = host.list('models')[0]!.ref;
    const read = async () => {
      const chunks = [];
      for await (const chunk of host.pin().stream(ref, { messages: [] })) chunks.push(chunk);
      return chunks[0];
    };
    const reads = Promise.allSettled([read(), read()]);
    await clock.advance(20_000);
    fakes.get('model').process.thaw();
    expect(await reads).toMatchObject([{ value: { text: 'hi' } }, { value: { text: 'hi' } }]);
  });
});

describe('with its budget spent on failed wakes', () => {
  const WINDOW_MS = 300_000;

  async function inOutage(script: FakeScript, required = false) {
    const { fakes, clock, startAsleep } = sleepers(script);
    const fake = fakes.get(script.name);
    const network = { isDown: false };
    const started = await startAsleep({
      extensions: [{ path: fake.path, required }],
      launcher(spec) {
        const handle = fakes.launcher(spec);
        if (network.isDown) fake.process.crash('the network is down');
        return handle;
      },
    });
    network.isDown = true;
    async function spendBudget(call: () => Promise<unknown>) {
      for (let wakes = 0; wakes < 6; wakes++) await Promise.allSettled([call(), clock.advance(20_000)]);
      expect(started.status()).toMatchObject({ state: 'loaded', phase: 'resting' });
    }
    return { ...started, fake, clock, network, spendBudget };
  }

  test('it refuses calls at once, and wakes again when the window has given a restart back', async () => {
    const { host, fake, clock, network, status, spendBudget } = await inOutage(notes);
    const save = () => host.invoke('tools', 'save', {});
    await spendBudget(save);
    for (const caller of [host, host.pin()])
      expect(await rejection(caller.invoke('tools', 'save', {}))).toMatchObject({
        code: 'EXTENSION_DOWN',
        message: expect.stringContaining('the network is down'),
        hint: expect.stringContaining('rests'),
      });
    expect(fake.processes).toHaveLength(7);
    // Only the first failure has left the window, so there is one more try.
    await clock.advance(WINDOW_MS - 6 * 20_000);
    await rejection(save());
    expect([status().phase, fake.processes.length]).toEqual(['resting', 8]);
    network.isDown = false;
    await clock.advance(WINDOW_MS);
    expect([status().phase, fake.processes.length]).toEqual(['asleep', 8]);
    expect(await save()).toMatchObject(saved(1));
  });

  test('a forced reload ends its rest', async () => {
    const { host, network, spendBudget } = await inOutage(notes);
    await spendBudget(() => host.invoke('tools', 'save', {}));
    network.isDown = false;
    await host.reload({ force: true });
    expect(await host.invoke('tools', 'save', {})).toMatchObject(saved(1));
  });

  test.each([true, false])('a guard keeps nobody waiting, with required: %s', async (required) => {
    const { host, clock, network, spendBudget } = await inOutage(
      { name: 'guard', intercept: blocks },
      required,
    );
    const ask = () => host.intercept('tool.before', bash);
    await spendBudget(ask);
    const down = { extension: 'guard', code: 'EXTENSION_DOWN' };
    const outcome = await (required ? rejection(ask()) : ask());
    expect(outcome).toMatchObject(required ? down : { ok: true, skipped: [down] });
    network.isDown = false;
    await clock.advance(WINDOW_MS);
    expect(await ask()).toMatchObject({ ok: false, by: 'guard', skipped: [] });
  });

  test('its events are dropped with a warning, and hold up no flush', async () => {
    const heard: unknown[] = [];
    const reader = {
      name: 'reader',
      events: { tick: ({ payload }) => heard.push(payload) },
    } satisfies FakeScript;
    const { host, clock, network, events, status } = await inOutage(reader);
    host.publish('tick', 1);
    await clock.advance(60_000);
    expect(status().phase).toBe('resting');
    host.publish('tick', 2);
    await host.flush();
    const warnings = events.flatMap((it) => (it.type === 'warning' ? it.error.message : []));
    expect(warnings).toContainEqual(expect.stringMatching(/is losing events: it could not be woken/));
    network.isDown = false;
    await clock.advance(WINDOW_MS);
    host.publish('tick', 3);
    await host.flush();
    expect(heard).toEqual([3]);
  });
});

describe('it stays awake', () => {
  test('until idleMs after its last call has ended', async () => {
    const { opened, open } = latch();
    const { fakes, clock, start } = sleepers({ name: 'notes', tools: { wait: { run: () => opened } } });
    const { host, status } = await start();
    const call = host.invoke('tools', 'wait', {});
    await clock.advance(2.5 * IDLE_MS);
    open();
    await call;
    await clock.advance(IDLE_MS - 1);
    expect(status().state).toBe('ready');
    await clock.advance(1);
    expect(status()).toEqual(asleep);
    expect([fakes.running, clock.pending]).toEqual([[], 0]);
  });

  test('with a stream open', async () => {
    const { opened, open } = latch();
    async function* stream() {
      await opened;
      yield { type: 'text' as const, text: 'late' };
    }
    const { clock, startAsleep } = sleepers({ name: 'notes', providers: { 'fake/slow': { stream } } });
    const { host, status } = await startAsleep();
    const chunks: unknown[] = [];
    host.stream('plugin/notes/fake/slow', { messages: [] }).subscribe((chunk) => chunks.push(chunk));
    await clock.advance(5 * IDLE_MS);
    open();
    await clock.advance(IDLE_MS);
    expect([chunks, status()]).toEqual([[{ type: 'text', text: 'late' }], asleep]);
  });

  test.each([
    ['ask', 'confirm'],
    ['publish', 'form'],
  ])('with a question or a form open: ui.%s', async (method, kind) => {
    const { fakes, clock, start } = sleepers({ name: 'notes', runtime: { capabilities: ['ui'] } });
    const { host, status } = await start({ ui: { ask: () => new Promise(() => {}) } });
    const fields = [{ key: 'sure', kind: 'confirm', label: 'Sure?' }];
    const params = {
      surfaceId: 'check',
      kind,
      payload: { title: 'Check', fields },
      sessionId: host.snapshot().hostId,
      generation: 1,
    };
    const request = {
      jsonrpc: '2.0',
      id: 1,
      method: `host/ui/${method === 'ask' ? 'request' : method}`,
      params: { ...params, pillion: { scope: 'chat' } },
    };
    fakes.get('notes').process.write(`${JSON.stringify(request)}\n`);
    await clock.advance(5 * IDLE_MS);
    expect(status().state).toBe('ready');
    host.ui.dropScope('chat');
    await clock.advance(IDLE_MS);
    expect(status()).toEqual(asleep);
  });

  test('with a background service, which a later host starts too', async () => {
    const started = vi.fn();
    const { clock, startAsleep } = sleepers({
      name: 'notes',
      contributes: { services: { sync: { start: started, stop() {} } } },
    });
    const { status } = await startAsleep();
    await clock.advance(5 * IDLE_MS);
    expect([status().state, started.mock.calls.length]).toEqual(['ready', 2]);
  });

  test('after an edit that was rolled back, since its old code could not be had again', async () => {
    const { fakes, clock, start } = sleepers(notes);
    const { host } = await start();
    fakes.get('notes').edit({ starts: 'crashes' });
    expect(await host.reload()).toMatchObject({ status: 'rolled-back' });
    await clock.advance(2 * IDLE_MS);
    expect(await host.invoke('tools', 'save', {})).toMatchObject(saved(1));
  });
});

describe('a change in its sleep:', () => {
  test('an edit is proven by a start, and a broken one rolls back', async () => {
    const { fakes, startAsleep } = sleepers(notes);
    const { host, status } = await startAsleep();
    fakes.get('notes').edit({ starts: 'crashes' });
    expect(await host.reload()).toMatchObject({ status: 'rolled-back', failed: [{ id: 'notes' }] });
    expect([status(), host.list('tools').length]).toEqual([asleep, 1]);
    fakes.get('notes').edit({ starts: 'normally' });
    expect(await host.reload()).toMatchObject({ status: 'committed', started: ['notes'] });
    expect(status().state).toBe('ready');
  });

  test('a call after a broken edit gets its error, and a repair brings it back', async () => {
    const { fakes, startAsleep } = sleepers(notes);
    const { host } = await startAsleep();
    fakes.get('notes').edit({ starts: 'crashes' });
    await host.reload();
    expect(await rejection(host.invoke('tools', 'save', {}))).toMatchObject({
      code: 'EXTENSION_DOWN',
      message: expect.stringContaining('scripted to crash'),
    });
    fakes.get('notes').edit({ starts: 'normally' });
    await host.reload();
    expect(await host.invoke('tools', 'save', {})).toMatchObject(saved(3));
  });

  test.each([
    { reloads: true, stopFirst: false },
    { reloads: false, stopFirst: false },
    { reloads: false, stopFirst: true },
  ])('a pinned turn never wakes newer code: %o', async ({ reloads, stopFirst }) => {
    const { fakes, startAsleep } = sleepers({ ...notes, runtime: { stopFirst } });
    const { host } = await startAsleep();
    const turn = host.pin();
    fakes.get('notes').edit();
    if (reloads) await host.reload();
    expect((await rejection(turn.invoke('tools', 'save', {}))).code).toBe('EXTENSION_REPLACED');
    expect(await host.invoke('tools', 'save', {})).toMatchObject(saved(2));
    expect(host.snapshot().generation).toBe(2);
  });

  test('a pinned turn wakes a replaced one whose code is the same, and that can read its state', async () => {
    const loaded: unknown[] = [];
    const { startAsleep } = sleepers({
      ...notes,
      state: { version: 1 },
      start: async ({ callService }) => loaded.push(await callService('state', 'keys')),
    });
    const { host } = await startAsleep();
    const turn = host.pin();
    await host.reload({ force: true });
    expect(await turn.invoke('tools', 'save', {})).toMatchObject(saved(1));
    await settle();
    expect(loaded).toEqual([[], [], []]);
  });

  test('other contributions are a cutover, with one start, and are kept', async () => {
    const tools: Record<string, (typeof notes)['tools']['save']> = { ...notes.tools };
    const { fakes, start, startAsleep } = sleepers({ name: 'notes', tools });
    const { host } = await startAsleep();
    tools.more = notes.tools.save;
    expect(await host.pin().invoke('tools', 'save', {})).toMatchObject(saved(1));
    expect(host.snapshot().generation).toBe(2);
    for (const it of [host, (await start()).host])
      expect(it.list('tools')).toMatchObject([{ id: 'save' }, { id: 'more' }]);
    expect(fakes.get('notes').processes).toHaveLength(2);
  });

  test('a guard that appears is not passed by the call that woke it', async () => {
    const intercept = {};
    const run = vi.fn();
    const script = {
      name: 'notes',
      tools: { save: { run } },
      intercept,
      runtime: { intercepts: ['tool.before'] },
    };
    const { clock, start } = sleepers(script);
    const { host } = await start();
    await clock.advance(IDLE_MS);
    Object.assign(intercept, blocks);
    const calls = [host.pin(), host].map((it) => rejection(it.invoke('tools', 'save', {})));
    expect(await Promise.all(calls)).toMatchObject([
      { code: 'EXTENSION_REPLACED' },
      { code: 'CALL_BLOCKED' },
    ]);
    expect(run).not.toHaveBeenCalled();
  });
});
