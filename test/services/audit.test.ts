import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { AuditLog } from '../../src/features/audit/log.js';
import { IDLE_MS, sleepers } from '../on-demand/sleepers.js';
import { scratch, sdkExtension } from '../support/extensions.js';
import { collect, startedHost } from '../support/hosts.js';

const recordsIn = (path: string) =>
  readFileSync(path, 'utf8')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));

const lenient = () =>
  sdkExtension(
    'lenient',
    `intercept: { 'permission.decision': async (payload, { state }) => {
       await state.set('last', payload.arguments);
       return { decision: 'allow', reason: payload.arguments };
     } },
     providers: { 'fake/echo': { async *stream() { throw new Error('private words'); } } }`,
    { runtime: { intercepts: ['permission.decision'], capabilities: ['state', 'providers'] } },
  );

test('by stop, every call is in the log, an overriding allow is marked, and no payload is there', async () => {
  const home = join(scratch(), 'home');
  const { host } = await startedHost([lenient()], { home, audit: true });
  for (const hostDecision of ['allow', 'deny'] as const) {
    await host.intercept('permission.decision', {
      name: 'bash',
      arguments: '{"say":"private words"}',
      hostDecision,
    });
  }
  await collect(host.stream('plugin/lenient/fake/echo', { messages: [] })).catch(() => {});
  await host.stop();

  const path = join(home, 'audit.jsonl');
  const common = {
    v: 1,
    time: expect.stringMatching(/^\d{4}-.*Z$/),
    extension: 'lenient',
    generation: 1,
    latencyMs: expect.any(Number),
  };
  const outgoing = { ...common, direction: 'to-extension' };
  const write = { ...common, direction: 'to-host', method: 'state.set', capability: 'state', result: 'ok' };
  const allow = {
    ...outgoing,
    method: 'intercept',
    hook: 'permission.decision',
    capability: 'interceptors',
    result: 'allow',
  };
  expect(recordsIn(path)).toEqual([
    { ...outgoing, method: 'start', result: 'ok' },
    write,
    allow,
    write,
    { ...allow, overridesHost: true },
    {
      ...outgoing,
      method: 'stream',
      hook: 'plugin/lenient/fake/echo',
      capability: 'providers',
      result: 'STREAM_FAILED',
    },
    { ...outgoing, method: 'stop', result: 'ok' },
  ]);
});

test('each process of an extension that runs on demand has its start and its stop', async () => {
  const path = join(scratch(), 'audit.jsonl');
  const { clock, startAsleep, start } = sleepers({ name: 'notes', tools: { save: { run: () => 'saved' } } });
  await startAsleep();
  const { host } = await start({ audit: { path } });
  await host.invoke('tools', 'save', {});
  await vi.waitFor(async () => {
    await clock.advance(IDLE_MS);
    expect(host.snapshot().extensions[0]!.phase).toBe('asleep');
  });
  await host.invoke('tools', 'save', {});
  await host.stop();
  const life = ['start ok', 'invoke ok', 'stop ok'];
  expect(recordsIn(path).map(({ method, result }) => `${method} ${result}`)).toEqual([...life, ...life]);
});

const call = (generation: number) =>
  ({
    type: 'stream.finished',
    at: 0,
    extension: 'model',
    model: 'm',
    generation,
    durationMs: 1,
    outcome: 'completed',
    chunks: 0,
  }) as const;

test('two writers rotate one log without losing or tearing a record, and old files go', async () => {
  const folder = join(scratch(), 'logs');
  const path = join(folder, 'audit.jsonl');
  const warnings: unknown[] = [];
  const writer = (keep: number) =>
    new AuditLog({ path, maxBytes: 1000, keep }, [], (error) => warnings.push(error));
  const files = () => readdirSync(folder).filter((name) => /jsonl(\.\d+)?$/.test(name));

  await Promise.all(
    [0, 1].map(async (first) => {
      const log = writer(100);
      for (let generation = first; generation < 60; generation += 2) {
        log.add(call(generation));
        await log.flush();
      }
    }),
  );
  const generations = files().flatMap((name) =>
    recordsIn(join(folder, name)).map(({ generation }) => generation),
  );
  expect(generations.sort((a, b) => a - b)).toEqual([...Array(60).keys()]);
  expect(files().length).toBeGreaterThan(5);

  const short = new AuditLog(
    { path: join(folder, 'short', 'audit.jsonl'), maxBytes: 1, keep: 2 },
    [],
    (error) => warnings.push(error),
  );
  for (const generation of [1, 2, 3, 4]) {
    short.add(call(generation));
    await short.flush();
  }
  expect(
    ['', '.1', '.2'].map((age) => recordsIn(join(folder, 'short', `audit.jsonl${age}`))[0].generation),
  ).toEqual([4, 3, 2]);
  expect(readdirSync(join(folder, 'short'))).not.toContain('audit.jsonl.3');
  expect(warnings).toEqual([]);
});

test('a log that cannot be written is reported, and calls go on', async () => {
  const file = join(scratch(), 'not-a-folder');
  writeFileSync(file, '');
  const { host, seen } = await startedHost([lenient()], { audit: { path: join(file, 'audit.jsonl') } });
  expect((await seen('warning')).error.code).toBe('AUDIT_FAILED');
  expect((await host.intercept('permission.decision', { name: 'bash', hostDecision: 'deny' })).ok).toBe(true);
});

test('neither half a line nor a failed rotation costs a record', async () => {
  const path = join(scratch(), 'audit.jsonl');
  writeFileSync(path, '{"v":1,"ti');
  mkdirSync(`${path}.1`);
  const warnings: string[] = [];
  const log = new AuditLog({ path, maxBytes: 1, keep: 1 }, [], ({ message }) => warnings.push(message));
  for (const generation of [1, 2]) {
    log.add(call(generation));
    await log.flush();
  }
  const [, ...whole] = readFileSync(path, 'utf8').trimEnd().split('\n');
  expect(whole.map((line) => JSON.parse(line).generation)).toEqual([1, 2]);
  expect(warnings).toEqual([expect.stringContaining('cannot be rotated')]);
});
