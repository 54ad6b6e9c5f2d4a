import { once } from 'node:events';
import { expect, onTestFinished, test, vi } from 'vitest';
import { injectFault, replayTrace } from '../../src/entries/testing.js';
import { introspect } from '../../visualize/recorder/introspect.js';
import { inspected, ofType } from '../inspect/support.js';
import { appends, onInput, scratch, sdkExtension } from '../support/extensions.js';
import { rejection, testHost } from '../support/hosts.js';
import { debugged, debuggerAt, fakeHost, guard, state, tagger, watched } from './support.js';

const HOURS = 2 * 3_600_000;
const quiet = { health: { intervalMs: 0 } };
const atGuard = { type: 'point', point: 'tool.before' };

test('a held reload keeps the old generation serving for hours, and then commits', async () => {
  const { host, clock, tagged } = await fakeHost([tagger('old')], { health: { intervalMs: 600_000 } });
  const { page, inspector } = await debugged(host);
  await page.breakAt(state('reload.committing'));
  host.fake('tagger').edit(tagger('new'));
  const reload = watched(host.reload());
  expect(await page.nextHeld()).toMatchObject({
    machine: 'reload',
    event: { type: 'sidecar.up', key: 'tagger@2' },
    enters: ['reload.staging.started', 'reload.committing'],
    context: { wards: { 'tagger@1': { role: 'active' } } },
    nextContext: { wards: { 'tagger@1': { role: 'replaced' } } },
  });
  await clock.advance(HOURS);
  expect([await tagged(), reload.isOver]).toEqual(['old', false]);

  // What serves is still looked after.
  host.fake('tagger').processes[0].crash();
  await clock.advance(0);
  await host.waitFor('sidecar.state', ({ key, phase }) => key === 'tagger@1' && phase === 'restarting');

  await page.resume();
  expect(await reload.promise).toMatchObject({ status: 'committed', generation: 2 });
  expect(await tagged()).toBe('new');
  const trace = inspector.trace();
  expect(ofType(trace.records, 'break').map(({ change, label }) => `${change} ${label}`)).toEqual([
    'held reload before committing',
    'released reload before committing',
  ]);
  expect(await replayTrace(trace)).toMatchObject({ ok: true });
});

test('a staged sidecar that is killed at the break is committed, and then restarted', async () => {
  const { host, clock, tagged } = await fakeHost([tagger('old')]);
  const { page } = await debugged(host);
  await page.breakAt(state('reload.committing'));
  host.fake('tagger').edit(tagger('new'));
  const reload = host.reload();
  await page.nextHeld();
  injectFault(host, { kind: 'kill', extension: 'tagger', key: 'tagger@2' });
  expect(await tagged()).toBe('old');
  await page.resume();
  expect((await reload).status).toBe('committed');
  await clock.advance(0);
  expect([await tagged(), host.status('tagger').restarts]).toEqual(['new', 1]);
});

test('a step takes one event, and a breakpoint may be on a transition', async () => {
  const { host } = await fakeHost([tagger('old')]);
  const { page } = await debugged(host);
  await page.breakAt({ type: 'transition', chart: 'reload', transitions: ['reload:reload:0'] });
  const reload = host.reload({ force: true });
  const events: string[] = [];
  while (events.at(-1) !== 'cutover.done') {
    const held = await page.nextHeld();
    events.push(held.event.type);
    await (held.event.type === 'cutover.done' ? page.resume() : page.step(held));
  }
  expect(events.filter((it) => it !== 'sidecar.released')).toEqual([
    'reload',
    'plan.made',
    'sidecar.up',
    'cutover.done',
  ]);
  expect((await reload).status).toBe('committed');
});

test("one extension's start is held past its budget and grace, and its timeouts run again afterwards", async () => {
  const { host, clock } = await fakeHost([tagger('old'), guard], quiet);
  const { page } = await debugged(host);
  await page.breakAt(state('sidecar.initializing'), 'tagger');
  expect((await host.reload({ force: ['guard'] })).status).toBe('committed');

  host.fake('tagger').edit({ starts: 'frozen' });
  const reload = watched(host.reload());
  expect((await page.nextHeld()).machine).toMatch(/^tagger@/);
  await clock.advance(HOURS);
  await page.resume();
  await clock.advance(29_000);
  expect(reload.isOver).toBe(false);
  await clock.advance(20_000);
  expect((await reload.promise).status).toBe('rolled-back');
});

test('a call waits for a guard whose restart is held, and is then judged by it', async () => {
  const { host, clock, bash, ran } = await fakeHost([guard], quiet);
  const { page } = await debugged(host);
  await page.breakAt(state('sidecar.degraded.restarting'));
  host.fake('guard').process.crash();
  await page.nextHeld();
  const [harmful, harmless] = [watched(bash('rm')), watched(bash('ls'))];
  await clock.advance(HOURS);
  expect([harmful.isOver, harmless.isOver]).toEqual([false, false]);
  await page.resume();
  await clock.advance(0);
  expect((await rejection(harmful.promise)).code).toBe('CALL_BLOCKED');
  await harmless.promise;
  expect(ran).toEqual(['ls']);
});

test('a call is stepped from its guard to its tool, is shown redacted, and outlasts its deadline and a drain', async () => {
  const { host, clock, bash, ran } = await fakeHost([guard], quiet);
  const { page, inspector } = await debugged(host);
  await page.breakAt(atGuard);
  const command = 'curl -H "Authorization: Bearer sk-abcdefghijklmnopqrstuvwxyz012345"';
  const call = bash(command, { scope: 'ann' });
  const first = await page.nextHeld();
  expect(first).toMatchObject({ type: 'hook', extension: 'guard', scope: 'ann', payload: { name: 'bash' } });
  await host.reload({ force: true });
  await clock.advance(HOURS);
  await page.step(first);
  const second = await page.nextHeld();
  expect(second).toMatchObject({ type: 'tool', name: 'bash', extension: '(host)' });
  expect(JSON.stringify([first, second])).toMatch(/curl.*curl/);
  expect(JSON.stringify([first, second])).not.toContain('abcdefgh');
  await clock.advance(HOURS);
  expect(ran).toEqual([]);
  await page.resume(second);
  await call;
  expect(ran).toEqual([command]);
  expect(JSON.stringify(inspector.trace())).not.toContain('curl');
});

test('a held call that is aborted, or whose guard is killed, ends and its tool does not run', async () => {
  const { host, bash, ran } = await fakeHost([guard]);
  const { page } = await debugged(host);
  await page.breakAt(atGuard, 'guard');
  const controller = new AbortController();
  const aborted = rejection(bash('ls', { signal: controller.signal }));
  await page.nextHeld();
  controller.abort();
  expect((await aborted).code).toBe('ABORTED');
  const orphaned = rejection(bash('ls'));
  await page.nextHeld();
  injectFault(host, { kind: 'kill', extension: 'guard' });
  expect((await orphaned).message).toContain('injected');
  await page.until(({ held }) => held.length === 0);
  expect(ran).toEqual([]);
});

test('past 64 held calls, the rest go on to their guard', async () => {
  const { host, bash } = await fakeHost([guard]);
  const { page } = await debugged(host);
  await page.breakAt(atGuard);
  const calls = Array.from({ length: 66 }, () => rejection(bash('rm')));
  expect((await calls[65]).code).toBe('CALL_BLOCKED');
  const { held, breakpoints } = await page.until((it) => it.breakpoints[0]?.hits === 66);
  expect([held.length, breakpoints[0].missed]).toEqual([64, 2]);
  await page.resume();
  expect(new Set((await Promise.all(calls)).map(({ code }) => code))).toEqual(new Set(['CALL_BLOCKED']));
});

test('the host, a contribution and the lease can be held too', async () => {
  const extension = sdkExtension('tagger', appends('!'), { runtime: onInput });
  const { host } = testHost([extension]);
  const { page } = await debugged(host);
  await page.breakAt(state('host.starting'));
  const start = host.start();
  expect((await page.nextHeld()).machine).toBe('host');
  await page.resume();
  expect((await start).status).toBe('committed');

  const started: string[] = [];
  const service = (id: string) => ({ start: () => void started.push(id), stop() {} });
  const faked = await fakeHost(
    [{ name: 'sync', contributes: { services: { a: service('a'), b: service('b') } } }],
    {
      workspaceRoot: scratch(),
    },
  );
  const other = (await debugged(faked.host)).page;
  await other.breakAt(state('contribution.running'), 'sync');
  await faked.host.reload({ force: true });
  expect((await other.nextHeld()).machine).toBe('sync@2 services a');
  await other.resume();
  expect((await other.nextHeld()).machine).toBe('sync@2 services b');
  await other.resume();
  expect(started).toEqual(['a', 'b', 'a', 'b']);

  await other.breakAt(state('lease.engaged.releasing'));
  await faked.host.workspace.write('a.txt', 'one');
  await other.nextHeld();
  const write = watched(faked.host.workspace.write('a.txt', 'two'));
  await faked.clock.advance(HOURS / 8);
  expect(write.isOver).toBe(false);
  await other.must({ type: 'debugger.reset' });
  await write.promise;
  expect(await faked.host.workspace.readText('a.txt')).toBe('two');
});

test('a sidecar that was held before it fell asleep stays awake for a call that has come since', async () => {
  let finish = () => {};
  const tools = {
    work: { description: '', run: () => new Promise((resolve) => (finish = () => resolve('done'))) },
  };
  const { host, clock } = await fakeHost([{ name: 'kit', tools }], {
    activation: 'on-demand',
    idleMs: 1_000,
  });
  const { page } = await debugged(host);
  await page.breakAt(state('sidecar.sleeping'));
  while (page.now()?.held.length === 0)
    await Promise.all([clock.advance(1_000), page.breakAt(state('sidecar.sleeping'))]);
  const call = host.invoke('tools', 'work', {});
  await clock.advance(0);
  await page.resume();
  await clock.advance(5_000);
  expect(host.status('kit').state).toBe('ready');
  finish();
  await call;
  while (host.status('kit').phase !== 'asleep')
    await Promise.all([clock.advance(1_000), page.breakAt(state('sidecar.sleeping'))]);
  expect(page.now()?.breakpoints[0].hits).toBe(1);
});

const endings = {
  'the page closes': ({ page }) => page.socket.close(),
  'the inspector closes': ({ inspector }) => inspector.close(),
  'all is released': ({ page }) => page.must({ type: 'debugger.reset' }),
  async 'the page falls silent'({ page }) {
    vi.advanceTimersByTime(5_000);
    await once(page.socket, 'ping');
    vi.advanceTimersByTime(5_000);
  },
};
test.for(Object.keys(endings))('everything is let go when %s', async (ending) => {
  const { host, bash, tagged } = await fakeHost([guard, tagger('old')]);
  const inspector = await inspected(host);
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  const page = await debuggerAt(inspector.url, { autoPong: false });
  await page.breakAt(atGuard);
  await page.breakAt(state('reload.planning'));
  await page.must({ type: 'fault.inject', fault: { kind: 'hang', extension: 'tagger' } });
  await page.must({ type: 'fault.inject', fault: { kind: 'fail-start', extension: 'tagger' } });
  const work = Promise.all([bash('ls'), tagged(), host.reload({ force: true })]);
  await page.until(({ held }) => held.length === 2);
  await endings[ending]({ page, inspector });
  expect((await work).slice(1)).toMatchObject(['old', { status: 'committed' }]);

  const { machines, controls } = introspect(host);
  expect(machines.taps.size).toBe(0);
  for (const { instance } of controls.sidecars()) expect(instance?.front).toBe(instance?.peer);
});

test('host.stop() lets go of everything, and a page that only looks lets go of nothing', async () => {
  const { host, bash } = await fakeHost([guard]);
  const { page, inspector } = await debugged(host);
  await page.breakAt(atGuard);
  await page.breakAt(state('reload.staging'));
  await page.breakAt(state('sidecar.draining'));
  const [call, reload] = [watched(bash('ls')), watched(host.reload({ force: true }))];
  await page.until(({ held }) => held.length === 2);
  const onlooker = await debuggerAt(inspector.url);
  onlooker.socket.close();
  await onlooker.closed;
  await page.breakAt(atGuard);
  expect([call.isOver, reload.isOver]).toEqual([false, false]);
  await host.stop();
  await Promise.allSettled([call.promise, reload.promise]);
  expect(await page.command({ type: 'break.set', place: atGuard })).toMatchObject({
    error: { code: 'HOST_STOPPED' },
  });
});

test('what could never be reached is refused, and under readOnly everything is', async () => {
  const { host } = await fakeHost([guard]);
  const { page } = await debugged(host);
  const refusal = async (place, extension?) =>
    JSON.stringify((await page.command({ type: 'break.set', place, extension }))['error']);
  expect(await refusal({ type: 'point', point: 'tool.befor' })).toContain('tool.before');
  expect(await refusal(state('reload.nowhere'))).toContain('has no state');
  expect(await refusal(state('checkout.paying'))).toContain('takes no breakpoints');
  expect(await refusal(state('host.stopping'))).toContain('never held');
  expect(await refusal(state('reload.idle'), 'guard')).toContain('share');
  expect(await refusal({ type: 'tool' })).toContain('not valid');
  expect(introspect(host).machines.taps.size).toBe(0);

  const looker = (await debugged(host, { readOnly: true })).page;
  for (const command of [
    { type: 'break.set', place: atGuard },
    { type: 'fault.inject', fault: { kind: 'kill', extension: 'guard' } },
  ])
    expect(await looker.command(command)).toMatchObject({ error: { code: 'INSPECTOR_READ_ONLY' } });
  expect([looker.now(), host.status('guard').restarts]).toEqual([undefined, 0]);
});
