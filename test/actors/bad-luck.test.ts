import { execFileSync, spawn } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { PassThrough } from 'node:stream';
import { expect, onTestFinished, test, vi } from 'vitest';
import { SimulatedClock } from 'xstate';
import { createCatalog } from '../../src/entries/catalog.js';
import { createProcessLauncher } from '../../src/entries/index.js';
import { kill, puppet, say } from '../generations/puppet.js';
import { plainExtension, scratch, sdkExtension } from '../support/extensions.js';
import { isRunning, rejection, startedHost, testHost } from '../support/hosts.js';
import { needs } from '../support/programs.js';

const required = { runtime: { required: true } };
const patiently = { timeout: 20_000, interval: 10 };
const block = (ms: number) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

/** A host in a process of its own, with few descriptors. `exhaust()` takes all, and returns what gives them back. */
function hostProcess(extensions: { path: string }[], options: object, body: string) {
  const root = scratch();
  const all = { extensions: extensions.map(({ path }) => path), home: 'home', timeouts: { graceMs: 60_000 } };
  writeFileSync(
    join(root, 'host.mjs'),
    `import { closeSync, openSync } from 'node:fs';
     import { createHost } from 'pillion';
     const print = (value) => console.log(JSON.stringify(value));
     const host = createHost(${JSON.stringify({ ...all, ...options })});
     const next = (test) => new Promise((resolve) => host.events$.subscribe((it) => test(it) && resolve(it)));
     const status = () => host.snapshot().extensions[0];
     const taken = [];
     const take = () => { try { for (;;) taken.push(openSync('/dev/null')); } catch {} };
     function exhaust() {
       take();
       const again = setInterval(take, 1);
       return () => (clearInterval(again), taken.splice(0).forEach((fd) => closeSync(fd)));
     }
     ${body}`,
  );
  const child = spawn('/bin/sh', ['-c', 'ulimit -n 128; exec "$0" host.mjs', process.execPath], {
    cwd: root,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return { child, printed: async () => JSON.parse((await lines.next()).value) };
}

test.each([
  ['outlasts', 2200],
  ['all but outlasts', 1990],
])("a stall of the host's thread that %s the start budget is excused", async (_, ms) => {
  const made = testHost([puppet('a', required)], { timeouts: { startMs: 2000 } });
  void made.next('sidecar.spawned').then(() => block(ms));
  expect((await made.host.start()).started).toEqual(['a']);
});

test("a stall of the host's thread is excused in a call's wait for two restarts", async () => {
  const guards = ['a', 'b'].map((name) => puppet(name, { runtime: { required: true, timeoutMillis: 2000 } }));
  const made = await startedHost(guards);
  await Promise.all([kill(made, 'a', 'restarting'), kill(made, 'b', 'restarting')]);
  const answer = say(made.host);
  await new Promise(setImmediate);
  block(2200);
  expect(await answer).toBe('hi a1 b1');
});

test('a guard that crashes while the host has no descriptors comes back, at no cost to its budget', async () => {
  const { printed } = hostProcess(
    [puppet('guard', required)],
    { restart: { maxRestarts: 1 } },
    `await host.start();
     const release = exhaust();
     process.kill(status().pid, 'SIGKILL');
     const ended = next(({ state }) => state === 'ready' || state === 'stopped');
     await Promise.race([ended, next(({ error }) => /EMFILE/.test(error?.message))]);
     release();
     await ended;
     print([status(), host.snapshot().generation]);`,
  );
  expect(await printed()).toMatchObject([{ state: 'ready', restarts: 1 }, 1]);
});

test('a host that had no descriptors at its first start, or at the first use of a feature, works later', async () => {
  const { printed } = hostProcess(
    [puppet('a', required)],
    {},
    `const outcomes = [];
     for (const work of [() => host.start(), () => host.workspace.readText('host.mjs')]) {
       const release = exhaust();
       outcomes.push(await work().then(() => 'ok', ({ message }) => message));
       release();
       outcomes.push(await work().then(() => 'ok', ({ message }) => message));
     }
     print(outcomes);`,
  );
  const cause = expect.stringContaining('EMFILE');
  expect(await printed()).toEqual([cause, 'ok', cause, 'ok']);
});

test.each(['EAGAIN', 'ENOMEM', 'ENFILE', 'ETXTBSY'])(
  'a first spawn that meets %s is repeated',
  async (code) => {
    const real = createProcessLauncher();
    let refusals = 2;
    const launcher = (spec) => {
      if (refusals-- > 0) throw Object.assign(new Error(`spawn ${code}`), { code });
      return real(spec);
    };
    expect((await startedHost([puppet('a')], { launcher })).report.started).toEqual(['a']);
  },
);

/** A machine that has no processes to spare while `isShort`, with a clock that runs while `until` waits. */
function shortMachine(lastWords?: string) {
  const [real, clock] = [createProcessLauncher(), new SimulatedClock()];
  const machine = { isShort: false };
  const launcher = (spec) => {
    if (!machine.isShort) return real(spec);
    const error = Object.assign(new Error('spawn EAGAIN'), { code: 'EAGAIN' });
    if (lastWords === undefined) throw error;
    const [stdin, stdout, stderr] = [
      new PassThrough(),
      new PassThrough().end(),
      new PassThrough().end(lastWords),
    ];
    return { stdin, stdout, stderr, exited: Promise.resolve({ error }), kill() {} };
  };
  const until = (isOver) => vi.waitUntil(() => isOver() || (clock.increment(500), false), patiently);
  const options = { clock, launcher, health: { intervalMs: 0 }, timeouts: { startMs: 1e9, graceMs: 1000 } };
  return Object.assign(machine, { options, until });
}

test.each([undefined, 'cannot fork'])(
  'an optional extension whose first start outlasts a shortage comes up by itself, with stderr %s',
  async (lastWords) => {
    const machine = shortMachine(lastWords);
    const made = testHost([puppet('a')], machine.options);
    machine.isShort = true;
    void made.host.start();
    await machine.until(() => made.status('a')?.state === 'stopped');
    machine.isShort = false;
    await machine.until(() => made.status('a').state === 'ready' && made.host.snapshot().generation > 1);
    expect(await say(made.host)).toBe('hi a1');
  },
);

/** A guard crashes with changed files, and a shortage fails two recoveries. Resolves after the third. */
async function recoveredAfterShortage(edit = (_guard) => {}) {
  const [machine, guard, other] = [shortMachine(), puppet('guard', required), puppet('other')];
  const made = await startedHost([guard, other], machine.options);
  const recoveries = () =>
    made.events.filter((it) => it.type === 'reload.finished' && it.cause === 'recovery');
  guard.become('guard2');
  other.become('other2');
  machine.isShort = true;
  process.kill(made.status('guard').pid!, 'SIGKILL');
  await machine.until(() => recoveries().length === 2);
  edit(guard);
  machine.isShort = false;
  await machine.until(() => recoveries().length === 3);
  return { ...made, clock: machine.options.clock };
}

test('a recovery that a shortage fails is tried again, and restarts no other', async () => {
  expect(await say((await recoveredAfterShortage()).host)).toBe('hi guard2 other1');
});

test('it is given up once it fails for a lasting cause', async () => {
  const { status, events, clock } = await recoveredAfterShortage((guard) =>
    guard.write('index.mjs', 'process.exit(7)'),
  );
  expect(status('guard').error?.message).toContain('code 7');
  const known = events.length;
  clock.increment(60_000);
  expect(events.slice(known)).toEqual([]);
});

test('an edit that the watcher saw during a shortage is served after it', async () => {
  const [machine, a] = [shortMachine(), puppet('a')];
  const made = await startedHost([a], { ...machine.options, watch: true });
  const hasEnded = (status) => () =>
    made.events.some(({ cause, report }) => cause === 'watch' && report?.status === status);
  machine.isShort = true;
  a.become('a2');
  await machine.until(hasEnded('rolled-back'));
  machine.isShort = false;
  await machine.until(hasEnded('committed'));
  expect(await say(made.host)).toBe('hi a2');
});

const script =
  (text: string, mode = 0o755) =>
  (file: string) =>
    writeFileSync(file, text, { mode });

test.each([
  ['a missing interpreter', script('#!/no/such/python\n'), /#! line names "\/no\/such\/python"/],
  ['one that env does not find', script('#!/usr/bin/env no-such-python\n'), /#! line names "no-such-python"/],
  ['CRLF', script('#!/bin/sh\r\nexit\r\n'), /CRLF/],
  ['CRLF after env', script('#!/usr/bin/env sh\r\nexit\r\n'), /CRLF/],
  ['a byte order mark', script('\uFEFF#!/usr/bin/env node\nconsole.log(1);\n'), /byte order mark/],
  ['no execute bit', script('#!/bin/sh\n', 0o644), /not executable/],
  ['a folder in its place', (file) => mkdirSync(file), /is a folder/],
  ['a link to nothing', (file) => symlinkSync('gone', file), /link/],
])('a command with %s fails saying so, and doctor finds it', async (_, make, cause) => {
  const a = puppet('a', { runtime: { required: true, command: './run', args: [] } });
  make(join(a.path, 'run'));
  expect(await rejection(testHost([a]).host.start())).toMatchObject({
    code: 'SPAWN_FAILED',
    message: expect.stringMatching(cause),
  });
  const findings = await createCatalog({ home: join(scratch(), 'home') }).doctor([a.path]);
  expect(findings).toMatchObject([{ message: expect.stringMatching(cause) }]);
});

test('a variable that is too large for the system is named, and not shown', async () => {
  const env = { BULK: 'x'.repeat(3_000_000) };
  const error = await rejection(testHost([{ path: puppet('a', required).path, env }]).host.start());
  expect(error).toMatchObject({ code: 'SPAWN_FAILED', message: expect.stringMatching(/E2BIG[^]*BULK/) });
  expect(error.message).not.toContain('xxx');
});

test.runIf(process.platform === 'linux')('doctor finds such a variable in a manifest', async () => {
  const a = puppet('a', { runtime: { env: { BULK: 'x'.repeat(200_000) } } });
  const findings = await createCatalog({ home: join(scratch(), 'home') }).doctor([a.path]);
  expect(findings).toMatchObject([{ message: expect.stringContaining('the variable BULK') }]);
});

test.each([
  ['is deleted', () => {}, 'does not exist'],
  ['has become a file', (path) => writeFileSync(path, ''), 'is not a folder'],
])('a restart in a working folder that %s says so', async (_, replace, cause) => {
  const workspaceRoot = join(scratch(), 'workspace');
  mkdirSync(workspaceRoot);
  const a = puppet('a');
  const manifest = {
    name: 'a',
    version: '1.0.0',
    runtime: { command: process.execPath, args: [join(a.path, 'index.mjs')] },
  };
  rmSync(join(a.path, 'pillion.json'));
  a.write('reasonix-plugin.json', JSON.stringify({ apiVersion: 'reasonix.io/plugin/v2', ...manifest }));
  const made = await startedHost([a], { workspaceRoot, restart: { policy: 'on-failure', maxRestarts: 1 } });
  rmSync(workspaceRoot, { recursive: true });
  replace(workspaceRoot);
  const { error } = await kill(made, 'a', 'stopped');
  expect(error!.message).toContain(`${workspaceRoot} ${cause}`);
});

test.each([
  ['shutdown() of the SDK', (work) => sdkExtension('a', `shutdown: ${work}`, { before: fs })],
  [
    'a plain sidecar at EOF',
    (work) => plainExtension('a', 'stays: true', { before: `${fs} process.stdin.on('end', ${work});` }),
  ],
])('after Ctrl-C on the host, %s has its time', async (_, make) => {
  const a = make(
    `async () => { await new Promise((go) => setTimeout(go, 1000)); writeFileSync('.saved', ''); }`,
  );
  const { child, printed } = hostProcess([a], {}, `await host.start(); print(status().pid);`);
  const pid = await printed();
  child.kill('SIGINT');
  await vi.waitUntil(() => !isRunning(pid), patiently);
  expect(existsSync(join(a.path, '.saved'))).toBe(true);
});
const fs = `import { writeFileSync } from 'node:fs';`;

test('sixteen that never shake hands cost one grace in all, at the start and at a reload', async () => {
  const runtime = { command: '/bin/sh', args: ['-c', 'exec sleep 600'] };
  const mutes = Array.from({ length: 16 }, (_, nth) => puppet(`mute${nth}`, { runtime }));
  const clock = new SimulatedClock();
  const made = testHost(mutes, { clock, timeouts: { graceMs: 2000 } });
  for (const begin of [() => made.host.start(), () => made.host.reload({ force: true })]) {
    const staging = made.next('reload.state', ({ state }) => state === 'staging');
    const report = begin();
    await staging;
    clock.increment(2000);
    expect(made.events.findLast(({ type }) => type === 'reload.state')).toMatchObject({ state: 'idle' });
    expect((await report).failed).toEqual([]);
  }
  // A healthy one may be among the last, so their turns come soon.
  for (let turns = 0; turns < 4; turns++) clock.increment(250);
  expect(made.host.snapshot().extensions.map(({ state }) => state)).toEqual(Array(16).fill('initializing'));
});

test('a watchdog that keeps dying is warned of, and still comes back', async () => {
  needs('procps');
  const { child, printed } = hostProcess(
    [plainExtension('a', 'stays: true')],
    {},
    `await host.start(); print(status().pid); print((await next(({ type }) => type === 'warning')).error);`,
  );
  const pid = await printed();
  const known = new Set([pid]);
  const nextWatchdog = () =>
    vi.waitUntil(() => {
      const rows = execFileSync('ps', ['-A', '-o', 'pid=,ppid='], { encoding: 'utf8' }).trim().split('\n');
      const pairs = rows.map((row) => row.trim().split(/\s+/).map(Number));
      const [found] = pairs.find(([it, parent]) => parent === child.pid && !known.has(it)) ?? [];
      return found && known.add(found) && found;
    }, patiently);
  onTestFinished(() => {
    if (isRunning(pid)) process.kill(pid, 'SIGKILL');
  });
  for (let deaths = 0; deaths < 6; deaths++) process.kill(await nextWatchdog(), 'SIGKILL');
  expect(await printed()).toMatchObject({
    code: 'WATCHDOG_FAILED',
    message: expect.stringContaining('SIGKILL'),
  });
  await nextWatchdog();
  child.kill('SIGKILL');
  await vi.waitUntil(() => !isRunning(pid), patiently);
});
