import { expect, test, vi } from 'vitest';
import type { BusEvent, Host } from '../../src/entries/index.js';
import { observerLimits } from '../../src/actors/sidecar/observer-queue.js';
import { productizeExtension } from '../productize/peer.js';
import { sdkExtension } from '../support/extensions.js';
import { rejection, startedHost, testHost } from '../support/hosts.js';

const both = { runtime: { capabilities: ['events.read', 'events.publish'] } };
/** Tells the host what it heard, and in which version of its code. */
const reports = (version = 1) =>
  `events: { 'note.*': ({ kind, payload }, ctx) => ctx.publish('heard', [kind, payload, ${version}]) }`;

function listen(host: Pick<Host, 'subscribe'>, kinds: string | string[], scope?: string) {
  const heard: BusEvent[] = [];
  host.subscribe(kinds, (event) => heard.push(event), { scope });
  return heard;
}
const payloads = (heard: BusEvent[]) => heard.map(({ payload }) => payload);

test("the host's listeners hear their kinds and scopes in one order, whatever one of them does", async () => {
  const { host, events } = testHost([]);
  host.subscribe('a', () => host.publish('b'));
  const stop = host.subscribe('*', () => Promise.reject(new Error('boom')));
  const [all, some, scoped] = [listen(host, '*'), listen(host, ['b', 'c.*']), listen(host, '*', 'ann')];

  expect(host.publish('a', { n: 1 })).toBe(1);
  stop();
  await host.start();
  host.publish('c.x', null, { scope: 'bob' });
  const pin = host.pin({ scope: 'ann' });
  pin.publish('c.y');
  pin.release();

  expect(all[0]).toEqual({ kind: 'a', payload: { n: 1 }, seq: 1, at: expect.any(Number), generation: 0 });
  expect([all, some, scoped].map((heard) => heard.map(({ seq }) => seq))).toEqual([
    [1, 2, 3, 4],
    [2, 3, 4],
    [1, 2, 4],
  ]);
  expect(events.flatMap((it) => (it.type === 'warning' ? it.error.code : []))).toEqual([
    'LISTENER_FAILED',
    'LISTENER_FAILED',
  ]);

  expect(() => pin.publish('a')).toThrow('released');
  expect(() => host.publish(' ')).toThrow('kind: expected');
  expect(() => host.publish('a\u001b[2J')).toThrow('control character');
  expect(() => host.publish('a', { big: 1n })).toThrow('not JSON');
  expect(() => host.subscribe([], () => {})).toThrow('expected a kind');
  expect(host.publish('d')).toBe(5);
  await host.stop();
  expect(() => host.publish('a')).toThrow(expect.objectContaining({ code: 'HOST_STOPPED' }));
});

test('extensions of both formats hear each other and the host, each through its own filter', async () => {
  const native = sdkExtension('native', reports(), both);
  const foreign = productizeExtension(
    'foreign',
    `greeted: () => call('host.events.subscribe', { kinds: ['go', 'extension.event'] }),
     async on_event({ event }) { if (event.kind === 'go') await call('host.events.publish', { kind: 'note.made', payload: 7 }); return {}; }`,
    { capabilities: ['events.read', 'events.publish'] },
  );
  const deaf = productizeExtension('deaf');
  const { host } = await startedHost([native, foreign, deaf], { productize: { runId: 'run-1' } });
  const heard = listen(host, ['note.*', 'heard']);

  host.publish('unwanted');
  host.publish('go', undefined, { scope: 'ann' });
  // One flush for each step of the cascade.
  for (let step = 0; step < 3; step++) await host.flush();

  expect(heard).toMatchObject([
    { kind: 'note.made', payload: 7, extension: 'foreign', scope: 'ann' },
    { kind: 'heard', payload: ['note.made', 7, 1], extension: 'native', scope: 'ann' },
  ]);
  const [first, ...others] = foreign.paramsOf('on_event').map(({ event }) => event);
  const ts = expect.stringMatching(/^\d{4}-\d\d-\d\dT.*Z$/);
  expect(first).toEqual({
    schema_version: '1.0',
    run_id: 'run-1',
    seq: expect.any(Number),
    ts,
    kind: 'go',
    payload: {},
  });
  expect(others).toMatchObject([
    { kind: 'extension.event', payload: { extension: 'foreign', kind: 'note.made', payload: 7 } },
    { kind: 'extension.event', payload: { extension: 'native', kind: 'heard' } },
  ]);
  expect(deaf.paramsOf('on_event')).toEqual([]);
});

test.each([{ stopFirst: false }, { stopFirst: true }])(
  'through reloads, every event is heard once (%o)',
  async ({ stopFirst }) => {
    const extension = sdkExtension('reader', reports(), { runtime: { ...both.runtime, stopFirst } });
    const { host, events } = await startedHost([extension]);
    const heard = listen(host, 'heard');
    const pin = host.pin();
    let published = 0;
    // At every step of a reload.
    const publishing = host.events$.subscribe(({ type }) => {
      if (type === 'reload.state' || type === 'sidecar.state') pin.publish('note.n', published++);
    });
    for (const version of [2, 3]) {
      extension.edit(reports(version));
      expect((await host.reload()).status).toBe('committed');
    }
    publishing.unsubscribe();
    await host.flush();

    const numbers = heard.map(({ payload }) => payload![1]).sort((a, b) => a - b);
    expect(numbers).toEqual(Array.from({ length: published }, (_, index) => index));
    expect(new Set(heard.map(({ payload }) => payload![2]))).toEqual(new Set([1, 2, 3]));
    expect(events.filter(({ type }) => type === 'warning')).toEqual([]);
  },
);

test("a staged process's event waits for the cutover, and is never heard after a rollback", async () => {
  const greets = (version: number) =>
    `start(ctx) { const sent = ctx.publish('hello', ${version}); ctx.log.info('sent ${version}'); return sent; }`;
  const greeter = sdkExtension('greeter', greets(1), both);
  const gate = productizeExtension('gate');
  const { host, seen } = testHost([greeter, gate]);
  const heard = listen(host, 'hello');
  await host.start();
  await seen('service.finished');
  expect(heard).toMatchObject([{ payload: 1, generation: 1 }]);

  greeter.edit(greets(2));
  gate.edit('initialize: () => new Promise(() => {})');
  const reloading = host.reload();
  await seen('log', ({ message }) => message === 'sent 2');
  process.kill((await seen('sidecar.spawned', ({ key }) => key.startsWith('gate') && key > 'gate@2')).pid!);
  expect((await reloading).status).toBe('rolled-back');
  await seen('service.finished', ({ error }) => error?.code === 'FENCED');
  expect(payloads(heard)).toEqual([1]);
});

test('a listener of the host that feeds itself is stopped, and the bus goes on', () => {
  const { host, events } = testHost([]);
  const heard = listen(host, '*');
  host.subscribe('echo', () => host.publish('echo'));
  host.publish('echo');
  expect(host.publish('other')).toBe(9);
  expect(heard).toHaveLength(9);
  expect(events).toMatchObject([{ error: { message: expect.stringContaining('8 levels of listeners') } }]);
});

test('a reader that falls behind holds up nobody, and the publisher is told of each event that it misses', async () => {
  const slow = sdkExtension(
    'slow',
    `events: { flood: ({ payload }) => (last = payload[0]), last: (_, ctx) => ctx.publish('heard', last) }`,
    { ...both, before: 'let last;' },
  );
  const { host, seen } = await startedHost([slow]);
  const [flood, heard] = [listen(host, 'flood'), listen(host, 'heard')];
  const filler = 'x'.repeat(observerLimits.bytes / 16);
  for (let index = 0; index < 16; index++) host.publish('flood', [index, filler]);
  for (let index = 16; index < 20; index++)
    expect(() => host.publish('flood', [index, filler])).toThrow(
      expect.objectContaining({ code: 'EVENTS_DROPPED', details: { seq: index + 1, missedBy: ['slow'] } }),
    );
  expect(flood).toHaveLength(20);

  const { error } = await seen('warning', (it) => it.error.details?.dropped === 4);
  expect(error).toMatchObject({ code: 'EVENTS_DROPPED', extension: 'slow' });
  host.publish('last');
  await host.flush();
  expect(payloads(heard)).toEqual([15]);
});

test('a handler that throws, or that feeds itself, is reported, and the next event arrives', async () => {
  const wild = sdkExtension(
    'wild',
    `events: { bad() { throw new Error('boom'); }, loop: (_, ctx) => ctx.publish('loop'), 'b*': (_, ctx) => ctx.publish('heard') }`,
    both,
  );
  const { host, seen } = await startedHost([wild]);
  const [loops, heard] = [listen(host, 'loop'), listen(host, 'heard')];
  host.publish('bad');
  host.publish('loop');
  expect((await seen('warning')).error.message).toMatch(/the event "bad".*boom/);
  await seen('warning', ({ error }) => error.code === 'NESTING_TOO_DEEP');
  expect([loops.length, heard.length]).toEqual([9, 1]);
});

test('reading and publishing each need their capability', async () => {
  const reader = sdkExtension('reader', reports(), { runtime: { required: true } });
  expect((await rejection(testHost([reader]).host.start())).message).toContain('"events.read"');

  reader.manifest({ capabilities: ['events.read'] });
  const { host, seen } = await startedHost([reader]);
  const listener = vi.fn<() => void>();
  host.subscribe('heard', listener);
  host.publish('note.saved');
  expect((await seen('warning')).error.code).toBe('CAPABILITY_DENIED');
  expect(listener).not.toHaveBeenCalled();
});
