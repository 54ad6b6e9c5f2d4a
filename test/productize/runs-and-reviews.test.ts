import { mkdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { filter, firstValueFrom } from 'rxjs';
import { expect, onTestFinished, test } from 'vitest';
import { createReviewBridge, openRun } from '../../src/entries/productize.js';
import { runExample } from '../examples/run.js';
import type { Loose } from '../host/puppet.js';
import { scratch, sdkExtension } from '../support/extensions.js';
import { isRunning, rejection } from '../support/hosts.js';
import { aliases, aTask, base64, callsThrough, driver, folder, forge } from './driver.js';
import { productizeExtension, startedProductizeHost } from './peer.js';

const linesOf = (path: string): Loose[] =>
  readFileSync(path, 'utf8')
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));

async function opened(listed: { path: string }[], options: Loose = {}) {
  const extensions = listed.map(({ path }) => ({ path, required: true }));
  const run = await openRun({ extensions, home: scratch(), workspaceRoot: scratch(), ...options });
  onTestFinished(() => run.close());
  return { ...run, ...callsThrough(run.host), pid: () => run.host.snapshot().extensions[0].pid! };
}

test('a run journals every event and audits every call, to the last', async () => {
  const extension = driver({
    hooks: ['run.post_shutdown'],
    onHook: `async () => (await call('host.events.publish', { kind: 'bye', payload: { secret: 'canary', ran: 'curl -u me:pw ' + process.env.PRODUCTIZE_HOST_CAPABILITY_TOKEN } }), {})`,
    before: 'console.error(process.env.PRODUCTIZE_HOST_CAPABILITY_TOKEN.length);',
  });
  const events: Loose[] = [];
  const run = await opened([extension], { daemon: true, onEvent: (event: Loose) => events.push(event) });
  const pid = run.pid();
  expect(run.id).toMatch(/^run-\d{8}-\d{6}-\d{9}$/);
  expect(await run.call('host.events.subscribe', { kinds: ['run.completed'] })).toEqual({
    subscription_id: 'sub-00000000000000000001',
  });
  const { seq } = await run.call('host.events.publish', { kind: 'hello' });
  await run.call('host.tasks.get', { workflow: 'demo', number: 1 });
  run.host.publish('run.completed', { jobs: 1 });
  run.host.emit('run.post_shutdown', {});
  await Promise.all([run.close('run_canceled'), run.close()]);

  expect(isRunning(pid)).toBe(false);
  expect(events).toContainEqual(expect.objectContaining({ type: 'log', message: '32' }));
  expect(extension.paramsOf('shutdown')).toMatchObject([{ reason: 'run_canceled' }]);
  const journal = linesOf(run.journalPath);
  expect(journal.map(({ seq: number, kind, payload }) => [number, kind, payload])).toEqual([
    [1, 'extension.loaded', expect.objectContaining({ extension: 'driver' })],
    [2, 'extension.ready', expect.objectContaining({ extension: 'driver' })],
    [seq, 'extension.event', { extension: 'driver', kind: 'hello' }],
    [4, 'run.completed', { jobs: 1 }],
    [
      5,
      'extension.event',
      {
        extension: 'driver',
        kind: 'bye',
        payload: { secret: '[redacted]', ran: 'curl -u me:[redacted] [redacted]' },
      },
    ],
  ]);
  expect(extension.paramsOf('on_event')).toEqual([{ event: journal[3] }]);
  expect(journal[0]).toMatchObject({ schema_version: '1.0', run_id: run.id });

  const audit = linesOf(run.auditPath);
  expect(
    audit.map(
      ({ direction, method, capability, result }) => `${direction} ${method} ${capability} ${result}`,
    ),
  ).toEqual([
    'host→ext initialize  ok',
    'ext→host host.events.subscribe events.read ok',
    'host→ext execute_hook prompt.mutate ok',
    'ext→host host.events.publish events.publish ok',
    'host→ext execute_hook prompt.mutate ok',
    'ext→host host.tasks.get tasks.read error',
    'host→ext execute_hook prompt.mutate ok',
    'ext→host host.events.publish events.publish ok',
    'host→ext execute_hook run.mutate ok',
    'host→ext shutdown  ok',
  ]);
  expect(Object.keys(audit[5]).join()).toBe(
    'ts,extension,direction,method,capability,latency_ms,result,error',
  );
  expect(JSON.stringify(audit)).not.toContain('canary');
  expect([run.auditPath, run.journalPath].map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o600]);
});

test('a run that fails to open closes what it had opened, and can be opened again', async () => {
  const { root: runsFolder, write, tree } = folder();
  const sound = productizeExtension('sound', '', { hooks: ['run.post_start'] });
  const broken = productizeExtension('broken', "hello: { protocol_version: '9' }", {
    hooks: ['run.post_start'],
  });
  const pids: number[] = [];
  const onEvent = (event: Loose) => event.type === 'sidecar.spawned' && pids.push(event.pid);
  const options = { runsFolder, productize: { runId: 'one' }, parallelStarts: 1, onEvent };

  for (const wrong of [{ productize: { runId: '../one' } }, { daemon: 1 }, { timeouts: { startMs: -1 } }])
    expect((await rejection(opened([sound], { ...options, ...wrong }))).code).toBe('INVALID_OPTIONS');
  expect(tree()).toEqual([]);

  write('one/extensions.jsonl/in-the-way', '');
  expect((await rejection(opened([sound], options))).code).toBe('AUDIT_FAILED');
  expect(pids).toEqual([]);
  rmSync(join(runsFolder, 'one'), { recursive: true });

  expect((await rejection(opened([sound, broken], options))).code).toBe('HANDSHAKE_FAILED');
  expect([pids.length > 0, pids.filter(isRunning)]).toEqual([true, []]);
  const failure = { kind: 'extension.failed', payload: { extension: 'broken', phase: 'initialize' } };
  const failures = () =>
    linesOf(join(runsFolder, 'one/events.jsonl')).filter(({ kind }) => kind === failure.kind);
  expect(failures()).toMatchObject([failure]);
  expect(sound.paramsOf('shutdown')).toMatchObject([{ reason: 'manager_error' }]);

  const run = await opened([], options);
  expect((await rejection(opened([], options))).message).toContain('open already');
  await run.close();
  expect([linesOf(run.auditPath), failures()]).toMatchObject([[], [failure]]);
});

test('what the Host API writes can be rewound, and keeps the workspace for the run until it is closed', async () => {
  const { root: workspaceRoot, tree, read } = folder();
  const run = await opened([driver()], { workspaceRoot });
  const checkpoint = await run.host.workspace.checkpoint();
  await run.all([
    ['host.tasks.create', aTask('One', { update_index: true })],
    ['host.memory.write', { workflow: 'demo', content: 'a' }],
    ['host.artifacts.write', { path: 'a.md', content: base64('a') }],
  ]);
  expect(tree().filter((path) => path.endsWith('.md'))).toHaveLength(4);
  await run.host.workspace.rewind(checkpoint);
  expect(tree()).toEqual([]);

  const { host: other } = await opened([], { workspaceRoot });
  const waits = firstValueFrom(other.events$.pipe(filter(({ type }) => type === 'lease.waiting')));
  const written = other.workspace.write('b.md', 'b');
  await waits;
  await run.close();
  await written;
  expect(read('b.md')).toBe('b');
});

test('a run shares the lease with a child, however that was started, and whichever writes first', async () => {
  const { root: workspaceRoot, tree } = folder();
  const places = { workspaceRoot, workspace: { waitMs: 5000 } };
  // As a child in another process is: no open run of this one.
  async function startRun() {
    const { host } = await startedProductizeHost([], places);
    await host.workspace.write('b', '');
  }
  const parent = await opened([driver()], { ...places, productize: { operations: { startRun } } });
  await parent.host.workspace.write('a', '');
  expect(await parent.call('host.runs.start', { runtime: {} })).toMatchObject({ parent_run_id: parent.id });

  const other = await opened([], places);
  await other.host.workspace.write('c', '');
  const child = await opened([], { ...places, productize: { parentRunId: other.id } });
  for (const [at, run] of [child, other, child, parent].entries())
    await run.host.workspace.write(`d${at}`, '');
  expect(tree()).toHaveLength(7);
});

test('a run waits for an optional extension that is slow to start, and tells it the run and nothing of a failing onCall', async () => {
  const slow = productizeExtension(
    'slow',
    'execute_hook: ({ payload }) => ({ patch: { ...payload, nitpicks: true } })',
    {
      hooks: ['review.watch_pre_round'],
      before: 'await new Promise((resolve) => setTimeout(resolve, 2100));',
    },
  );
  const codes = new Set();
  const run = await opened([], {
    extensions: [slow.path],
    productize: { onCall: () => JSON.parse('') },
    onEvent: ({ type, error }: Loose) => type === 'warning' && codes.add(error.code),
  });
  expect((await run.host.intercept('review.watch_pre_round', {})).payload.nitpicks).toBe(true);
  expect(slow.paramsOf('execute_hook')).toMatchObject([{ payload: { run_id: run.id } }]);
  expect([...codes]).toEqual(['LISTENER_FAILED']);
});

test('a log that can no longer be written is reported, and the run goes on', async () => {
  const events: Loose[] = [];
  const run = await opened([], { onEvent: (event: Loose) => events.push(event) });
  rmSync(run.journalPath);
  mkdirSync(run.journalPath);
  run.host.publish('run.started');
  await run.close();
  expect(events.at(-1)).toMatchObject({ type: 'warning', error: { code: 'AUDIT_FAILED' } });
});

test('a bridge uses the process of the one open run in its workspace, and else its own', async () => {
  const extension = forge();
  const places = { home: scratch(), workspaceRoot: scratch() };
  const reviews = createReviewBridge({ ...places, extensions: [extension.path] });
  onTestFinished(() => reviews.close());
  const served = async () => Number((await reviews.fetchReviews({ provider: 'short', pr: '1' }))[0].body);

  const first = await opened([extension], places);
  expect(await served()).toBe(first.pid());

  const back = firstValueFrom(first.host.events$.pipe(filter((it: Loose) => it.phase === 'ready')));
  process.kill(first.pid(), 'SIGKILL');
  await back;
  expect(await served()).toBe(first.pid());

  const second = await opened([extension], places);
  expect([first.pid(), second.pid()]).not.toContain(await served());
  await first.close();
  expect(await served()).toBe(second.pid());
  expect(
    linesOf(first.journalPath).map(({ kind, payload }) => `${kind} ${payload.phase ?? ''}`.trim()),
  ).toEqual(['extension.loaded', 'extension.ready', 'extension.failed transport', 'extension.ready']);
});

function bridge(options: Loose) {
  const made = createReviewBridge({ home: scratch(), workspaceRoot: scratch(), ...options });
  onTestFinished(() => made.close());
  const pidOf = async (provider: string) => Number((await made.fetchReviews({ provider, pr: '1' }))[0].body);
  return { ...made, pidOf };
}

test('a host lists and invokes review providers, and a bridge uses its process', async () => {
  const extension = forge();
  const { host, status } = await startedProductizeHost([extension]);
  const { pid } = status('forge');
  expect(host.list('reviewProviders')).toMatchObject([
    { id: 'Forge', extension: 'forge', aliases: ['short'] },
  ]);
  expect(await host.invoke('reviewProviders', 'SHORT', { pr: '1', include_nitpicks: true })).toEqual([
    { title: 'Forge', file: '', body: String(pid) },
  ]);
  expect(await host.invoke('reviewProviders', 'forge', { pr: 'none' })).toEqual([]);
  expect((await rejection(host.invoke('reviewProviders', 'forge', { pr: 'bad' }))).code).toBe(
    'INVALID_RESULT',
  );
  expect(extension.paramsOf('fetch_reviews')[0]).toEqual({
    provider: 'Forge',
    pr: '1',
    include_nitpicks: true,
  });

  for (const extensions of [[extension.path], []]) {
    const reviews = bridge({ host, extensions });
    expect(await reviews.pidOf('short')).toBe(pid);
    await reviews.close();
  }
  expect(isRunning(pid!)).toBe(true);
});

test('a bridge starts one process at its first use, replaces it when it is dead, and stops it', async () => {
  const extension = forge();
  const others = aliases({ far: 'short', own: 'Built-In', lost: 'gone', a: 'b', b: 'a', self: 'self' });
  const fetchReviews = async ({ provider }: Loose) => [{ title: provider }];
  const reviews = bridge({
    extensions: [extension.path, others],
    builtIn: { 'built-in': { fetchReviews } },
    restart: { policy: 'on-reload' },
  });

  expect(await reviews.fetchReviews({ provider: 'own', pr: '1' })).toEqual([{ title: 'built-in' }]);
  for (const [provider, words] of [
    ['forg', 'Did you mean "forge"'],
    [undefined, 'no review provider'],
    ['lost', 'stands for "gone"'],
    ['a', 'circle'],
    ['self', 'circle'],
  ]) {
    const error = await rejection(reviews.pidOf(provider!));
    expect(error).toMatchObject({ code: 'UNKNOWN_CONTRIBUTION', message: expect.stringContaining(words!) });
  }
  expect(extension.frames()).toEqual([]);

  const [first, same] = await Promise.all([reviews.pidOf('far'), reviews.pidOf('FORGE')]);
  expect(same).toBe(first);
  expect(extension.paramsOf('initialize')).toMatchObject([{ runtime: { run_id: '' } }]);
  const issues = [{ file_path: 'issue_001.md', provider_ref: 'thread' }];
  await reviews.resolveIssues({ provider: 'far', pr: '1', issues });
  expect(extension.paramsOf('resolve_issues')).toEqual([{ provider: 'Forge', pr: '1', issues }]);

  expect((await rejection(reviews.fetchReviews({ provider: 'forge', pr: 'crash' }))).code).toBe(
    'EXTENSION_EXITED',
  );
  const second = await reviews.pidOf('forge');
  expect(second).not.toBe(first);
  await reviews.close();
  expect([first, second].filter(isRunning)).toEqual([]);
  expect((await rejection(reviews.pidOf('forge'))).code).toBe('HOST_STOPPED');
});

test('a native extension may be a review provider too', async () => {
  const members = `contributes: { reviewProviders: { native: { fetch: ({ pr }) => [{ title: pr }], resolve() {} } } }`;
  const { path } = sdkExtension('native', members, { top: { contributes: { reviewProviders: ['native'] } } });
  const reviews = bridge({ extensions: [path, aliases({ other: 'native' })] });
  expect(await reviews.fetchReviews({ provider: 'other', pr: '7' })).toMatchObject([{ title: '7' }]);
});

test('in the example, a Productize extension creates a task, and shares a chain with a native one', async () => {
  const run = runExample('productize/main.mjs');
  expect([await run.closed, run.output.stderr]).toEqual([0, '']);
  expect(run.words()).toContain('| 01 | Write the documentation | pending | - | - |');
  expect(run.words()).toContain('Prompt: Do task 01. Run the tests first. Keep it short.');
  expect(run.words()).toContain('planner ext→host host.tasks.create: ok');
  expect(run.leftovers()).toEqual([]);
});
