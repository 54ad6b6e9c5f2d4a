import { describe, expect, test } from 'vitest';
import type { AnyActorRef } from 'xstate';
import { reloadMachine, sidecarMachine } from '../../src/entries/machines.js';
import { Coverage } from './coverage.js';
import { shortestOfEach, titled } from './explore.js';
import { playReloadPath } from './play-reload.js';
import { reloadPaths } from './reload-paths.js';
import { playSidecarPath, sidecarPaths } from './sidecar-paths.js';
import { testSleepPaths } from './sleep-paths.js';
import { inMemory, nothingLeft } from './stage.js';
import { testStopPaths } from './stop-paths.js';
import { testTroublePaths } from './trouble-paths.js';

const coverage = new Coverage();

describe('the sidecar machine keeps P1 to P8 along', () => {
  const paths = shortestOfEach([...sidecarPaths(false), ...sidecarPaths(true)]);
  test.each(titled(paths))('%s', async (_, path) => {
    expect(await playSidecarPath(path, inMemory, coverage.inspect)).toEqual(nothingLeft);
  });
});

describe('a reload has the expected outcome, and keeps P1 to P8, along', () => {
  const paths = shortestOfEach(reloadPaths());
  test.each(titled(paths))('%s', async (_, path) => {
    expect(await playReloadPath(path, inMemory, coverage.inspect)).toEqual(nothingLeft);
  });
});

describe('the sidecar machine in trouble:', () => {
  testTroublePaths(coverage.inspect);
  testStopPaths(['events.read'], coverage.inspect);
});

describe('the sidecar machine in its sleep:', () => {
  testSleepPaths(coverage.inspect);
});

// A host itself sends neither, but whoever runs the machine from `pillion/machines` may.
test('a reload machine that is stopping ignores another stop, and a reload', async () => {
  let root: AnyActorRef | undefined;
  const stage = inMemory([{ name: 'guard' }], {
    inspect(event) {
      if ((event.actorRef as AnyActorRef).id === 'reload') root = event.actorRef as AnyActorRef;
      coverage.inspect(event);
    },
  });
  stage.reload();
  await stage.clock.advance(0);
  stage.stop();
  const stopping = root!.getSnapshot();
  for (const type of ['stop', 'reload']) root!.send({ type });
  expect(root!.getSnapshot()).toMatchObject({ value: 'stopping', context: stopping.context });
  await stage.end();
});

// No format on the native wire changes its offer. test/ports has one that does.
test('a changed offer makes one cutover, which starts and stops nothing', async () => {
  let root: AnyActorRef | undefined;
  const states: unknown[] = [];
  const stage = inMemory([{ name: 'guard' }], {
    inspect(event) {
      if ((event.actorRef as AnyActorRef).id === 'reload') root = event.actorRef as AnyActorRef;
      coverage.inspect(event);
    },
  });
  stage.reload();
  await stage.clock.advance(0);
  stage.processes('guard')[0]!.thaw();
  await stage.clock.advance(0);
  const { wards } = root!.getSnapshot().context;
  root!.subscribe(({ value }) => states.push(value));
  root!.send({ type: 'offer.changed' });
  expect(states).toEqual(['committing', 'idle']);
  expect(root!.getSnapshot().context).toMatchObject({ wards, offerChanged: false });
  await stage.end();
});

test('a replaced sidecar that crashes under a pin is retired if its files have changed', async () => {
  const stage = inMemory([{ name: 'guard', required: true }], { inspect: coverage.inspect });
  const bringUp = async () => {
    await stage.clock.advance(0);
    stage.processes('guard').at(-1)!.thaw();
    await stage.clock.advance(0);
  };
  stage.reload();
  await bringUp();
  stage.pin();
  stage.edit('guard');
  stage.reload();
  await bringUp();
  stage.processes('guard')[0]!.crash();
  await bringUp();
  await stage.check();
  expect(stage.processes('guard')).toHaveLength(2);
  expect(await stage.end()).toEqual(nothingLeft);
});

// Last, as it sums up the tests above. For a new transition, give the machine's surroundings a way to bring it about.
test.each([sidecarMachine, reloadMachine])(
  'those paths took hosts through every state and transition of $id',
  (machine) => {
    expect(coverage.of(machine).missing).toEqual([]);
  },
);
