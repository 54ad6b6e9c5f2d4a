import { expect, test } from 'vitest';
import type { InspectionEvent } from 'xstate';
import type { FakeScript } from '../../src/entries/testing.js';
import { settle } from '../../src/testing/settle.js';
import { IDLE_MS, sleepers } from '../on-demand/sleepers.js';
import { stateOf } from './explore.js';
import { Witness } from './stage.js';

type Launch = 'normally' | 'frozen' | 'crashes' | 'short of files';

const START_MS = 30_000;
/** Asking, the end of stdin, SIGTERM. */
const STAGES_MS = [5_000, 750, 1_000];

/** The ways through the sleep of the sidecar machine, each on a real host. */
export function testSleepPaths(inspect: (event: InspectionEvent) => void) {
  async function subject(script: Partial<FakeScript> = {}, options = {}) {
    const world = sleepers(
      { name: 'subject', tools: { work: { run: () => 'done' } }, ...script },
      { name: 'base' },
    );
    const { fakes, clock } = world;
    const fake = fakes.get('subject');
    const witness = new Witness(inspect);
    let launch: Launch = 'normally';
    const learning = await world.start();
    const stopped = learning.host.stop();
    await settle();
    fake.process.crash();
    await stopped;
    const { host, status } = await world.start({
      ...options,
      inspect: witness.inspect,
      launcher(spec) {
        if (launch === 'short of files') throw Object.assign(new Error('EMFILE'), { code: 'EMFILE' });
        const handle = fakes.launcher(spec);
        if (launch === 'frozen') fake.process.freeze();
        if (launch === 'crashes') fake.process.crash();
        return handle;
      },
    });
    const id = [...witness.snapshots.keys()].find((it) => it.startsWith('subject@'))!;
    const state = () => stateOf({ snapshot: witness.snapshots.get(id) } as never);
    return {
      host,
      clock,
      fake,
      status,
      state,
      /** Resolves to the outcome of a call, once that waits or has ended. */
      async call(how: Launch = 'normally') {
        launch = how;
        const outcome = host.invoke('tools', 'work', {}).then(
          () => 'answered',
          ({ code }) => code,
        );
        await settle();
        return { outcome };
      },
      async expectStop() {
        const stopping = host.stop();
        await clock.advance(20_000);
        await stopping;
        expect([state(), clock.pending]).toEqual(['stopped', 0]);
        expect(fakes.running.filter(({ signals }) => !signals.includes('SIGKILL'))).toEqual([]);
      },
    };
  }

  test('it begins asleep behind what it needs, wakes, and sleeps again', async () => {
    const it = await subject({ needs: ['base'] });
    expect(it.state()).toBe('sleeping.asleep');
    expect(await (await it.call()).outcome).toBe('answered');
    await it.clock.advance(IDLE_MS);
    expect(it.state()).toBe('sleeping.asleep');
    await it.expectStop();
  });

  test('one that will not go to sleep is killed, and one that outlives that is given up', async () => {
    const it = await subject({ unkillable: true });
    await it.call();
    it.fake.process.freeze();
    const states = [];
    for (const ms of [IDLE_MS, ...STAGES_MS, 5_000]) states.push((await it.clock.advance(ms), it.state()));
    const stages = ['asking', 'closingStdin', 'terminating', 'killing'];
    expect(states).toEqual([...stages.map((stage) => `sleeping.fallingAsleep.${stage}`), 'stopped']);
  });

  test('one that is stopped as it falls asleep is asked only once', async () => {
    const it = await subject();
    await it.call();
    it.fake.process.freeze();
    await it.clock.advance(IDLE_MS);
    await it.expectStop();
    expect(it.fake.process.received.filter(({ method }) => method === 'extension/shutdown')).toHaveLength(1);
  });

  test('a stop ends a wake', async () => {
    const it = await subject();
    const { outcome } = await it.call('frozen');
    expect(it.state()).toBe('sleeping.waking');
    await it.expectStop();
    expect(await outcome).toBe('HOST_STOPPED');
  });

  test.each([
    ['frozen', 'START_TIMEOUT'],
    ['crashes', 'EXTENSION_EXITED'],
  ] as const)('a wake that is %s costs a restart, and with none left it rests', async (how, code) => {
    const it = await subject({}, { restart: { maxRestarts: 1 } });
    for (const state of ['sleeping.asleep', 'sleeping.failed.resting']) {
      const { outcome } = await it.call(how);
      await it.clock.advance(START_MS);
      expect([await outcome, it.state(), it.status().error?.code]).toEqual(['EXTENSION_DOWN', state, code]);
    }
    await it.clock.advance(300_000);
    expect(await (await it.call()).outcome).toBe('answered');
  });

  test.each([
    ['frozen', { policy: 'on-reload' }],
    ['crashes', { maxRestarts: 0 }],
  ] as const)('a wake that is %s stops one that may not restart: %j', async (how, restart) => {
    const it = await subject({}, { restart });
    const { outcome } = await it.call(how);
    await it.clock.advance(START_MS);
    expect([await outcome, it.state()]).toEqual(['EXTENSION_DOWN', 'stopped']);
  });

  test.each(['stopped', 'left alone'])('a wake whose process outlives SIGKILL is %s', async (how) => {
    const it = await subject({ unkillable: true });
    await it.call('frozen');
    await it.clock.advance(START_MS);
    expect(it.state()).toBe('sleeping.failed.killing');
    if (how === 'left alone') await it.clock.advance(5_000);
    await it.expectStop();
  });

  test('a wake for which the machine has no resources is put off, and then fails', async () => {
    const it = await subject();
    const { outcome } = await it.call('short of files');
    expect(it.state()).toBe('sleeping.waking');
    await it.clock.advance(10_000);
    expect([await outcome, it.state()]).toEqual(['EXTENSION_DOWN', 'sleeping.asleep']);
    expect(await (await it.call()).outcome).toBe('answered');
  });

  test.each(['retired', 'stopped'])('one whose files have changed is %s', async (how) => {
    const it = await subject();
    it.fake.edit();
    const { outcome } = await it.call('frozen');
    expect(it.state()).toBe('sleeping.outdated');
    if (how === 'retired') it.fake.process.thaw();
    await settle();
    await it.expectStop();
    expect(await outcome).toBe(how === 'retired' ? 'answered' : 'HOST_STOPPED');
  });
}
