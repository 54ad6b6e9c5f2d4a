import { expect, test } from 'vitest';
import { SimulatedClock } from '../../src/entries/testing.js';
import { Puppet, started } from '../host/puppet.js';
import { collect, rejection, startedHost } from '../support/hosts.js';
import { plainExtension } from '../support/extensions.js';

const call = (n: number) => ({ name: 'bash', arguments: `{"n":${n}}` });
const numbers = (count: number) => Array.from({ length: count }, (_, n) => n);

/** Like Reasonix's SDK for Go: 32 places for all messages, each freed after its answer. It prints what it observes. */
function limitedPeer() {
  const guard = plainExtension('guard', '', {
    runtime: { intercepts: ['tool.before'], capabilities: ['providers'] },
  });
  guard.write(
    'index.mjs',
    `import { createInterface } from 'node:readline';
     import { setTimeout as work } from 'node:timers/promises';
     const send = (frame) => console.log(JSON.stringify({ jsonrpc: '2.0', ...frame }));
     const providers = [{ ref: 'plugin/guard/a/b' }];
     const observed = [];
     const handlers = {
       'extension/initialize': () => ({ protocolVersion: '2', name: 'guard', version: '1', stateSchemaVersion: 0, providers }),
       'extension/provider/catalog': () => ({ providers }),
       'extension/intercept': ({ payload }) =>
         work(10, { decision: 'block', reason: payload.name === 'report' ? observed.join() : payload.arguments }),
       'extension/event': ({ payload }) => work(10, observed.push(JSON.parse(payload.arguments || '{}').n)),
       'extension/provider/stream/open': ({ streamId }) => {
         send({ method: 'extension/provider/stream/chunk', params: { streamId, seq: 1, chunk: { type: 'text', text: 'hi' } } });
         send({ method: 'extension/provider/stream/end', params: { streamId, lastSeq: 1 } });
         return { accepted: true };
       },
     };
     let taken = 0;
     createInterface({ input: process.stdin }).on('line', async (line) => {
       const { id, method, params } = JSON.parse(line);
       if (taken === 32) return id && send({ id, error: { code: -32099, message: 'server busy' } });
       taken++;
       const result = await handlers[method]?.(params);
       if (id) send(result ? { id, result } : { id, error: { code: -32601, message: 'unknown' } });
       taken--;
     });`,
  );
  return guard;
}

test('calls, streams and observations beyond what a peer serves at once are queued, and all arrive', async () => {
  const { host, events } = await startedHost([limitedPeer()]);
  const answers = Promise.all(numbers(100).map((n) => host.intercept('tool.before', call(n))));
  const chunks = collect(host.stream('plugin/guard/a/b', { messages: [] }));
  for (const n of numbers(100)) host.emit('tool.before', call(100 + n));
  expect((await answers).map(({ reason }) => reason)).toEqual(numbers(100).map((n) => call(n).arguments));
  expect(await chunks).toEqual([{ type: 'text', text: 'hi' }]);

  await host.flush();
  const { reason = '' } = await host.intercept('tool.before', { name: 'report' });
  expect(
    reason
      .split(',')
      .map(Number)
      .sort((a, b) => a - b),
  ).toEqual(numbers(200));
  expect(events.filter(({ type }) => type === 'warning')).toEqual([]);
});

test('a call for which no place comes free is refused, and is not taken for a hang', async () => {
  const guard = new Puppet('guard', { runtime: { intercepts: ['tool.before'] } });
  guard.answers((_, { id }) => void guard.send({ id, error: { code: -32099, message: 'server busy' } }));
  const clock = new SimulatedClock();
  const { host, status } = await started([guard], { clock });
  const refusals = Promise.all(numbers(5).map((n) => rejection(host.intercept('tool.before', call(n)))));
  await guard.got('extension/intercept', 5);
  await guard.roundTrip();
  await clock.advance(5_000);
  // At most one is with the peer at that moment.
  const busy = (await refusals).filter(({ code }) => code === 'EXTENSION_BUSY');
  expect(busy.length).toBeGreaterThanOrEqual(4);
  expect([busy[0]!.extension, status('guard').restarts]).toEqual(['guard', 0]);
});

test('a peer that ignores the probe still gets every observation', async () => {
  const on = { 'extension/provider/stream/cancel': () => undefined };
  const observer = new Puppet('observer', { runtime: { intercepts: ['tool.before'] }, on });
  const { host } = await started([observer]);
  for (const n of numbers(100)) host.emit('tool.before', call(n));
  expect((await observer.got('extension/event', 99)).params.payload).toEqual(call(99));
  expect(observer.paramsOf('extension/provider/stream/cancel')).toHaveLength(1);
});
