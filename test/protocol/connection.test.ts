import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { PassThrough } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ThreadBudget } from '../../src/base/thread-budget.js';
import { Connection } from '../../src/protocol/rpc/connection.js';

function connected(peer = {}) {
  const pipes = { stdin: new PassThrough(), stdout: new PassThrough() };
  const connection = new Connection(pipes, {
    extension: 'peer',
    frameBytes: 2 ** 20,
    budget: new ThreadBudget(),
    ...peer,
  });
  const lines = createInterface({ input: pipes.stdin });
  const send = (...frames) =>
    pipes.stdout.write(frames.map((frame) => `${JSON.stringify({ jsonrpc: '2.0', ...frame })}\n`).join(''));
  return { connection, lines, send };
}

test('each of many requests gets its own answer, once and in any order, also after the ids start again', async () => {
  const ids = Array.from({ length: 1000 }, (_, index) => index + 1);
  const { connection, send } = connected();
  const property = fc.asyncProperty(fc.shuffledSubarray(ids, { minLength: ids.length }), async (order) => {
    expect(connection.nextId).toBe(1);
    const answers = ids.map(() => connection.request('ask', '{}').catch((error) => -error.code));
    for (const id of order) {
      send(id % 7 === 0 ? { id, error: { code: -id, message: 'no' } } : { id, result: id });
      if (id !== order.at(-1)) send({ id, result: 'again' });
    }
    expect(await Promise.all(answers)).toEqual(ids);
    expect(ids.filter((id) => connection.abandon(id, new Error('late')))).toEqual([]);
    connection.restartIds();
  });
  await fc.assert(property, { seed: 1, numRuns: 5 });
});

test('a request that is never answered is forgotten when it is given up', async () => {
  const { connection } = connected();
  const answer = connection.request('ask', '{}');
  const error = new Error('too late');
  expect([connection.abandon(1, error), connection.abandon(1, error)]).toEqual([true, false]);
  await expect(answer).rejects.toBe(error);
});

test("nothing overtakes a peer's request, and it is answered under its own id", async () => {
  const seen: string[] = [];
  const { connection, lines, send } = connected({
    request: async (method) => (seen.push(method), 'served'),
    notification: (method) => seen.push(method) > 0,
  });
  const answer = connection.request('ask', '{}').then(() => seen.push('answer'));
  await once(lines, 'line');
  await setImmediate();
  const reply = once(lines, 'line');
  send({ id: 'a', method: 'request' }, { method: 'notification' }, { id: 1, result: null });
  await answer;
  expect(seen).toEqual(['request', 'notification', 'answer']);
  expect(JSON.parse((await reply)[0])).toEqual({ jsonrpc: '2.0', id: 'a', result: 'served' });
});
