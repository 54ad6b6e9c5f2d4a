import { expect, test } from 'vitest';
import { SimulatedClock } from 'xstate';
import { createProcessLauncher, type Launcher } from '../../src/entries/index.js';
import { isRunning, rejection, startedHost, testHost } from '../support/hosts.js';
import { enters, history, linked, puppet, say, says } from './puppet.js';

const required = { runtime: { required: true } };

/** Also has the pids that no event ever shows. */
function countingLauncher() {
  const real = createProcessLauncher();
  const pids: number[] = [];
  const launcher: Launcher = (spec) => {
    const child = real(spec);
    if (child.pid) pids.push(child.pid);
    return child;
  };
  return { launcher, pids };
}

test.each([
  [undefined, 4],
  [2, 2],
])('with parallelStarts %s, %i start at once, and the required go first', async (parallelStarts, places) => {
  const optional = ['a', 'b', 'c', 'd'].map((name) => puppet(name, { gated: true }));
  const guard = puppet('guard', { ...required, gated: true });
  const made = testHost([...optional, guard], { parallelStarts });
  const starting = made.host.start();
  await says(made, 'guard', 'waiting');
  expect(history(made, 'initializing')).toHaveLength(places);
  expect(history(made, 'initializing')[0]).toBe('guard@5 initializing');

  for (const extension of [...optional, guard]) extension.open();
  expect((await starting).started).toHaveLength(5);
  let atOnce = 0;
  for (const step of history(made, 'initializing', 'ready'))
    expect((atOnce += step.endsWith('ready') ? -1 : 1)).toBeLessThanOrEqual(places);
});

test('one budget covers all starts, and the one that used it up is blamed', async () => {
  const { launcher, pids } = countingLauncher();
  const waiter = puppet('waiter', { ...required, top: linked('waiter', 'silent') });
  const silent = puppet('silent', { gated: true, top: linked('silent') });
  const clock = new SimulatedClock();
  const made = testHost([waiter, silent], { launcher, clock });
  const failure = rejection(made.host.start());
  await says(made, 'silent', 'waiting');
  clock.increment(30_000);
  expect(await failure).toMatchObject({ code: 'START_TIMEOUT', extension: 'silent' });
  expect(pids).toHaveLength(1);
  expect(pids.filter(isRunning)).toEqual([]);
});

test('a failed start has the exit code and stderr, leaves no process, and can be tried again', async () => {
  const { launcher, pids } = countingLauncher();
  const guard = puppet('guard', required);
  guard.breakCode();
  const { host } = testHost([puppet('fine'), puppet('slow', { gated: true }), guard], {
    launcher,
    timeouts: { graceMs: 0 },
  });
  const error = await rejection(host.start());
  expect(error).toMatchObject({ code: 'EXTENSION_EXITED', extension: 'guard', details: { exitCode: 3 } });
  expect(error.message).toMatch(/code 3[^]*no good/);
  expect(pids).toHaveLength(3);
  expect(pids.filter(isRunning)).toEqual([]);
  expect((await rejection(say(host))).code).toBe('HOST_NOT_STARTED');
  expect((await rejection(host.reload())).code).toBe('HOST_NOT_STARTED');

  guard.become('guard2');
  expect(await host.start()).toMatchObject({ status: 'committed', generation: 1 });
  expect(await say(host)).toContain('guard2');
});

test.each([
  [`import './missing.mjs';`, /code 1 before its handshake[^]*Cannot find module/, 'Fix the error'],
  ['', /code 0 before its handshake\.$/, 'calls serve()'],
])('an entry file of "%s" gets an error that says what to do', async (source, message, hint) => {
  const a = puppet('a', required);
  a.write('index.mjs', source);
  const error = await rejection(testHost([a]).host.start());
  expect(error.message).toMatch(message);
  expect(error.message).not.toMatch(/at .*node:internal|Node\.js v/);
  expect(error.hint).toContain(hint);
});

test('a missing command fails a required extension, and leaves an optional one out', async () => {
  const ghost = puppet('ghost', { runtime: { command: 'pillion-no-such-program' } });
  const error = await rejection(testHost([{ path: ghost.path, required: true }]).host.start());
  expect(error.code).toBe('SPAWN_FAILED');
  expect(error.message).toContain('pillion-no-such-program');

  const { host, report, status } = await startedHost([ghost, puppet('a')]);
  expect(report).toMatchObject({
    started: ['a'],
    failed: [{ id: 'ghost', error: { code: 'SPAWN_FAILED' } }],
  });
  expect(status('ghost')).toMatchObject({ state: 'stopped', error: { code: 'SPAWN_FAILED' } });
  expect(await say(host)).toBe('hi a1');
});

test('an unreadable manifest fails the start before anything runs, even an optional one', async () => {
  const broken = puppet('broken');
  broken.breakManifest();
  const made = testHost([puppet('a'), broken]);
  expect((await rejection(made.host.start())).code).toBe('MANIFEST_INVALID');
  expect(history(made, 'initializing')).toEqual([]);
});

test('stop() before the start, and twice', async () => {
  const { host } = testHost([puppet('a')]);
  await Promise.all([host.stop(), host.stop()]);
  await host.stop();
  for (const late of [host.start(), host.reload(), say(host)])
    expect((await rejection(late)).code).toBe('HOST_STOPPED');
});

test.each(['planning', 'staging', 'waiting', 'committing'])(
  'stop() during a start that is %s',
  async (at) => {
    const { launcher, pids } = countingLauncher();
    const made = testHost([puppet('a', { ...required, gated: at === 'waiting' })], { launcher });
    // From inside the machine's own step, which is the hardest moment.
    made.host.events$.subscribe((event) => {
      const what = event.type === 'reload.state' ? event.state : event.type === 'log' && event.message;
      if (what === at) void made.host.stop();
    });
    expect((await rejection(made.host.start())).code).toBe('HOST_STOPPED');
    await made.host.stop();
    expect(pids.filter(isRunning)).toEqual([]);
  },
);

test('stop() during staging answers the running and the queued reload, and aborts pins', async () => {
  const { launcher, pids } = countingLauncher();
  const a = puppet('a');
  const made = await startedHost([a], { launcher });
  const pin = made.host.pin();
  a.become('a2', { gated: true });
  const running = made.host.reload();
  await says(made, 'a', 'waiting');
  const queued = made.host.reload();
  await made.host.stop();
  for (const report of [running, queued])
    expect(await report).toMatchObject({ status: 'rolled-back', generation: 1 });
  expect(pin.signal.aborted).toBe(true);
  expect(pids).toHaveLength(2);
  expect(pids.filter(isRunning)).toEqual([]);
});

test('an optional one that never answers costs only the grace, at the start and at every reload', async () => {
  const [mute, guard] = [puppet('mute', { gated: true }), puppet('guard', required)];
  const made = await startedHost([mute, guard], { timeouts: { graceMs: 50, startMs: 600_000 } });
  expect(made.report).toMatchObject({ started: ['guard'], failed: [] });
  expect(made.status('mute').state).toBe('initializing');

  guard.become('guard2');
  expect((await made.host.reload()).started).toEqual(['guard']);
  expect((await made.host.reload({ force: true })).started).toEqual(['guard']);
  expect(await say(made.host)).toBe('hi guard2');
  await made.host.stop();
  expect(made.pids().filter(isRunning)).toEqual([]);
});

test('late ones join with their dependents, by a cutover that rereads no files', async () => {
  const slow = puppet('slow', { gated: true, top: linked('slow') });
  const user = puppet('user', { top: linked('user', 'slow') });
  const guard = puppet('guard', required);
  const made = await startedHost([user, slow, guard], { timeouts: { graceMs: 20 } });
  const pin = made.host.pin();
  guard.breakManifest();

  const joined = made.next('reload.finished', ({ report }) => report.started.includes('user'));
  slow.open();
  expect(await joined).toMatchObject({ cause: 'join', report: { status: 'committed', failed: [] } });
  expect(await say(made.host)).toBe('hi guard1 slow1 user1');
  expect(await say(pin)).toBe('hi guard1');
});

test('a late one that fails takes only its dependents with it', async () => {
  const slow = puppet('slow', { gated: true, top: linked('slow') });
  const user = puppet('user', { top: linked('user', 'slow') });
  const made = await startedHost([slow, user, puppet('guard', required)], { timeouts: { graceMs: 20 } });
  const givenUp = enters(made, 'user', 'stopped');
  process.kill(made.status('slow').pid!, 'SIGKILL');
  expect((await givenUp).error?.code).toBe('DEPENDENCY_FAILED');
  expect(await made.host.intercept('input.receive', { text: 'hi' })).toMatchObject({
    generation: 1,
    skipped: ['slow', 'user'].map((extension) => ({ extension, code: 'EXTENSION_DOWN' })),
  });
  await made.host.stop();
  const warnings = made.events.flatMap((event) => (event.type === 'warning' ? event.error.code : []));
  expect(warnings.toSorted()).toEqual(['DEPENDENCY_FAILED', 'EXTENSION_EXITED']);
});

test('a late one that becomes required is waited for', async () => {
  const slow = puppet('slow', { gated: true, top: linked('slow') });
  const made = await startedHost([slow], { timeouts: { graceMs: 20 } });
  const guard = puppet('guard', { ...required, top: linked('guard', 'slow') });
  const reload = made.host.reload({ extensions: [slow.path, guard.path] });
  await enters(made, 'slow', 'initializing');
  slow.open();
  expect((await reload).status).toBe('committed');
  expect(await say(made.host)).toBe('hi guard1 slow1');
});
