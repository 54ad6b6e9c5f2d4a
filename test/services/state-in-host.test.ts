import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { SimulatedClock } from 'xstate';
import { Work } from '../../src/ports/work.js';
import { hold, kill, puppet, say, says } from '../generations/puppet.js';
import { onInput, scratch, sdkExtension } from '../support/extensions.js';
import { startedHost } from '../support/hosts.js';

/** `add` counts, `big` stores too much, and any other text reads. The answer is the count, or the error's code. */
const counting = (more = '') => `${more} intercept: { async 'input.receive'({ text }, { state }) {
  const work = text === 'add' ? state.set('count', (await state.get('count') ?? 0) + 1).then(() => 'added')
    : text === 'update' ? state.update('count', (count = 0) => count + 1)
    : text === 'big' ? state.set('big', 'x'.repeat(1 << 20))
    : state.get('count');
  return { decision: 'replace', replacement: { text: String(await work.catch((error) => error.code)) } };
} }`;
const runtime = { ...onInput, required: true, capabilities: ['state'], timeoutMillis: 60_000 };
const counter = (more = '') => sdkExtension('counter', counting(more), { runtime });
const timesTen = `state: { version: 1, migrate: ({ count }) => ({ count: count * 10 }) },
  async start({ state }) { console.error('staged with ' + await state.get('count')); },`;

test('state outlives a crash, a reload and the host, and may be written at shutdown', async () => {
  const home = scratch();
  const extension = counter(
    `start(ctx) { globalThis.life = ctx; }, shutdown: () => life.state.update('count', (it) => it + 100).catch(() => {}),`,
  );
  const made = await startedHost([extension], { home });
  expect(await say(made.host, 'update')).toBe('1');
  await kill(made, 'counter');
  expect(await say(made.host, 'update')).toBe('2');
  await made.host.reload({ force: true });
  await made.seen('sidecar.state', ({ state }) => state === 'stopped');
  // The replaced process was fenced off at its shutdown.
  expect(await say(made.host, 'update')).toBe('3');
  expect(await say(made.host, 'big')).toBe('LIMIT_EXCEEDED');
  await made.host.stop();
  expect(await say((await startedHost([extension], { home })).host)).toBe('103');
});

test('two hosts on one home, and the generations within one, lose no write', async () => {
  const [home, extension] = [scratch(), counter()];
  const [one, two] = await Promise.all([
    startedHost([extension], { home }),
    startedHost([extension], { home }),
  ]);
  const pin = one.host.pin();
  await one.host.reload({ force: true });
  const counts = await Promise.all(
    [pin, one.host, two.host].flatMap((it) => Array.from({ length: 8 }, () => say(it, 'update'))),
  );
  expect(counts.map(Number).toSorted((a, b) => a - b)).toEqual(
    Array.from({ length: 24 }, (_, index) => index + 1),
  );
});

test.each([
  ['committed', 'added', '20'],
  ['rolled-back', 'added', '2'],
])('an old-schema write waits for a migration that is then %s', async (status, written, count) => {
  const [extension, guard] = [counter(), puppet('guard', { runtime: { intercepts: [] } })];
  const made = await startedHost([extension, guard]);
  await say(made.host, 'add');
  extension.edit(counting(timesTen));
  guard.become('guard2', { gated: true });
  const reload = made.host.reload();
  await says(made, 'counter', 'staged with 10');

  const write = say(made.host, 'add');
  expect(await say(made.host)).toBe('1');
  if (status === 'committed') guard.open();
  else guard.fail();
  expect((await reload).status).toBe(status);
  expect(await write).toBe(written);
  expect(await say(made.host)).toBe(count);
});

test.each([
  ['throws', `migrate() { throw new Error('cannot'); }`],
  ['is missing', ''],
  ['crashes', 'migrate: () => process.exit(4)'],
  ['returns nothing', 'migrate() {}'],
  ['returns a Map', 'migrate: (values) => new Map(Object.entries(values))'],
])('a migration that %s rolls back, and the state is as it was', async (_, migrate) => {
  const extension = counter();
  const { host } = await startedHost([extension]);
  await say(host, 'add');
  extension.edit(counting(`state: { version: 1, ${migrate} },`));
  const { status, failed } = await host.reload();
  expect(status).toBe('rolled-back');
  expect(failed[0]?.error.code).toBe(
    migrate.includes('exit') ? 'EXTENSION_EXITED' : 'STATE_MIGRATION_FAILED',
  );
  expect(await say(host, 'update')).toBe('2');
});

test('older code is refused newer state, in a reload and in another host', async () => {
  const [home, extension] = [scratch(), counter()];
  const at = (version) =>
    extension.edit(counting(`state: { version: ${version}, migrate: ({ old = 0 }) => ({ count: old }) },`));
  at(3);
  const { host } = await startedHost([extension], { home });
  await say(host, 'add');
  const refusal = { code: 'STATE_MIGRATION_FAILED', message: expect.stringMatching(/3, which is newer/) };

  at(2);
  expect(await host.reload()).toMatchObject({ status: 'rolled-back', failed: [{ error: refusal }] });
  await expect(startedHost([extension], { home })).rejects.toThrow(/3, which is newer/);
  expect(await say(host, 'update')).toBe('2');
  at(3);
  await host.reload({ force: true });
  expect(await say(host)).toBe('2');
});

test('a version may go back while nothing is stored', async () => {
  const extension = counter();
  const { host } = await startedHost([extension]);
  for (const version of [2, 1]) {
    extension.edit(counting(`state: { version: ${version} },`));
    expect((await host.reload()).status).toBe('committed');
  }
  expect(await say(host, 'update')).toBe('1');
});

test('calls that queue behind a write which waits for a migration do not time out', async () => {
  const clock = new SimulatedClock();
  const [extension, guard] = [counter(), puppet('guard', { runtime: { intercepts: [] } })];
  extension.manifest({ ...runtime, timeoutMillis: 5_000 });
  const made = await startedHost([extension, guard], { clock, health: { intervalMs: 0 } });
  await say(made.host, 'add');
  extension.edit(counting(timesTen));
  guard.become('guard2', { gated: true });
  const reload = made.host.reload();
  await says(made, 'counter', 'staged with 10');

  // No event says that a write has found the file locked.
  const paused = vi.spyOn(Work.prototype, 'pause');
  onTestFinished(() => paused.mockRestore());
  const updates = Promise.all([say(made.host, 'update'), say(made.host, 'update')]);
  await vi.waitFor(() => expect(paused).toHaveBeenCalled(), { timeout: 10_000 });
  clock.increment(20_000);
  guard.fail();
  expect((await reload).status).toBe('rolled-back');
  expect(await updates).toEqual(['2', '3']);
});

test.each([
  ['committed', 'count * 10', '20'],
  ['rolled-back', 'count === 1 ? 10 : undefined.count', '2'],
])('a migration beside a busy stop-first handover runs again, and is %s', async (status, to, count) => {
  // The counter is asked after the store, and adds for the call that the store holds.
  const adding = (more = '') => counting(more).replace("text === 'add'", "text.startsWith('hold')");
  const extension = sdkExtension('counter', adding(), { runtime });
  const store = puppet('store', { runtime: { stopFirst: true, priority: -1 } });
  const made = await startedHost([extension, store]);
  await say(made.host, 'hold');
  const { result } = await hold(made, 'store');

  extension.edit(adding(timesTen.replace('count * 10', to)));
  const reload = made.host.reload({ force: ['store'] });
  await says(made, 'counter', 'staged with 10');
  const before = made.status('store').pid;
  store.release();
  expect((await result).payload.text).toBe('added');
  const report = await reload;
  expect(report.status).toBe(status);
  expect(await say(made.host)).toBe(count);
  if (status === 'committed') return;
  expect(report.failed[0]).toMatchObject({ id: 'counter', error: { code: 'STATE_MIGRATION_FAILED' } });
  expect(made.status('store').pid).toBe(before);
});

test.each([
  [
    'a timer',
    `start({ state }) { setInterval(async () => { await state.set('at', 1).catch(tell); }, 20); },`,
  ],
  ['start', `async start({ state }) { for (;;) await state.set('at', 1).catch(tell); },`],
])('a replaced process whose write is refused in %s still finishes its turn', async (_, start) => {
  const extension = counter();
  extension.edit(
    counting(start),
    `const tell = (error) => { setTimeout(() => console.error(error.code)); throw error; };
     process.on('SIGUSR2', () => Promise.reject(new Error('its own fault')));`,
  );
  const made = await startedHost([extension]);
  const [pin, { pid }] = [made.host.pin(), made.status('counter')];
  await made.host.reload({ force: true });
  await made.seen('log', ({ message }) => message === 'FENCED');
  expect(await say(pin, 'update')).toBe('1');

  process.kill(pid!, 'SIGUSR2');
  const { error } = await made.seen('sidecar.state', ({ phase }) => phase === 'restarting');
  expect(error?.message).toMatch(/code 1[^]*its own fault/);
});

test('a corrupt file is set aside and reported, and the extension starts empty', async () => {
  const [home, extension] = [scratch(), counter()];
  const first = await startedHost([extension], { home });
  await say(first.host, 'add');
  await first.host.stop();
  const [file] = readdirSync(join(home, 'state')).filter((name) => name.endsWith('.json'));
  writeFileSync(join(home, 'state', file!), '{ "cou');

  const { host, seen } = await startedHost([extension], { home });
  expect(await say(host, 'update')).toBe('1');
  const { error } = await seen('warning');
  expect(error).toMatchObject({ code: 'STATE_CORRUPT', extension: 'counter' });
  expect(readFileSync(String(error.details?.keptAt), 'utf8')).toBe('{ "cou');
});
