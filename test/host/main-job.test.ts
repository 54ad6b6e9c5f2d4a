import { expect, test } from 'vitest';
import { appends, onInput, sdkExtension } from '../support/extensions.js';
import { collect, isRunning, startedHost } from '../support/hosts.js';

const model = (word: string) =>
  `providers: { 'fake/echo': { async *stream() { for (let i = 0; i < 5000; i++) yield { type: 'text', text: '${word}' }; } } }`;

test('a host intercepts, reloads under a stream, rolls back a broken edit, restarts and stops', async () => {
  const rewriter = sdkExtension('rewriter', appends(' one'), { runtime: onInput });
  const echo = sdkExtension('echo', model('old'), { runtime: { capabilities: ['providers'] } });
  const { host, report, status, pids, next } = await startedHost([rewriter, echo]);
  const say = async () => (await host.intercept('input.receive', { text: 'hi' })).payload.text;
  expect(report).toEqual({
    status: 'committed',
    generation: 1,
    started: ['rewriter', 'echo'],
    stopped: [],
    failed: [],
  });
  expect(await say()).toBe('hi one');
  expect((await host.reload()).status).toBe('unchanged');

  const stream = host.stream('plugin/echo/fake/echo', { messages: [] })[Symbol.asyncIterator]();
  await stream.next();
  echo.edit(model('new'));
  expect(await host.reload()).toEqual({
    status: 'committed',
    generation: 2,
    started: ['echo'],
    stopped: ['echo'],
    failed: [],
  });
  const oldOneStopped = next('sidecar.state', ({ state }) => state === 'stopped');
  expect((await collect({ [Symbol.asyncIterator]: () => stream })).map(({ text }) => text)).toEqual(
    Array(4999).fill('old'),
  );
  await oldOneStopped;
  expect((await collect(host.stream('plugin/echo/fake/echo', { messages: [] })))[0]?.text).toBe('new');

  rewriter.edit('this is not JavaScript');
  const rollback = await host.reload();
  expect(rollback).toMatchObject({ status: 'rolled-back', generation: 2, failed: [{ id: 'rewriter' }] });
  expect(rollback.failed[0]?.error.message).toMatch(/exited with code 1[^]*SyntaxError/);
  expect(await say()).toBe('hi one');

  rewriter.edit(appends(' two'));
  const recovered = next('reload.finished');
  process.kill(status('rewriter').pid!, 'SIGKILL');
  expect(await recovered).toMatchObject({
    cause: 'recovery',
    report: { status: 'committed', generation: 3 },
  });
  expect(await say()).toBe('hi two');

  await host.stop();
  expect(pids().filter(isRunning)).toEqual([]);
});

test('an inspection observer that throws is reported once, and breaks nothing', async () => {
  const inspect = ({ type }: { type: string }) => {
    if (type !== '@xstate.actor') throw new Error('oops');
  };
  const { host, events } = await startedHost([sdkExtension('rewriter', appends('!'), { runtime: onInput })], {
    inspect,
  });
  expect((await host.reload({ force: true })).status).toBe('committed');
  expect(events.flatMap((event) => (event.type === 'warning' ? [event.error.message] : []))).toEqual([
    expect.stringContaining('oops'),
  ]);
});

test("a secret in an extension's config is redacted like one in its environment", async () => {
  const { path } = sdkExtension(
    'leaky',
    'start: ({ config }) => console.error(config.db.password, config.db.user)',
  );
  const { seen } = await startedHost([
    { path, config: { db: { user: 'gardener', password: 'yellow-bird-sings' } } },
  ]);
  expect((await seen('log')).message).toBe('[redacted] gardener');
});
