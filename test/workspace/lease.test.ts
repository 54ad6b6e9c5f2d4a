import { chmodSync, readdirSync, rmSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { SimulatedClock } from 'xstate';
import { record } from '../../src/entries/inspect.js';
import { privateFolder } from '../../src/features/workspace/lock.js';
import { stateOf } from '../inspect/support.js';
import { onInput, sdkExtension } from '../support/extensions.js';
import { rejection } from '../support/hosts.js';
import { codeOf, place } from './places.js';

const statesOf = ({ all }) => all('lease.state').map(({ state }) => state);

test('readers and idle runs take nothing, and a write outside a run holds it just that long', async () => {
  const here = place({ a: '' });
  const made = here.host();
  await made.host.start();
  const pin = made.host.pin();
  await pin.workspace.read('a');
  await pin.workspace.checkpoint();
  pin.release();
  expect(statesOf(made)).toEqual([]);
  expect(await codeOf(pin.workspace.write('a', ''))).toBe('PIN_RELEASED');

  await made.workspace.write('a', 'x');
  expect(statesOf(made)).toEqual(['trying', 'held', 'releasing', 'free']);
  expect(readdirSync(here.leaseFolder)).toEqual([]);
});

test('it is taken once, and kept until the last run ends; a waiter gets one notice', async () => {
  const here = place();
  const [first, second] = [here.host(), here.host({}, [], { home: join(here.around, 'other') })];
  await first.host.start();
  const [pin, run] = [first.host.pin(), first.workspace.beginRun()];
  await pin.workspace.write('a', 'first');
  const writes = Promise.all(['a', 'b', 'c'].map((path) => second.workspace.write(path, 'second')));
  await second.seen('lease.waiting');
  expect(await second.workspace.readText('a')).toBe('first');

  pin.release();
  pin.release();
  await first.workspace.write('b', 'first');
  expect([statesOf(first), statesOf(second)]).toEqual([
    ['trying', 'held'],
    ['trying', 'waiting'],
  ]);
  run.end();
  await writes;
  expect([here.text('a'), here.text('b')]).toEqual(['second', 'second']);
  expect(second.all('lease.waiting')).toMatchObject([{ workspace: here.root, holderPid: process.pid }]);
});

test("another session's run does not keep it", async () => {
  const made = place().host();
  const [ann] = ['ann', 'bob'].map((scope) => made.workspace.beginRun({ scope }));
  await made.workspace.write('a', '', { scope: 'ann' });
  expect(statesOf(made).at(-1)).toBe('held');
  ann.end();
  await made.seen('lease.state', ({ state }) => state === 'free');
});

test('a change that is refused, or finds nothing to do, does not make its run keep it', async () => {
  const made = place({ a: '' }).host();
  const { beginRun, write, create, remove, rewind } = made.workspace;
  beginRun();
  const codes = await Promise.all(
    [write('../a', ''), create('a', ''), remove('b'), rewind('none')].map(codeOf),
  );
  expect(codes).toEqual(['OUTSIDE_WORKSPACE', 'FILE_EXISTS', 'ok', 'UNKNOWN_CHECKPOINT']);
  expect(statesOf(made).at(-1)).toBe('free');
});

test('a wait ends by its signal, by its bound, or with the host, and writes nothing', async () => {
  const here = place();
  const clock = new SimulatedClock();
  const [holder, waiter] = [here.host(), here.host({ waitMs: 1000 }, [], { clock })];
  holder.workspace.beginRun();
  await holder.workspace.write('a', '');
  const ended = async (end, signal?) => {
    const notice = waiter.next('lease.waiting');
    const error = rejection(waiter.workspace.write('b', '', { signal }));
    await notice;
    await end();
    return error;
  };
  const controller = new AbortController();
  expect(await ended(() => controller.abort(), controller.signal)).toMatchObject({ code: 'ABORTED' });
  expect(await ended(() => clock.increment(1000))).toMatchObject({
    code: 'WORKSPACE_BUSY',
    message: expect.stringContaining(`process ${process.pid}`),
  });
  const { write, remove, rewind } = waiter.workspace;
  expect(await Promise.all([write('../b', ''), remove('../b'), rewind('none')].map(codeOf))).toEqual([
    'OUTSIDE_WORKSPACE',
    'OUTSIDE_WORKSPACE',
    'UNKNOWN_CHECKPOINT',
  ]);
  expect(await ended(() => waiter.host.stop())).toMatchObject({ code: 'HOST_STOPPED' });
  await holder.host.stop();
  expect([Object.keys(here.tree()), readdirSync(here.leaseFolder)]).toEqual([['a'], []]);
});

test('a host that stops takes it from work that never ends', async () => {
  const here = place();
  const { host, workspace } = here.host({}, [], { timeouts: { shutdownMs: 1 } });
  const files = await new Promise(
    (resolve) => void workspace.exclusive((its) => new Promise(() => resolve(its))),
  );
  await host.stop();
  expect([readdirSync(here.leaseFolder), await codeOf(files.write('a', ''))]).toEqual([[], 'HOST_STOPPED']);
});

test('the inspector follows its machine', async () => {
  const { host, workspace } = place().host();
  const recorder = record(host);
  const lease = () =>
    Object.values(stateOf(recorder.trace().records).actors).find(({ name }) => name === 'lease');
  expect(lease()?.snapshot.value).toBe('free');
  workspace.beginRun();
  await workspace.write('a', '');
  expect(lease()?.snapshot.value).toEqual({ engaged: 'held' });
  await recorder.close();
});

test('the changes that wait are bounded', async () => {
  const { workspace } = place().host();
  const controller = new AbortController();
  const [content, { signal }] = [new Uint8Array(4 << 20), controller];
  const codes = Array.from({ length: 17 }, () => codeOf(workspace.write('a', content, { signal })));
  controller.abort();
  expect(await Promise.all(codes)).toEqual([...Array(16).fill('ABORTED'), 'LIMIT_EXCEEDED']);
});

test('a lease that cannot be taken says why, and is tried again', async () => {
  const here = place();
  const { workspace } = here.host();
  writeFileSync(here.leaseFolder, '');
  expect(await rejection(workspace.write('a', ''))).toMatchObject({
    code: 'WORKSPACE_FAILED',
    hint: expect.stringContaining('leaseFolder'),
  });
  rmSync(here.leaseFolder);
  await workspace.write('a', '');
});

test("its folder is refused if it is a link, another user's, or open to others", async () => {
  const { leaseFolder, around } = place();
  const uid = process.getuid();
  symlinkSync(await privateFolder(leaseFolder, uid), join(around, 'link'));
  await expect(privateFolder(join(around, 'link'), uid)).rejects.toThrow("not this user's own");
  await expect(privateFolder(leaseFolder, uid + 1)).rejects.toThrow("not this user's own");
  chmodSync(leaseFolder, 0o770);
  await expect(privateFolder(leaseFolder, uid)).rejects.toThrow('other users may write');
});

test('a run that lost it writes no more, even once it is free again; the next run does', async () => {
  const here = place();
  const made = here.host();
  const run = made.workspace.beginRun();
  await made.workspace.write('a', 'one');
  utimesSync(here.lock(), 0, 0);
  await here.host().workspace.write('a', 'two');
  const { write, remove } = made.workspace;
  expect([await codeOf(write('a', 'three')), await codeOf(remove('a'))]).toEqual([
    'LEASE_LOST',
    'LEASE_LOST',
  ]);
  expect([here.text('a'), made.all('warning')]).toMatchObject(['two', [{ error: { code: 'LEASE_LOST' } }]]);
  run.end();
  await write('a', 'four');
});

test("a hook's deadline stands still while its write waits", async () => {
  const here = place();
  const members = `intercept: { 'input.receive': (_, { workspace }) => workspace.write('a', 'hook') }`;
  const runtime = { ...onInput, required: true, capabilities: ['workspace'], timeoutMillis: 1000 };
  const clock = new SimulatedClock();
  const waiter = here.host({}, [sdkExtension('scribe', members, { runtime })], {
    clock,
    health: { intervalMs: 0 },
  });
  const { workspace } = here.host();
  await waiter.host.start();
  const run = workspace.beginRun();
  await workspace.write('a', 'holder');
  const call = waiter.host.intercept('input.receive', { text: '' });
  await waiter.seen('lease.waiting');
  clock.increment(60_000);
  run.end();
  expect([(await call).ok, here.text('a')]).toEqual([true, 'hook']);
});

test('processes with their own names, homes and ways to the folder lose no update', async () => {
  const here = place({ count: '0' });
  symlinkSync(here.root, join(here.around, 'alias'));
  const own = join(here.around, 'other-home');
  // They meet in the default lease folder.
  const { workspace } = here.host({ leaseFolder: undefined });
  const other = here.process(
    `const add = async (files) => files.write('count', String(Number(await files.readText('count')) + 1));
    host.events$.subscribe(({ type, holderPid }) => type === 'lease.waiting' && console.log('waits for ' + holderPid));
    console.log('ready'); await told();
    for (let i = 0; i < 4; i++) await workspace.exclusive(add);`,
    { name: 'other', home: own, workspaceRoot: 'alias', workspace: {} },
    { HOME: own, TMPDIR: own },
  );
  await other.line();
  await workspace.exclusive(async (files) => {
    const count = Number(await files.readText('count'));
    other.tell();
    expect(await other.line()).toBe(`waits for ${process.pid}`);
    await files.write('count', String(count + 1));
  });
  for (let i = 0; i < 3; i++)
    await workspace.exclusive(async (files) =>
      files.write('count', String(Number(await files.readText('count')) + 1)),
    );
  expect(await other.ended).toBe(0);
  expect(here.text('count')).toBe('8');
});

test('a holder that is killed in the middle of a write is replaced, and leaves nothing behind', async () => {
  const here = place();
  const holder =
    here.process(`workspace.beginRun(); await workspace.write('a', 'old'); console.log('holding');
    await told(); signalBefore('/a', 'SIGKILL'); await workspace.write('a', 'never');`);
  await holder.line();
  const waiter = here.host();
  const write = waiter.workspace.write('b', 'next');
  expect(await waiter.seen('lease.waiting')).toMatchObject({ holderPid: holder.child.pid });
  // Far from stale, so that only the holder's death can free it.
  utimesSync(here.lock(), new Date(), new Date(Date.now() + 9000));
  holder.tell();
  expect(await holder.ended).toBe('SIGKILL');
  await write;
  expect([Object.keys(here.tree()), here.text('a')]).toEqual([['a', 'b'], 'old']);
});

test('a holder that froze at the last moment cannot finish its write; and its signals stay its own', async () => {
  const here = place();
  const frozen = here.process(`signalBefore('/a', 'SIGSTOP');
    console.log(await workspace.write('a', 'stale').catch((error) => error.code));
    console.log(process.listenerCount('SIGTERM'), Symbol.for('graceful-fs.queue') in fs);
    process.once('SIGINT', () => setImmediate(() => process.exit(7)));
    process.kill(process.pid, 'SIGINT'); await told();`);
  await frozen.line();
  utimesSync(here.lock(), 0, 0);
  await here.host().workspace.write('a', 'fresh');
  // It may stop itself later than this, so it is woken until it answers.
  const waking = setInterval(() => frozen.child.kill('SIGCONT'), 20);
  const answer = await frozen.line().finally(() => clearInterval(waking));
  expect([answer, here.text('a')]).toEqual(['LEASE_LOST', 'fresh']);
  expect([await frozen.line(), await frozen.ended]).toEqual(['0 false', 7]);
});
