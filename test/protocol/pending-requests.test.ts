import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PendingRequests } from '../../src/protocol/rpc/pending-requests.js';

const ids = Array.from({ length: 1000 }, (_, index) => index + 1);

test('each of many requests gets its own answer, once and in any order, also after the ids start again', async () => {
  const requests = new PendingRequests();
  const property = fc.asyncProperty(fc.shuffledSubarray(ids, { minLength: ids.length }), async (order) => {
    const answers = ids.map(() => requests.add('ask').catch((error) => -error.code));
    expect(requests.ids()).toEqual(ids);
    for (const id of order) {
      const answer = id % 7 === 0 ? { error: { code: -id, message: 'no' } } : { result: id };
      expect([requests.settle(id, answer), requests.settle(id, answer)]).toEqual([true, false]);
    }
    expect(await Promise.all(answers)).toEqual(ids);
    expect(requests.size).toBe(0);
    requests.restartIds();
  });
  await fc.assert(property, { seed: 1, numRuns: 5 });
});
