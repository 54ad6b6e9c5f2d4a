import { expect, test } from 'vitest';
import type { Loose } from '../host/puppet.js';
import { driven } from './driver.js';

test('a burst of calls is served whole, and in its order', async () => {
  let running = 0;
  const began: number[] = [];
  const operations = {
    async getTask({ number }: Loose) {
      began.push(running++);
      await new Promise(setImmediate);
      running--;
      return { workflow: 'demo', number, path: '', status: 'pending' };
    },
  };
  const { all } = await driven({}, { productize: { operations } });
  const numbers = Array.from({ length: 200 }, (_, at) => at + 1);
  const tasks = await all(numbers.map((number) => ['host.tasks.get', { workflow: 'demo', number }]));
  expect(tasks.map(({ number }) => number)).toEqual(numbers);
  // A machine that stalls may make one step aside.
  expect(began.filter((others) => others > 0).length).toBeLessThan(10);
});

test('a call that waits holds up no later one, and one that nobody awaits is done before the shutdown', async () => {
  let begin = () => {};
  const operations = {
    startRun: () => new Promise<void>((resolve) => (begin = resolve)),
    publishEvent: () => (begin(), {}),
  };
  const { all, host, tree } = await driven(
    {
      hooks: ['run.post_shutdown'],
      onHook: `() => { call('host.artifacts.write', { path: 'bye' }); }`,
      members: 'shutdown(_, { id }) { send({ id, result: {} }); process.nextTick(process.exit); }',
    },
    { productize: { operations } },
  );
  const answers = await all([
    ['host.runs.start', { runtime: { run_id: 'child' } }],
    ['host.events.publish', { kind: 'go' }],
  ]);
  expect(answers).toMatchObject([{ run_id: 'child' }, {}]);

  host.emit('run.post_shutdown', {});
  await host.stop();
  expect(tree()).toEqual(['bye']);
});

test('a slow call that nobody awaits ends before the shutdown is asked for', async () => {
  const order: string[] = [];
  let finish = () => {};
  const operations = {
    startRun: () => new Promise<void>((resolve) => (finish = resolve)).then(() => order.push('slow call')),
    // It is served only once the call before it has stepped aside.
    publishEvent: () => (void setTimeout(finish, 100), {}),
  };
  const { host, events } = await driven(
    {
      hooks: ['run.post_shutdown'],
      onHook: `() => { call('host.runs.start', { runtime: {} }); call('host.events.publish', { kind: 'go' }); }`,
      members: 'shutdown(_, { id }) { send({ id, result: {} }); process.nextTick(process.exit); }',
    },
    { productize: { operations } },
  );
  host.emit('run.post_shutdown', {});
  await host.stop();
  expect(events.filter(({ type }) => type === 'service.finished').map(({ error }) => error)).toEqual([
    undefined,
    undefined,
  ]);
  expect(order).toEqual(['slow call']);
});
