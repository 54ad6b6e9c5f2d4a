import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { filter, firstValueFrom } from 'rxjs';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { createProcessLauncher } from '../../src/actors/process/launcher.js';
import { createHost } from '../../src/host/create-host.js';
import { isRunning } from '../support/hosts.js';
import { peers } from './toy-dialect.js';

// The one line that a dialect needs outside its folder.
vi.mock('../../src/dialects/dialects.js', async (original) => ({
  dialects: [...(await original<{ dialects: [] }>()).dialects, (await import('./toy-dialect.js')).toy],
}));

beforeEach(() => void (peers.length = 0));

async function hostOf(toys, entry = {}, options = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'pillion-toy-'));
  const path = join(folder, 'box.toy');
  const write = (content) =>
    writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content));
  write(toys);
  const launcher = vi.fn(createProcessLauncher());
  const host = createHost({
    extensions: [{ path, ...entry }],
    home: join(folder, '.home'),
    launcher,
    ...options,
  });
  onTestFinished(() => host.stop().then(() => rmSync(folder, { recursive: true })));
  const seen = [];
  host.events$.subscribe((event) => seen.push(event));
  const next = (type) => firstValueFrom(host.events$.pipe(filter((event) => event.type === type)));
  return { host, report: await host.start(), folder, write, launcher, seen, next };
}

const names = (calls) => calls.list('tools').map(({ id }) => id);
const run = async (calls, tool) => (await calls.invoke('tools', tool, {})).content[0].text;
const ask = (host, name) => host.intercept('tool.before', { name, arguments: '{}' });

const kit = { tools: { hello: 'Hi', rm: 'Removed' } };
const box = { kit, guard: { blocks: 'rm' } };

test('one file gives two units, which answer with no process and share its entry', async () => {
  const { host, report, launcher } = await hostOf(box, { config: { tone: 'warm' } });
  expect(report.started).toEqual(['kit', 'guard']);
  expect(await run(host, 'hello')).toBe('Hi');
  await expect(run(host, 'rm')).rejects.toMatchObject({ code: 'CALL_BLOCKED', extension: 'guard' });
  expect(peers.map(({ link }) => link.config)).toEqual([{ tone: 'warm' }, { tone: 'warm' }]);
  expect(host.snapshot().extensions).toEqual(
    ['kit', 'guard'].map((id) => ({ id, state: 'ready', restarts: 0 })),
  );
  await host.stop();
  await Promise.all(peers.map(({ gone }) => gone));
  expect(launcher).not.toHaveBeenCalled();
});

test('an edit restarts only the unit that it changes, and a file that has no units stays listed', async () => {
  const { host, write } = await hostOf(box);
  write({ ...box, guard: { blocks: 'hello' } });
  expect(await host.reload()).toMatchObject({ status: 'committed', started: ['guard'], stopped: ['guard'] });
  expect(await run(host, 'rm')).toBe('Removed');
  write({});
  expect(await host.reload()).toMatchObject({ started: [], stopped: ['kit', 'guard'] });
  write({ kit });
  expect(await host.reload()).toMatchObject({ started: ['kit'], stopped: [] });
});

test.each([
  ['the file cannot be read', '{', ['kit', 'guard']],
  ['a unit is invalid', { kit: null, guard: { blocks: 'hello' } }, ['kit']],
  ['a unit does not start', { kit: { failsToStart: true }, guard: { blocks: 'hello' } }, ['kit']],
])('all units roll back when %s', async (_, broken, failed) => {
  const { host, write } = await hostOf(box);
  write(broken);
  const report = await host.reload();
  expect([report.status, report.failed.map(({ id }) => id)]).toEqual(['rolled-back', failed]);
  expect(await run(host, 'hello')).toBe('Hi');
  expect((await ask(host, 'rm')).ok).toBe(false);
});

test('a new unit that is invalid costs only itself, unless its entry is required', async () => {
  const { host, report } = await hostOf({ kit, broken: null });
  expect(report).toMatchObject({ started: ['kit'], failed: [{ id: 'broken' }] });
  expect(await run(host, 'hello')).toBe('Hi');
  await expect(hostOf({ kit, broken: null }, { required: true })).rejects.toThrow('broken is null');
});

test('a listed file is watched, also while it has no units', async () => {
  const { host, write, next } = await hostOf({}, {}, { watch: true });
  for (const tools of [{ first: '1' }, { second: '2' }]) {
    const finished = next('reload.finished');
    write({ kit: { tools } });
    expect(await finished).toMatchObject({ cause: 'watch', report: { started: ['kit'] } });
    expect(names(host)).toEqual(Object.keys(tools));
  }
});

test('an entry may stand for a file', async () => {
  const entry = (hello) => ({ id: 'inline', toy: { tools: { hello } } }) as never;
  const { host } = await hostOf({}, {}, { extensions: [entry('Hi')] });
  expect((await host.reload()).status).toBe('unchanged');
  expect(await run(host, 'hello')).toBe('Hi');
  expect((await host.reload({ extensions: [entry('Hey')] })).started).toEqual(['inline']);
  expect(await run(host, 'hello')).toBe('Hey');
});

test('a changed offer cuts over with no restart, and a pin keeps its list', async () => {
  const { host, next } = await hostOf({ kit });
  using pin = host.pin();
  const finished = next('reload.finished');
  peers[0]!.tools$.next({ hello: 'Hi', bye: 'Bye' });
  expect((await finished).report).toMatchObject({
    status: 'committed',
    generation: 2,
    started: [],
    stopped: [],
  });
  expect([names(host), names(pin)]).toEqual([
    ['hello', 'bye'],
    ['hello', 'rm'],
  ]);
  expect([await run(host, 'bye'), await run(pin, 'hello')]).toEqual(['Bye', 'Hi']);
  await expect(run(pin, 'bye')).rejects.toMatchObject({ code: 'UNKNOWN_CONTRIBUTION' });

  // Neither the same offer again nor the pin's release changes anything.
  peers[0]!.tools$.next({ hello: 'Hi', bye: 'Bye' });
  pin.release();
  expect(await host.reload()).toMatchObject({ status: 'unchanged', generation: 2 });
  expect([peers.length, host.snapshot().extensions[0]?.state]).toEqual([1, 'ready']);
});

test('an offer that changes during a reload is not lost with its rollback', async () => {
  const { host, write } = await hostOf(box);
  write({ kit, guard: { failsToStart: true } });
  const reloading = host.reload();
  peers.find(({ link }) => link.extension.id === 'kit')!.tools$.next({ bye: 'Bye' });
  expect((await reloading).status).toBe('rolled-back');
  await expect.poll(() => names(host)).toEqual(['bye']);
});

test('a peer may spawn for each call: launched by the host, redacted, and with nothing left behind', async () => {
  const runs = `
    const helper = require('node:child_process').spawn('sleep', ['600'], { stdio: 'ignore' });
    const { name } = JSON.parse(require('node:fs').readFileSync(0, 'utf8'));
    console.error('helper', helper.pid, 'with', process.env.API_TOKEN);
    if (name !== 'hang') process.exit(name === 'rm' ? 2 : 0);`;
  const { host, launcher, seen } = await hostOf(
    { script: { runs } },
    { env: { API_TOKEN: 'hunter2-hunter2' } },
  );
  const logs = () => seen.filter(({ type }) => type === 'log').map(({ message }) => message);
  const running = () =>
    [...peers[0]!.pids, ...logs().map((line) => Number(line.split(' ')[1]))].filter(isRunning);
  expect(launcher).not.toHaveBeenCalled();

  expect([(await ask(host, 'ls')).ok, (await ask(host, 'rm')).ok]).toEqual([true, false]);
  const hanging = ask(host, 'hang').catch(({ code }) => code);
  await expect
    .poll(logs, { timeout: 30_000 })
    .toEqual(Array(3).fill(expect.stringMatching(/^helper \d+ with \[redacted\]$/)));
  expect(launcher).toHaveBeenCalledTimes(3);
  await expect.poll(running).toHaveLength(2);

  await host.stop();
  expect(await hanging).toBe('HOST_STOPPED');
  await expect.poll(running).toEqual([]);
});
