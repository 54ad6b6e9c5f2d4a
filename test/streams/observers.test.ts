import { expect, test } from 'vitest';
import { SimulatedClock } from 'xstate';
import { observerLimits } from '../../src/actors/sidecar/observer-queue.js';
import { Puppet, settle, started } from '../host/puppet.js';

const runtime = { intercepts: ['frontend.event', 'tool.before'] };
const acknowledging = (more = {}) => ({ pillion: { features: ['observe'], ...more } });
const numbers = (count: number) => Array.from({ length: count }, (_, index) => String(index));
const texts = (peer: Puppet, method = 'extension/event') =>
  peer.paramsOf(method).map(({ payload }) => payload?.text);
function emit(host, count: number) {
  for (const text of numbers(count)) host.emit('frontend.event', { kind: 'text', text });
}

test('observations arrive once and in order, and those still queued at stop come before the shutdown', async () => {
  const peer = new Puppet('watcher', { runtime });
  const { host } = await started([peer]);
  emit(host, 1000);
  await host.stop();
  expect(texts(peer)).toEqual(numbers(1000));
  expect(peer.frames.at(-1).method).toBe('extension/shutdown');
});

test('emit asks nobody; an intercept tells the final payload, as it was at that moment', async () => {
  const peer = new Puppet('watcher', { runtime }).answers({
    decision: 'replace',
    replacement: { name: 'final' },
  });
  const { host } = await started([peer]);
  host.emit('tool.before', { name: 'emitted' });
  (await host.intercept('tool.before', { name: 'first' })).payload.name = 'changed afterwards';
  await host.flush();
  expect(peer.paramsOf('extension/intercept')).toHaveLength(1);
  expect(peer.paramsOf('extension/event').map(({ payload }) => payload.name)).toEqual(['emitted', 'final']);
});

test('a sidecar that lists what it observes is told nothing else', async () => {
  const hello = acknowledging({ observes: ['frontend.event'] });
  const peer = new Puppet('watcher', { runtime, hello, on: { 'pillion/observe': () => ({}) } });
  const { host } = await started([peer]);
  await host.intercept('tool.before', { name: 'ls' });
  emit(host, 1);
  await host.flush();
  expect(peer.paramsOf('pillion/observe').map(({ event }) => event)).toEqual(['frontend.event']);
});

test('an observer that is stuck stalls nobody, loses only the newest, and the loss is counted', async () => {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  const stuck = new Puppet('stuck', {
    runtime,
    hello: acknowledging(),
    on: { 'pillion/observe': () => opened },
  });
  const { host, warnings } = await started([stuck], { clock: new SimulatedClock() });
  emit(host, 100);
  // These go by reference.
  const filler = 'x'.repeat(observerLimits.bytes / 16);
  for (const text of numbers(120).slice(100))
    host.emit('frontend.event', { kind: 'text', text, detail: filler });
  expect((await host.intercept('tool.before', { name: 'ls' })).skipped).toEqual([]);
  expect(texts(stuck, 'pillion/observe')).toHaveLength(16);
  expect(warnings()).toMatchObject([{ code: 'OBSERVATIONS_DROPPED', extension: 'stuck' }]);

  open({});
  await host.flush();
  expect(texts(stuck, 'pillion/observe')).toEqual([...numbers(100), ...Array(16).fill(undefined)]);
  expect(warnings()[1]?.details).toEqual({ dropped: 5 });
});

test('a flush gives up on a peer that does not read, and the others have had theirs', async () => {
  const [deaf, keen] = [new Puppet('deaf', { runtime }), new Puppet('keen', { runtime })];
  const clock = new SimulatedClock();
  const { host } = await started([deaf, keen], { clock });
  deaf.stdin.pause();
  emit(host, 2000);
  let isFlushed = false;
  const flushed = host.flush().then(() => (isFlushed = true));
  await keen.got('extension/event', 1999);
  await settle();
  expect(isFlushed).toBe(false);
  clock.increment(5000);
  await flushed;
  deaf.stdin.resume();
  await deaf.got('extension/event', 1999);
  expect(texts(deaf)).toEqual(numbers(2000));
});

test('an observer that takes them one at a time has its whole timeout for each', async () => {
  const peer = new Puppet('steady', { runtime: { ...runtime, timeoutMillis: 1000 }, hello: acknowledging() });
  const clock = new SimulatedClock();
  const { host, warnings } = await started([peer], { clock });
  emit(host, 6);
  for (let index = 0; index < 5; index++) {
    const { id } = await peer.got('pillion/observe', index);
    clock.increment(900);
    peer.send({ id, result: {} });
    await peer.roundTrip();
  }
  expect(warnings()).toEqual([]);
  clock.increment(1000);
  await host.flush();
  expect(warnings()).toMatchObject([
    { code: 'CALL_TIMEOUT', message: expect.stringContaining('"frontend.event"') },
  ]);
});
