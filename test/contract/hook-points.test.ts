import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { defineHookPoint } from '../../src/entries/contract.js';
import { Puppet, started, type Loose } from '../host/puppet.js';
import { rejection } from '../support/hosts.js';

const note = z.object({ id: z.string(), tags: z.array(z.string()).default([]) });

/** A Standard Schema that owes nothing to zod. */
const counter = (wrap = (result) => result) => ({
  '~standard': {
    version: 1 as const,
    vendor: 'test',
    validate: (value: Loose) =>
      wrap(
        Number.isInteger(value?.n)
          ? { value }
          : { issues: [{ message: 'must be whole', path: [{ key: 'n' }] }] },
      ),
  },
});
const later = (result) => new Promise((resolve) => setImmediate(resolve, result));

async function hostWith(point) {
  const peer = new Puppet('ext', {
    runtime: { intercepts: ['own'], required: true },
    hello: { pillion: { features: ['points', 'patch'] } },
  });
  const made = await started<Loose>([peer], { hooks: { own: defineHookPoint(point) } });
  const replace = async (payload, answer) => {
    peer.answers({ decision: 'replace', ...answer });
    return (await made.host.intercept('own', payload)).payload;
  };
  return { ...made, peer, replace };
}

test("a host's own points replace the standard ones, and extensions get the schema's output", async () => {
  const { host, peer } = await hostWith({ payload: note, timeoutMs: 1234 });
  expect((await host.intercept('own', { id: 'a', private: 1 })).payload).toEqual({ id: 'a', tags: [] });
  expect(peer.paramsOf('extension/intercept')).toEqual([
    { event: 'own', seq: 1, payload: { id: 'a', tags: [] }, timeoutMillis: 1234 },
  ]);
  expect((await rejection(host.intercept('input.receive', { text: 'hi' }))).code).toBe('UNKNOWN_HOOK_POINT');
});

test.each([
  ['any Standard Schema', counter()],
  ['one that waits', counter(later)],
  [
    'a zod schema that waits',
    z.object({ n: z.number().refine((n) => later(Number.isInteger(n)), 'must be whole') }),
  ],
])('%s checks payloads and replacements', async (_, payload) => {
  const { host, replace } = await hostWith({ payload });
  expect(await replace({ n: 1 }, { replacement: { n: 2 } })).toEqual({ n: 2 });
  expect((await rejection(host.intercept('own', { n: 0.5 }))).message).toContain('payload.n: must be whole');
  expect((await rejection(replace({ n: 1 }, { replacement: { n: 0.5 } }))).message).toContain(
    'replacement.n: must be whole',
  );
});

test('calls that wait for their schema outlive their pin, and a bad emit among them is a warning', async () => {
  const { host, peer, warnings } = await hostWith({ payload: counter(later) });
  const pin = host.pin();
  pin.emit('own', { n: 1 });
  pin.emit('own', { n: 0.5 });
  const call = pin.intercept('own', { n: 2 });
  pin.release();
  expect((await call).ok).toBe(true);
  await host.flush();
  expect(peer.paramsOf('extension/event').map(({ payload }) => payload.n)).toEqual([1, 2]);
  expect(warnings()).toMatchObject([{ code: 'INVALID_PAYLOAD' }]);
});

test('a read-only field cannot be changed, by a replacement or a patch', async () => {
  const { replace } = await hostWith({ payload: note, readOnly: ['id'] });
  expect(await replace({ id: 'a' }, { patch: { tags: ['x'] } })).toEqual({ id: 'a', tags: ['x'] });
  for (const answer of [{ patch: { id: 'b' } }, { replacement: { id: 'b' } }])
    expect((await rejection(replace({ id: 'a' }, answer))).message).toContain(
      `${Object.keys(answer)[0]}.id: is read-only`,
    );
  const both = { patch: {}, replacement: { id: 'a' } };
  expect((await rejection(replace({ id: 'a' }, both))).code).toBe('INVALID_REPLACEMENT');
});

test('a fold says how an answer changes the payload, and its result is checked', async () => {
  const start = { id: 'a', tags: ['x'] };
  const patching = await hostWith({ payload: note, fold: 'patch' });
  expect(await patching.replace(start, { replacement: { id: 'b' } })).toEqual({ id: 'b', tags: ['x'] });

  const { replace } = await hostWith({
    payload: note,
    fold: (before, tags) => ({ ...before, tags: [...before.tags, ...tags] }),
  });
  expect(await replace(start, { replacement: ['y'] })).toEqual({ id: 'a', tags: ['x', 'y'] });
  expect((await rejection(replace(start, { replacement: [1] }))).message).toContain('replacement.tags[1]');
  expect(await rejection(replace(start, { replacement: 1 }))).toMatchObject({
    code: 'INVALID_REPLACEMENT',
    extension: 'ext',
  });
});

test('a point takes only its own decisions, and has its own verdict', async () => {
  const { host, peer, replace } = await hostWith({
    payload: counter(),
    decisions: ['allow'],
    verdict: ({ n }) => n < 10,
  });
  const oks = () => Promise.all([1, 10].map(async (n) => (await host.intercept('own', { n })).ok));
  expect(await oks()).toEqual([true, false]);
  peer.answers({ decision: 'allow' });
  expect(await oks()).toEqual([true, true]);
  expect((await rejection(replace({ n: 1 }, { replacement: { n: 2 } }))).hint).toBe(
    'Answer one of: continue, allow.',
  );
});

test('with no extension on a point, nothing is serialized or sent', async () => {
  const peer = new Puppet('elsewhere', {
    runtime: { intercepts: ['other'] },
    hello: { subscriptions: ['other'] },
  });
  const point = defineHookPoint({ payload: z.unknown() });
  const { host } = await started([peer], { hooks: { own: point, other: point } });
  await peer.got('extension/initialized');
  let serialized = 0;
  const payload = { toJSON: () => ++serialized };
  expect((await host.intercept('own', payload)).payload).toBe(payload);
  host.emit('own', payload);
  await host.flush();
  expect([serialized, peer.frames.length]).toEqual([0, 2]);

  await host.intercept('other', payload);
  await host.flush();
  expect([serialized, peer.frames.length]).toEqual([1, 4]);
  expect((await rejection(host.intercept('other', 1n))).code).toBe('INVALID_PAYLOAD');
});

test("the published types infer a host's own points, and refuse each mistake", () => {
  const tsc = join(import.meta.dirname, '../../node_modules/typescript/bin/tsc');
  const project = join(import.meta.dirname, 'types');
  const { stdout, status } = spawnSync(process.execPath, [tsc, '-p', project], { encoding: 'utf8' });
  expect({ stdout, status }).toEqual({ stdout: '', status: 0 });
});
