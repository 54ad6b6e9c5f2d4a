// Paths that need a busy process or a machine short of resources, which the explored surroundings do not have.
import { expect, test, vi } from 'vitest';
import { SimulatedClock, type InspectionEvent } from 'xstate';
import { createProcessLauncher } from '../../src/entries/index.js';
import { enters, history, kill, puppet } from '../generations/puppet.js';
import { onInput, sdkExtension } from '../support/extensions.js';
import { freeze, rejection, startedHost, testHost } from '../support/hosts.js';

const nextTurn = () => new Promise(setImmediate);

export function testTroublePaths(inspect: (event: InspectionEvent) => void) {
  /** A frozen sidecar that has been found out, with one call in flight that ends at 1000 s. */
  async function stalled(way: string, restart = {}) {
    const clock = new SimulatedClock();
    const a = sdkExtension(
      'a',
      `tools: { idle: { description: 'Waits.', run: ({ answers }) => answers ? 'done' : new Promise(() => {}) } },
       intercept: { 'input.receive': () => new Promise(() => {}) }`,
      {
        runtime: { ...onInput, required: true, timeoutMillis: 100 },
        top: { contributes: { tools: ['idle'] } },
      },
    );
    const made = await startedHost([a], { clock, inspect, restart });
    const { pid } = made.status('a');
    const pass = async (ms: number) => (await nextTurn(), clock.increment(ms), nextTurn());
    const probe = async () => (await pass(10_000), pass(5000));
    const call = () =>
      Promise.all([rejection(made.host.intercept('input.receive', { text: '' })), pass(100)]);
    const begin = () =>
      void made.host
        .invoke('tools', 'idle', { answers: way === 'answering' }, { timeoutMs: 1e6 })
        .catch(() => {});
    const steps = {
      probes: [probe, probe, probe, begin, probe],
      answering: [probe, probe, probe, begin, probe],
      calls: [call, begin, call, call],
      'calls while unhealthy': [probe, probe, call, begin, call, call],
    }[way]!;
    freeze(pid!);
    for (const step of steps) await step();
    expect(history(made, 'stalled', 'restarting', 'draining')).toEqual(['a@1 stalled']);
    return { ...made, clock, pass, thaw: () => process.kill(pid!, 'SIGCONT') };
  }

  test.each([
    ['probes', {}, 'restarting'],
    ['calls', { maxRestarts: 0 }, 'draining'],
    ['calls while unhealthy', { policy: 'never' }, 'draining'],
  ])('one that has stalled by %s is killed when its last call ends (%o)', async (way, restart, phase) => {
    const made = await stalled(way, restart);
    const [{ error }] = await Promise.all([enters(made, 'a', phase), made.pass(1e6)]);
    expect(error?.message).toMatch(/health probe|in a row/);
  });

  test.each([
    [{}, 'restarting'],
    [{ maxRestarts: 0 }, 'draining'],
    [{ policy: 'never' }, 'draining'],
  ])('one that has stalled may crash (%o)', async (restart, phase) => {
    const { error } = await kill(await stalled('calls', restart), 'a', phase);
    expect(error?.code).toBe('EXTENSION_EXITED');
  });

  test.each(['answering', 'calls'])(
    'one that has stalled is ready again at any sign of life (%s)',
    async (way) => {
      const made = await stalled(way);
      const ready = enters(made, 'a', 'ready');
      made.thaw();
      if (way === 'calls') await made.pass(10_000);
      expect(await ready).toMatchObject({ restarts: 0 });
    },
  );

  test('one that has stalled is stopped with its host', async () => {
    const made = await stalled('calls');
    const draining = enters(made, 'a', 'draining');
    const stopped = made.host.stop();
    await draining;
    made.thaw();
    await stopped;
    expect(history(made, 'restarting', 'stopped')).toEqual(['a@1 stopped']);
  });

  function shortOfProcesses() {
    const [real, clock, machine] = [createProcessLauncher(), new SimulatedClock(), { refusals: 0 }];
    const launcher = (spec) => {
      if (machine.refusals-- > 0) throw Object.assign(new Error('spawn EAGAIN'), { code: 'EAGAIN' });
      return real(spec);
    };
    // The clock races ahead of a real process, which probes would take for a hang.
    const limits = { restart: { maxRestarts: 1 }, timeouts: { startMs: 1e9 }, health: { intervalMs: 0 } };
    const options = { clock, inspect, launcher, ...limits };
    const made = testHost([puppet('a', { runtime: { required: true } })], options);
    const untilRefused = () =>
      vi.waitUntil(() => (clock.increment(5000), machine.refusals <= 0), { timeout: 20_000, interval: 2 });
    return { ...made, clock, machine, untilRefused };
  }

  test('a first start is postponed five times, and then fails with the cause', async () => {
    const made = shortOfProcesses();
    made.machine.refusals = 6;
    const [error] = await Promise.all([rejection(made.host.start()), made.untilRefused()]);
    expect(error).toMatchObject({ code: 'SPAWN_FAILED', message: expect.stringContaining('EAGAIN') });
  });

  test('a restart is postponed for as long as it takes', async () => {
    const made = shortOfProcesses();
    await made.host.start();
    made.machine.refusals = 20;
    const ready = kill(made, 'a');
    // No time passes until the process is reaped, or the host would take it for one that SIGKILL cannot end.
    await vi.waitUntil(() => (made.clock.increment(0), made.machine.refusals < 20), 20_000);
    await made.untilRefused();
    await vi.waitUntil(() => (made.clock.increment(5000), made.status('a').state === 'ready'), 20_000);
    expect(await ready).toMatchObject({ restarts: 1 });
  });
}
