import { expect, test } from 'vitest';
import { rejection, startedHost } from '../support/hosts.js';
import { kill, puppet, say, says } from './puppet.js';

const required = { runtime: { required: true } };

test('a crash with changed files reloads that extension alone, under a new number', async () => {
  const [a, b] = [puppet('a', required), puppet('b')];
  const made = await startedHost([a, b]);
  const pin = made.host.pin();
  a.become('a2');
  b.breakManifest();
  await kill(made, 'a', 'restarting');
  const pinned = rejection(say(pin));
  expect(await made.host.intercept('input.receive', { text: 'hi' })).toMatchObject({
    generation: 2,
    payload: { text: 'hi a2 b1' },
  });
  expect(await pinned).toMatchObject({ code: 'EXTENSION_DOWN', hint: expect.stringContaining('a new pin') });
  expect(made.status('a')).toMatchObject({ state: 'ready', restarts: 1 });
});

test.each([
  ['breakCode', 'EXTENSION_EXITED'],
  ['breakManifest', 'MANIFEST_INVALID'],
] as const)('after %s it is stopped, with that cause, until the next reload', async (breakIt, code) => {
  const a = puppet('a', required);
  const made = await startedHost([a]);
  a[breakIt]();
  const finished = made.next('reload.finished');
  await kill(made, 'a', 'stopped');
  expect(await finished).toMatchObject({
    cause: 'recovery',
    report: { status: 'rolled-back', generation: 1, stopped: ['a'], failed: [{ id: 'a', error: { code } }] },
  });
  expect(made.status('a')).toMatchObject({ state: 'stopped', error: { code } });
  expect((await rejection(say(made.host))).code).toBe('EXTENSION_DOWN');

  a.remanifest();
  a.become('a2');
  expect((await made.host.reload()).started).toEqual(['a']);
  expect(await say(made.host)).toBe('hi a2');
});

test('new files buy no new budget', async () => {
  const a = puppet('a');
  const made = await startedHost([a], { restart: { maxRestarts: 2, backoffMs: 0 } });
  for (const tag of ['a2', 'a3']) {
    a.become(tag);
    await Promise.all([made.next('generation.active'), kill(made, 'a')]);
  }
  a.become('a4');
  expect((await kill(made, 'a', 'stopped')).error?.message).toContain('given up after 2 restarts');
  expect(made.host.snapshot().generation).toBe(3);
});

test('a crash while its successor is being staged needs no reload of its own', async () => {
  const a = puppet('a', required);
  const made = await startedHost([a]);
  a.become('a2', { gated: true });
  const reload = made.host.reload();
  await says(made, 'a', 'waiting');
  await kill(made, 'a', 'outdated');
  const waiting = say(made.host);
  a.open();
  expect((await reload).generation).toBe(2);
  expect(await waiting).toBe('hi a2');
  expect(await made.host.reload()).toMatchObject({ status: 'unchanged', generation: 2 });
});
