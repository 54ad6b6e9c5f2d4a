import { expect, test } from 'vitest';
import * as z from 'zod/mini';
import { defineService } from '../../src/entries/contract.js';
import { implementService } from '../../src/entries/index.js';
import { SimulatedClock } from '../../src/entries/testing.js';
import { sleepers } from '../on-demand/sleepers.js';
import { onInput, sdkExtension } from '../support/extensions.js';
import { collect, rejection, startedHost } from '../support/hosts.js';
import { guardPuppet, Puppet, puppetHost, settle, started } from './puppet.js';

const INTERCEPT = 'extension/intercept';
const textsOf = (peer) => peer.paramsOf(INTERCEPT).map(({ payload }) => payload.text);
const say = (host, text, options?) => host.intercept('input.receive', { text }, options);

async function silentGuard(limits, options = {}) {
  const clock = new SimulatedClock();
  const peer = guardPuppet(options).answers(undefined);
  const answer = async (index) =>
    peer.send({ id: (await peer.got(INTERCEPT, index)).id, result: { decision: 'continue' } });
  return { ...(await started([peer], { clock, limits })), clock, peer, answer };
}

test('calls past the limit wait in order, and one that is aborted gives up its place', async () => {
  const { host, peer, answer } = await silentGuard({ concurrentCalls: 2 });
  const leaving = new AbortController();
  const calls = [say(host, 'a'), say(host, 'b')];
  const left = rejection(say(host, 'c', { signal: leaving.signal }));
  calls.push(say(host, 'd'), say(host, 'e'));
  await settle();
  expect(textsOf(peer)).toEqual(['a', 'b']);
  leaving.abort();
  expect((await left).code).toBe('ABORTED');
  await answer(1);
  await peer.got(INTERCEPT, 2);
  await settle();
  expect(textsOf(peer)).toEqual(['a', 'b', 'd']);
  for (const index of [0, 2, 3]) await answer(index);
  expect((await Promise.all(calls)).map(({ ok }) => ok)).toEqual([true, true, true, true]);
});

test('a guard that has no turn in time refuses the call, and costs no restart', async () => {
  const runtime = { intercepts: ['tool.before'], timeoutMillis: 1_000 };
  const peer = new Puppet('guard', { runtime }).answers(undefined);
  const clock = new SimulatedClock();
  const { host, status } = await started([peer], { clock, limits: { concurrentCalls: 1 } });
  const ask = () => rejection(host.intercept('tool.before', { name: 'bash', arguments: '{}' }));
  const calls = [ask()];
  await clock.advance(100);
  calls.push(ask(), ask());
  await clock.advance(2_000);
  const errors = await Promise.all(calls);
  expect(errors.map(({ code }) => code)).toEqual(['CALL_TIMEOUT', 'CALL_TIMEOUT', 'EXTENSION_BUSY']);
  expect(errors[2]).toMatchObject({ extension: 'guard', hint: expect.stringContaining('concurrentCalls') });
  expect([peer.paramsOf(INTERCEPT).length, status('guard').restarts]).toEqual([2, 0]);
});

test('the call after 10,000 that wait is refused at once', async () => {
  const { host } = await silentGuard({ concurrentCalls: 1 });
  for (let count = 0; count <= 10_000; count++) say(host, '').catch(() => {});
  expect((await rejection(say(host, ''))).message).toContain('10000 others wait already');
});

test('calls that wait through a crash are sent to the next process', async () => {
  const { host, peer, clock, seen } = await silentGuard({ concurrentCalls: 1 });
  const [lost, waiting] = [rejection(say(host, 'a')), say(host, 'b')];
  await peer.got(INTERCEPT);
  peer.answers({ decision: 'continue' }).exit(1);
  await seen('sidecar.state', ({ phase }) => phase === 'restarting');
  await clock.advance(0);
  expect([(await lost).code, (await waiting).ok]).toEqual(['EXTENSION_EXITED', true]);
});

test('a stream has a turn until it ends', async () => {
  const model = sdkExtension(
    'model',
    `providers: { 'p/m': { async *stream() { const seen = ++open; await delay(20); yield { type: 'text', text: String(seen) }; open--; } } }`,
    {
      before: `import { setTimeout as delay } from 'node:timers/promises'; let open = 0;`,
      runtime: { capabilities: ['providers'] },
    },
  );
  const { host } = await startedHost([model], { limits: { concurrentCalls: 1 } });
  const read = () =>
    collect(host.stream('plugin/model/p/m', { messages: [{ role: 'user', content: 'hi' }] }));
  expect((await Promise.all([read(), read(), read()])).map(([{ text }]) => text)).toEqual(['1', '1', '1']);
});

test('a subscription takes no turn, and may be silent for longer than callMs', async () => {
  let change;
  const changed = new Promise((resolve) => (change = resolve));
  const resource = {
    name: 'Note',
    read: () => null,
    async *subscribe() {
      await changed;
      yield {};
    },
  };
  const { clock, start } = sleepers({ name: 'notes', contributes: { resources: { 'note://a': resource } } });
  const { host } = await start({ limits: { concurrentCalls: 1, callMs: 100 } });
  const changes = collect(host.invoke('resources', 'note://a', {}, { operation: 'subscribe' }));
  await clock.advance(0);
  const read = host.invoke('resources', 'note://a', {});
  await clock.advance(60_000);
  change();
  expect([await read, await changes]).toEqual([null, [{}]]);
});

test('calls that extensions make within theirs never wait for a turn, so none waits for itself', async () => {
  const again = defineService({
    name: 'again',
    methods: { say: { params: z.string(), result: z.string() } },
  });
  const services = [
    implementService(again, { say: async (text, { host }) => (await say(host, text)).payload.text }),
  ];
  const nesting = (name) =>
    sdkExtension(
      name,
      `intercept: { async 'input.receive'({ text }, ctx) {
        if (text.length < 2) await ctx.service({ name: 'again', methods: { say: 0 } }).say(text + '.');
      } }`,
      { runtime: { ...onInput, required: true, capabilities: ['again'] } },
    );
  const { host } = await startedHost([nesting('a'), nesting('b')], {
    services,
    limits: { concurrentCalls: 1 },
  });
  const results = await Promise.all([say(host, ''), say(host, ''), say(host, '')]);
  expect(results.map(({ ok }) => ok)).toEqual([true, true, true]);
});

test('callMs cuts short the time that a manifest allows, and adds none', async () => {
  for (const [callMs, timeoutMs, hint] of [
    [300, 300, 'limits.callMs'],
    [9_000, 2_000, 'timeoutMillis'],
  ] as const) {
    const { host, clock } = await silentGuard({ callMs }, { runtime: { timeoutMillis: 2_000 } });
    const call = rejection(say(host, ''));
    await clock.advance(timeoutMs);
    expect(await call).toMatchObject({ details: { timeoutMs }, hint: expect.stringContaining(hint) });
  }
});

test('startMs cuts a start short', async () => {
  const clock = new SimulatedClock();
  const peer = guardPuppet({ on: { 'extension/initialize': () => {} } });
  const start = rejection(puppetHost([peer], { clock, limits: { startMs: 700 } }).host.start());
  await peer.got('extension/initialize');
  await clock.advance(700);
  expect(await start).toMatchObject({
    code: 'START_TIMEOUT',
    hint: expect.stringContaining('limits.startMs'),
  });
});
