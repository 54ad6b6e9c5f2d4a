import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test, vi } from 'vitest';
import { createProcessLauncher, type Launcher } from '../../src/entries/index.js';
import { sdkExtension } from '../support/extensions.js';
import { collect, isRunning, rejection, startedHost } from '../support/hosts.js';
import { enters, history, hold, kill, puppet, say, says } from './puppet.js';

test('a call and a pin end on the generation that they began on, through two reloads', async () => {
  const [a, b] = [puppet('a'), puppet('b')];
  const made = await startedHost([a, b]);
  const { host } = made;
  const call = await hold(made, 'a');
  b.become('b2');
  await host.reload();
  const pin = host.pin();
  a.become('a3');
  b.become('b3');
  expect(await host.reload()).toMatchObject({ generation: 3, started: ['a', 'b'], stopped: ['a', 'b'] });
  expect(await say(host)).toBe('hi a3 b3');
  expect(made.pids().filter(isRunning)).toHaveLength(5);

  a.release();
  expect(await call.result).toMatchObject({ generation: 1, payload: { text: 'hold a a1 b1' } });
  await made.seen('sidecar.state', ({ key, state }) => key === 'b@2' && state === 'stopped');
  expect(await say(pin)).toBe('hi a1 b2');
  expect(history(made, 'draining')).toEqual(['b@2 draining']);

  pin.release();
  for (const old of ['a@1', 'b@3'])
    await made.seen('sidecar.state', ({ key, state }) => key === old && state === 'stopped');
  expect(new Set(made.pids().filter(isRunning))).toEqual(
    new Set(['a', 'b'].map((id) => made.status(id).pid)),
  );
});

test('a stream is whole through a rollback and the removal of its extension', async () => {
  const source = `providers: { 'fake/count': { async *stream() { for (let i = 0; i < 3000; i++) yield { type: 'text', text: String(i) }; } } }`;
  const model = sdkExtension('model', source, { runtime: { capabilities: ['providers'] } });
  const { host } = await startedHost([model]);
  const stream = host.stream('plugin/model/fake/count', { messages: [] })[Symbol.asyncIterator]();
  await stream.next();
  model.edit('not JavaScript');
  expect((await host.reload()).status).toBe('rolled-back');
  expect(await host.reload({ extensions: [] })).toMatchObject({ status: 'committed', stopped: ['model'] });
  expect(host.list('models')).toEqual([]);
  const rest = await collect({ [Symbol.asyncIterator]: () => stream });
  expect(rest.map(({ text }) => Number(text))).toEqual(Array.from({ length: 2999 }, (_, i) => i + 1));
});

test('a rollback changes nothing, whichever way a serving extension is broken', async () => {
  const [a, guard] = [puppet('a'), puppet('guard')];
  const made = await startedHost([a, guard]);
  const before = made.host.snapshot();
  a.become('a2');
  const breakages = {
    MANIFEST_INVALID: guard.breakManifest,
    SPAWN_FAILED: () => guard.remanifest({ command: './missing' }),
    DEPENDENCY_MISSING: () => guard.remanifest({}, { requires: [{ namespace: 'x', kind: 'api', id: 'y' }] }),
    HANDSHAKE_FAILED: () => (guard.remanifest(), guard.edit(`hello: { protocolVersion: '9' }`)),
    EXTENSION_EXITED: guard.breakCode,
  };
  for (const [code, breakIt] of Object.entries(breakages)) {
    breakIt();
    const report = await made.host.reload();
    expect(report).toMatchObject({ status: 'rolled-back', generation: 1, started: [], stopped: [] });
    expect(report.failed).toMatchObject([{ id: 'guard', error: { code } }]);
    expect(made.host.snapshot()).toEqual(before);
    expect(made.pids().filter(isRunning)).toHaveLength(2);
    expect(await say(made.host)).toBe('hi a1 guard1');
  }
});

test('a guard that is down is not dropped for a broken manifest', async () => {
  const runtime = { intercepts: [{ point: 'input.receive', required: true }], restart: 'on-reload' };
  const guard = puppet('guard', { runtime });
  const made = await startedHost([guard]);
  await kill(made, 'guard', 'stopped');
  guard.breakManifest();
  expect((await made.host.reload()).status).toBe('rolled-back');
  expect((await rejection(say(made.host))).code).toBe('EXTENSION_DOWN');
});

test('a new optional extension that fails is left out, and tried again', async () => {
  const [a, b] = [puppet('a'), puppet('b')];
  const { host } = await startedHost([a]);
  b.breakCode();
  a.become('a2');
  const report = await host.reload({ extensions: [a.path, b.path] });
  expect(report).toMatchObject({ status: 'committed', started: ['a'], failed: [{ id: 'b' }] });
  b.become('b2');
  expect(await host.reload()).toMatchObject({ started: ['b'], stopped: [], failed: [] });
  expect(await say(host)).toBe('hi a2 b2');
});

test('two claims of one slot roll back, naming both, and the list stays as it was', async () => {
  const claim = { runtime: { replaces: ['system_prompt'] } };
  const [a, b] = [puppet('a', claim), puppet('b', claim)];
  const { host } = await startedHost([a]);
  const { status, failed } = await host.reload({ extensions: [a.path, b.path] });
  expect(status).toBe('rolled-back');
  expect(failed[0]?.error).toMatchObject({ code: 'SLOT_CONFLICT', details: { claimants: ['a', 'b'] } });
  expect(await host.reload()).toMatchObject({ status: 'unchanged', failed: [] });
});

test('requests during a reload become exactly one more, which sees the last edit', async () => {
  const a = puppet('a');
  const made = await startedHost([a]);
  a.become('a2', { gated: true });
  const first = made.host.reload();
  await says(made, 'a', 'waiting');
  const later = ['a3', 'a4', 'a5'].map((tag) => (a.become(tag), made.host.reload()));
  a.open();
  expect((await first).generation).toBe(2);
  expect((await Promise.all(later)).map(({ generation }) => generation)).toEqual([3, 3, 3]);
  expect(await say(made.host)).toBe('hi a5');
  expect(made.events.filter(({ type }) => type === 'reload.finished')).toHaveLength(3);
});

test('after three reloads an event is delivered once', async () => {
  const a = puppet('a');
  const made = await startedHost([a]);
  made.host.pin();
  for (const tag of ['a2', 'a3', 'a4']) {
    a.become(tag);
    await made.host.reload();
  }
  made.host.emit('input.receive', { text: 'it' });
  await made.host.stop();
  expect(made.events.flatMap((event) => (event.type === 'log' ? event.message : []))).toEqual(['a4 saw it']);
});

test('only what changed is restarted, and a dry run says so beforehand', async () => {
  const all = ['same', 'files', 'manifest', 'config', 'forced', 'gone'].map((name) => puppet(name));
  const [same, files, manifest, config, forced] = all;
  const made = await startedHost(all);
  const before = made.host.snapshot();
  same!.write('debug.log', 'x');
  same!.write('node_modules/dep/index.js', 'x');
  files!.become('files2');
  manifest!.remanifest({ priority: 1 });
  const kept = [same!, files!, manifest!, forced!, puppet('added')].map(({ path }) => path);
  const wish = { extensions: [...kept, { path: config!.path, config: { on: true } }], force: ['forced'] };

  expect(await made.host.reload({ ...wish, dryRun: true })).toEqual({
    start: [{ id: 'added', why: 'added' }],
    restart: ['files', 'manifest', 'forced', 'config'].map((id) => ({ id, why: id })),
    keep: [{ id: 'same', why: 'unchanged' }],
    stop: [{ id: 'gone', why: 'removed' }],
    failed: [],
    viable: true,
  });
  expect(made.host.snapshot()).toEqual(before);

  const { started, stopped } = await made.host.reload(wish);
  expect(started.toSorted()).toEqual(['added', 'config', 'files', 'forced', 'manifest']);
  expect(stopped.toSorted()).toEqual(['config', 'files', 'forced', 'gone', 'manifest']);
  expect(made.status('same')).toEqual(before.extensions[0]);
  expect(await say(made.host)).toBe('hi added1 config1 files2 forced1 same1 manifest1');

  same!.breakManifest();
  expect(await made.host.reload({ dryRun: true })).toMatchObject({ viable: false, failed: [{ id: 'same' }] });
  expect((await rejection(made.host.reload({ force: ['forcd'] }))).message).toContain('"forced"');
});

test('a renamed extension replaces itself, and is as safe from a bad edit', async () => {
  const a = puppet('a');
  const { host } = await startedHost([a]);
  a.remanifest({}, { name: 'z' });
  a.breakCode();
  expect((await host.reload()).status).toBe('rolled-back');
  a.become('z1');
  expect(await host.reload()).toMatchObject({ status: 'committed', started: ['z'], stopped: ['a'] });
  expect(host.snapshot().extensions.map(({ id }) => id)).toEqual(['z']);
});

test('a second folder with a name that is taken never displaces the one that serves', async () => {
  const [a, twin] = [puppet('a'), puppet('a')];
  twin.become('twin');
  const { host } = await startedHost([a]);
  const report = await host.reload({ extensions: [twin.path, a.path] });
  expect(report).toMatchObject({
    stopped: [],
    failed: [{ id: twin.path, error: { code: 'DUPLICATE_EXTENSION' } }],
  });
  expect(await say(host)).toBe('hi a1');
  await host.reload({ extensions: [twin.path] });
  expect(await say(host)).toBe('hi twin');
});

test('an extension with nothing to run is no failure, required or not, and may gain a runtime', async () => {
  const a = puppet('a');
  a.write('pillion.json', '{ "name": "a" }');
  const { host, report, status } = await startedHost([{ path: a.path, required: true }]);
  expect(report.failed).toEqual([]);
  expect(status('a')).toEqual({ id: 'a', state: 'stopped', restarts: 0 });
  expect((await host.reload()).status).toBe('unchanged');
  a.remanifest();
  expect((await host.reload()).started).toEqual(['a']);
});

test('drainMs stops only the replaced process, and work that needed it says so', async () => {
  const [a, b] = [puppet('a'), puppet('b')];
  const made = await startedHost([a, b], { timeouts: { drainMs: 30 } });
  const [pin, kept] = [made.host.pin(), made.status('b')];
  const failure = rejection((await hold(made, 'a')).result);
  a.become('a2');
  await made.host.reload();
  expect(await failure).toMatchObject({ code: 'DRAIN_EXPIRED', extension: 'a' });
  expect((await rejection(say(pin))).code).toBe('DRAIN_EXPIRED');
  expect(await say(made.host)).toBe('hi a2 b1');
  expect(made.status('b')).toEqual(kept);
});

test('a replaced sidecar is restarted only by its policy', async () => {
  const a = puppet('a', { runtime: { required: true } });
  const made = await startedHost([a], { restart: { policy: 'on-reload' } });
  const pin = made.host.pin();
  await made.host.reload({ force: true });
  const stopped = enters(made, 'a', 'stopped');
  expect((await rejection(say(pin, 'crash a'))).code).toBe('EXTENSION_EXITED');
  expect(await stopped).toMatchObject({ key: 'a@1', restarts: 0 });
  expect((await rejection(say(pin))).code).toBe('EXTENSION_DOWN');
  expect(await say(made.host)).toBe('hi a1');
});

test('snapshots, reports and events are plain JSON', async () => {
  const [a, b] = [puppet('a'), puppet('b')];
  b.breakCode();
  const made = await startedHost([a, b]);
  await say(made.host, 'crash a');
  await say(made.host);
  a.breakManifest();
  const all = [await made.host.reload(), await made.host.reload({ dryRun: true }), made.host.snapshot()];
  await made.host.stop();
  expect(JSON.parse(JSON.stringify([all, made.events]))).toStrictEqual([all, made.events]);
});

test('nothing keeps a replaced sidecar in memory', async () => {
  const real = createProcessLauncher();
  const children: WeakRef<object>[] = [];
  const launcher: Launcher = (spec) => {
    const child = real(spec);
    children.push(new WeakRef(child));
    return child;
  };
  const { host } = await startedHost([puppet('a')], { launcher });
  for (let reloads = 0; reloads < 3; reloads++) {
    await say(host);
    await host.reload({ force: true });
  }
  setFlagsFromString('--expose-gc');
  const collectGarbage = runInNewContext('gc');
  await vi.waitFor(
    () => {
      collectGarbage();
      expect(children.map((child) => child.deref() !== undefined)).toEqual([false, false, false, true]);
    },
    { timeout: 10_000 },
  );
});
