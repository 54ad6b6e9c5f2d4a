import { expect, test } from 'vitest';
import { createHost, PillionError } from '../../src/entries/index.js';
import { collect, rejection } from '../support/hosts.js';
import { guardPuppet, puppetHost, started, type Loose } from './puppet.js';

const hi = { text: 'hi' };

async function errorOf(use: () => unknown) {
  const error = await rejection(Promise.resolve().then(use));
  expect(error).toBeInstanceOf(PillionError);
  expect(error.hint).not.toBe('');
  return `${error.code}: ${error.message}`;
}

async function codesOfEveryCall(calls: Loose) {
  const uses = [
    () => calls.intercept('input.receive', hi),
    () => calls.emit('session.start', {}),
    () => collect(calls.stream('own/model', { messages: [] })),
    () => calls.list('models'),
    ...('pin' in calls ? [() => calls.pin(), () => calls.resourcesChanged([]), () => calls.reload()] : []),
  ];
  return [...new Set((await Promise.all(uses.map(errorOf))).map((text) => text.split(':')[0]))];
}

test('every call says so before the start, on a released pin and after the stop', async () => {
  const { host } = puppetHost([guardPuppet()]);
  expect(await codesOfEveryCall(host)).toEqual(['HOST_NOT_STARTED']);
  await host.start();
  const [released, kept] = [host.pin(), host.pin()];
  released.release();
  expect(await codesOfEveryCall(released)).toEqual(['PIN_RELEASED']);
  await host.stop();
  expect(await codesOfEveryCall(host)).toEqual(['HOST_STOPPED']);
  expect(await codesOfEveryCall(kept)).toEqual(['HOST_STOPPED']);
  expect([released.signal.aborted, kept.signal.aborted]).toEqual([false, true]);
});

test('a call in flight fails at the stop, even at an optional extension', async () => {
  const peer = guardPuppet({ runtime: { required: false } }).answers(undefined);
  const { host } = await started([peer]);
  const call = rejection(host.intercept('input.receive', hi));
  await peer.got('extension/intercept');
  await host.stop();
  expect((await call).code).toBe('HOST_STOPPED');
});

test('a wrong name, payload or option is named, and nothing is sent', async () => {
  const peer = guardPuppet();
  const host: Loose = (await started([peer])).host;
  const rows: [() => unknown, RegExp][] = [
    [() => host.intercept('input.recieve', hi), /^UNKNOWN_HOOK_POINT.*Did you mean "input.receive"/],
    [() => host.intercept('constructor', hi), /^UNKNOWN_HOOK_POINT/],
    [() => host.emit(undefined, hi), /^UNKNOWN_HOOK_POINT/],
    [() => host.list('model'), /^UNKNOWN_KIND.*Did you mean "models"/],
    [() => collect(host.stream(undefined, { messages: [] })), /^UNKNOWN_MODEL/],
    [() => host.intercept('input.receive', { text: 1 }), /^INVALID_PAYLOAD.*payload\.text: expected string/],
    [() => host.intercept('input.receive', { txet: 'hi' }), /^INVALID_PAYLOAD.*"txet"/],
    [() => host.emit('input.receive'), /^INVALID_PAYLOAD/],
    [() => host.intercept('input.receive', hi, { scope: 7 }), /^INVALID_OPTIONS: scope/],
    [() => host.intercept('input.receive', hi, { meta: 1n }), /^INVALID_OPTIONS: meta/],
    [
      () => host.intercept('input.receive', hi, { signal: new AbortController() }),
      /^INVALID_OPTIONS: signal/,
    ],
    [() => host.intercept('input.receive', hi, AbortSignal.abort()), /^INVALID_OPTIONS.*\{ signal \}/],
    [() => host.intercept('input.receive', hi, 'ada'), /^INVALID_OPTIONS/],
    [() => host.pin({ scope: 7 }), /^INVALID_OPTIONS: scope/],
    [() => host.resourcesChanged('a.md'), /^INVALID_OPTIONS/],
  ];
  for (const [use, expected] of rows) expect(await errorOf(use)).toMatch(expected);
  await peer.roundTrip();
  expect(peer.frames.flatMap(({ method }) => method ?? [])).toEqual([
    'extension/initialize',
    'extension/initialized',
  ]);
});

test.each<[Loose, RegExp]>([
  [undefined, /options: expected object/],
  [{}, /options\.extensions: is required/],
  [{ extensions: [], timeout: {} }, /Did you mean "timeouts"/],
  [{ extensions: [], timeouts: { startMs: 2 ** 31 } }, /options\.timeouts\.startMs/],
  [{ extensions: [{ required: true }] }, /options\.extensions\[0\]\.path/],
  [{ extensions: ['a', './a'] }, /listed twice/],
  [{ extensions: [], hooks: { own: { payload: {} } } }, /options\.hooks\.own\.payload.*defineHookPoint/],
  [{ extensions: [], providers: { own: {} } }, /options\.providers\.own\.stream/],
])('createHost(%j) is refused', async (options, expected) => {
  const error = await errorOf(() => createHost(options));
  expect(error).toMatch(/^INVALID_OPTIONS/);
  expect(error).toMatch(expected);
});

test("a pin's scope and meta reach each of its calls, unless the call has its own", async () => {
  const peer = guardPuppet({ hello: { pillion: { features: ['scope'] } } });
  const pin = (await started([peer])).host.pin({ scope: 'ada', meta: 1 });
  await pin.intercept('input.receive', hi);
  await pin.intercept('input.receive', hi, { meta: 2 });
  expect(peer.paramsOf('extension/intercept').map(({ pillion }) => pillion)).toEqual([
    { scope: 'ada', meta: 1 },
    { scope: 'ada', meta: 2 },
  ]);
});
