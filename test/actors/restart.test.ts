import { expect, test, vi } from 'vitest';
import { SimulatedClock } from 'xstate';
import { backoffMs } from '../../src/actors/sidecar/sidecar-logic.js';
import { defaults } from '../../src/host/options.js';
import { enters, history, kill, puppet, say, says } from '../generations/puppet.js';
import { appends, onInput, sdkExtension } from '../support/extensions.js';
import { freeze, isRunning, rejection, startedHost } from '../support/hosts.js';

const required = { runtime: { required: true } };

/** Simulated time, which also tells when something begins to wait. */
class Clock extends SimulatedClock {
  readonly waits: number[] = [];

  override setTimeout(callback: () => void, ms: number) {
    this.waits.push(ms);
    return super.setTimeout(callback, ms);
  }

  /** Lets a wait of this length pass, as soon as there is one. */
  async pass(ms: number) {
    await vi.waitUntil(() => this.waits.includes(ms), { timeout: 20_000, interval: 5 });
    this.waits.length = 0;
    this.increment(ms);
  }
}

test.each([true, false])(
  'a killed sidecar is back for the next call, without a reload (required: %s)',
  async (it) => {
    const made = await startedHost([puppet('a', { runtime: { required: it } })]);
    await kill(made, 'a', 'restarting');
    expect(made.status('a')).toMatchObject({ state: 'degraded', error: { details: { signal: 'SIGKILL' } } });
    expect(await say(made.host)).toBe('hi a1');
    expect(made.host.snapshot()).toMatchObject({
      generation: 1,
      extensions: [{ state: 'ready', restarts: 1 }],
    });
    expect(made.status('a').error).toBeUndefined();
  },
);

test('a call that was in flight at a crash is never retried', async () => {
  const made = await startedHost([puppet('a', required)]);
  expect((await rejection(say(made.host, 'crash a'))).code).toBe('EXTENSION_EXITED');
  expect(await say(made.host)).toBe('hi a1');
  expect(made.events.filter((event) => event.type === 'log' && event.message === 'crashing')).toHaveLength(1);
});

test('a call waits for a required restart only within its timeout; an optional one is skipped', async () => {
  const clock = new SimulatedClock();
  const before = `if (existsSync('.signs/release')) { console.error('stuck'); await until('.signs/open'); }`;
  const [guard, extra] = [
    puppet('guard', { before, runtime: { required: true, timeoutMillis: 4000 } }),
    puppet('extra', { before }),
  ];
  const made = await startedHost([guard, extra], { clock, timeouts: { graceMs: 1000 } });
  for (const it of [guard, extra]) {
    it.release();
    await kill(made, it.name, 'restarting');
    const stuck = says(made, it.name, 'stuck');
    await vi.waitFor(() => (clock.increment(0), expect(made.status(it.name).pid).toBeDefined()), 20_000);
    await stuck;
  }
  const failing = rejection(say(made.host));
  clock.increment(4000);
  expect(await failing).toMatchObject({ code: 'EXTENSION_DOWN', extension: 'guard' });

  const waiting = made.host.intercept('input.receive', { text: 'hi' });
  guard.open();
  expect(await waiting).toMatchObject({
    payload: { text: 'hi guard1' },
    skipped: [{ extension: 'extra', code: 'EXTENSION_DOWN' }],
  });
});

test('one that exits at launch while many call is started one at a time, then given up', async () => {
  const a = puppet('a', {
    ...required,
    before: `if (existsSync('.signs/release')) { console.error('launched'); process.exit(9); }`,
  });
  const made = await startedHost([a], { restart: { maxRestarts: 3, backoffMs: 10 } });
  a.release();
  await kill(made, 'a', 'restarting');
  const errors = await Promise.all(Array.from({ length: 50 }, () => rejection(say(made.host))));
  for (const error of errors) expect(error.message).toMatch(/given up after 3 restarts[^]*code 9/);
  expect(made.events.filter((event) => event.type === 'log')).toHaveLength(3);
  expect(made.status('a')).toMatchObject({ state: 'stopped', restarts: 3 });
  expect(made.pids().filter(isRunning)).toEqual([]);
});

test('the backoff doubles up to its limit, and the window gives the budget back', async () => {
  const clock = new Clock();
  const restart = { maxRestarts: 4, backoffMs: 101, maxBackoffMs: 303, jitter: 0, windowMs: 9999 };
  const made = await startedHost([puppet('a')], { clock, restart });
  const crashAndWait = async (ms: number) => {
    clock.waits.length = 0;
    await Promise.all([kill(made, 'a'), clock.pass(ms)]);
  };
  for (const ms of [0, 101, 202, 303]) await crashAndWait(ms);
  clock.increment(9999);
  await crashAndWait(0);
  expect(made.status('a')).toMatchObject({ state: 'ready', restarts: 5 });
});

test('jitter only shortens a wait, and no count overflows it', () => {
  const waits = (random: number) =>
    [1, 2, 3, 5000].map((nth) => backoffMs(nth, defaults.restart, () => random));
  expect(waits(0)).toEqual([0, 200, 400, 30_000]);
  expect(waits(1)).toEqual([0, 160, 320, 24_000]);
});

test("an entry's policy is over the manifest's, which is over the host's", async () => {
  const byHost = puppet('byHost');
  const byManifest = puppet('byManifest', { runtime: { restart: 'never' } });
  const byEntry = puppet('byEntry', { runtime: { restart: 'never' } });
  const made = await startedHost(
    [byHost, byManifest, { path: byEntry.path, restart: { policy: 'on-failure' } }],
    {
      restart: { policy: 'on-reload' },
    },
  );
  await Promise.all([
    kill(made, 'byHost', 'stopped'),
    kill(made, 'byManifest', 'stopped'),
    kill(made, 'byEntry'),
  ]);
  expect(await made.host.reload()).toMatchObject({ started: ['byHost'], failed: [{ id: 'byManifest' }] });
  expect((await made.host.reload({ force: ['byManifest'] })).started).toEqual(['byManifest']);
});

test('stop() does not wait out a backoff', async () => {
  const made = await startedHost([puppet('a', required)], {
    restart: { backoffMs: 600_000, maxBackoffMs: 600_000 },
  });
  await kill(made, 'a');
  await kill(made, 'a', 'restarting');
  const waiting = rejection(say(made.host));
  await made.host.stop();
  expect((await waiting).code).toBe('HOST_STOPPED');
});

test.each(['hang', 'spin'])(
  'repeated timeouts restart one that does %s, and it stops costing them',
  async (how) => {
    const clock = new Clock();
    const made = await startedHost([puppet('a', { runtime: { timeoutMillis: 777 } })], { clock });
    const call = async () =>
      (await made.host.intercept('input.receive', { text: `${how} a` })).skipped[0]?.code;
    const timeOut = async () =>
      expect((await Promise.all([call(), clock.pass(777)]))[0]).toBe('CALL_TIMEOUT');
    for (let calls = 0; calls < 3; calls++) await timeOut();
    expect((await made.seen('warning')).error.message).toMatch(/"a" did not answer "input.receive"/);
    expect(made.status('a')).toMatchObject({ state: 'degraded', error: { code: 'EXTENSION_UNHEALTHY' } });
    // With the clock standing still, this would never end if it cost any time.
    expect(await call()).toBe('EXTENSION_DOWN');

    await Promise.all([enters(made, 'a', 'ready'), clock.pass(0)]);
    expect(made.pids().filter(isRunning)).toEqual([made.status('a').pid]);
    await timeOut();
    expect(made.status('a')).toMatchObject({ state: 'degraded', restarts: 2 });
  },
);

test('failing probes degrade a sidecar, a passing one brings it back, and more restart it', async () => {
  const clock = new Clock();
  const a = sdkExtension(
    'a',
    `${appends(' a')}, health: () => readFileSync('.signs/health', 'utf8') === 'well'`,
    {
      runtime: onInput,
      before: `import { readFileSync } from 'node:fs';`,
    },
  );
  const made = await startedHost([a], { clock, health: { intervalMs: 1234 } });
  const probesUntil = async (phase: string, health: string, probes: number) => {
    a.write('.signs/health', health);
    const entered = enters(made, 'a', phase);
    while (probes-- > 0) await clock.pass(1234);
    await entered;
  };
  await probesUntil('unhealthy', 'ill', 2);
  expect(made.status('a')).toMatchObject({ state: 'degraded', error: { code: 'EXTENSION_UNHEALTHY' } });
  expect((await made.host.intercept('input.receive', { text: 'hi' })).skipped).toHaveLength(1);

  await probesUntil('ready', 'well', 1);
  expect(made.status('a')).toEqual({ id: 'a', state: 'ready', restarts: 0, pid: made.pids()[0] });
  expect(await say(made.host)).toBe('hi a');

  await probesUntil('restarting', 'ill', 4);
  expect(history(made, 'unhealthy')).toHaveLength(2);
});

test('a frozen sidecar is found by probes alone', async () => {
  const a = sdkExtension('a', appends(' a'), { runtime: onInput });
  const clock = new Clock();
  const made = await startedHost([a], { clock, health: { intervalMs: 1234, timeoutMs: 567 } });
  freeze(made.status('a').pid!);
  for (let probes = 0; probes < 4; probes++) {
    await clock.pass(1234);
    await clock.pass(567);
  }
  await Promise.all([enters(made, 'a', 'ready'), clock.pass(0)]);
  expect(await say(made.host)).toBe('hi a');
});

test('a drain is warned of after a minute, naming what holds it, and ends at its limit', async () => {
  const clock = new SimulatedClock();
  const made = await startedHost([puppet('a')], { clock });
  const pin = made.host.pin();
  await made.host.reload({ force: true });
  clock.increment(60_000);
  const { error } = await made.seen('warning');
  expect(error).toMatchObject({
    code: 'DRAIN_SLOW',
    extension: 'a',
    message: expect.stringContaining('a pin'),
  });
  expect(await say(pin)).toBe('hi a1');
  clock.increment(3_540_000);
  expect((await rejection(say(pin))).code).toBe('DRAIN_EXPIRED');
});

test('a stop-first handover gives up on a call that does not end, and nothing changes', async () => {
  const clock = new SimulatedClock();
  const db = puppet('db', { runtime: { stopFirst: true } });
  const made = await startedHost([db], { clock });
  const held = say(made.host, 'hold db');
  await says(made, 'db', 'holding');
  const reload = made.host.reload({ force: true });
  await made.next('reload.state', ({ state }) => state === 'staging');
  const waiting = say(made.host);
  clock.increment(30_000);
  expect(await reload).toMatchObject({
    status: 'rolled-back',
    stopped: [],
    failed: [{ error: { code: 'STOP_FIRST_BUSY' } }],
  });
  db.release();
  expect(await Promise.all([held, waiting])).toEqual(['hold db db1', 'hi db1']);
});
