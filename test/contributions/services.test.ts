import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../support/extensions.js';
import { startedHost } from '../support/hosts.js';
import { contributor } from './contributor.js';

/** One file that every process appends to, so that it shows their true order. */
function journal() {
  const file = join(scratch(), 'journal');
  writeFileSync(file, '');
  let read = 0;
  return {
    before: `import { appendFileSync } from 'node:fs';
      const note = (line) => appendFileSync(${JSON.stringify(file)}, line + '\\n');
      const noted = (name) => ({
        start(ctx) { note('start ' + name); ctx.signal.onabort = () => note('abort ' + name); },
        async stop() { await new Promise(setImmediate); note('stop ' + name); },
      });`,
    news: () => {
      const lines = readFileSync(file, 'utf8').split('\n').slice(read, -1);
      read += lines.length;
      return lines;
    },
  };
}

test('services run only in the active generation, never twice at once, and two extensions may use one id', async () => {
  const { before, news } = journal();
  const first = contributor('first', `services: { sync: noted('a1'), poll: noted('b1') }`, { before });
  const second = contributor('second', `services: { sync: noted('c') }`, { before });
  const { host, report, status, next } = await startedHost([first, second]);
  expect(report.diagnostics).toBeUndefined();
  expect(news()).toEqual(['start a1', 'start b1', 'start c']);
  expect(host.find('services', 'sync')?.extension).toBe('first');
  expect(await host.invoke('services', 'second/sync', {})).toEqual({ state: 'running' });

  // The new "first" comes up, and is rolled back for the sake of "second".
  first.edit(`services: { sync: noted('a2') }`, before);
  second.edit('', 'await new Promise(setImmediate); throw new Error("broken");');
  expect((await host.reload()).status).toBe('rolled-back');
  expect(news()).toEqual([]);

  second.edit(`services: { sync: noted('c') }`, before);
  using pin = host.pin();
  expect((await host.reload()).started).toEqual(['first']);
  expect(news()).toEqual([]);
  await host.flush();
  expect(news()).toEqual(['abort b1', 'stop b1', 'abort a1', 'stop a1', 'start a2']);
  expect(await pin.invoke('services', 'sync', {})).toEqual({ state: 'stopped' });

  const restarted = next('invoke.finished', ({ operation }) => operation === 'start');
  process.kill(status('second').pid!, 'SIGKILL');
  await restarted;
  expect(news()).toEqual(['start c']);

  await host.invoke('services', 'sync', {}, { operation: 'start' });
  expect(news()).toEqual([]);
  await host.stop();
  expect(news()).toEqual(['abort c', 'stop c', 'abort a2', 'stop a2']);
});

test('a start or a stop that fails or hangs is reported, and the others still get theirs', async () => {
  const { before, news } = journal();
  const members = `services: {
    good: noted('good'),
    bad: { start() { throw new Error('no port'); }, stop: () => note('stop bad') },
    stuck: { start() {}, stop: () => new Promise(() => {}) },
    jammed: { start() {}, stop: () => new Promise(() => {}) },
    rude: { start() {}, stop() { throw new Error('still busy'); } },
    late: { start: (ctx) => new Promise((resolve) => { ctx.signal.onabort = resolve; ctx.log.info('starting'); }), stop: () => note('stop late') },
  }`;
  const { host, events, seen } = await startedHost(
    [contributor('mixed', members, { before, runtime: { required: true } })],
    {
      timeouts: { graceMs: 1, shutdownMs: 4_000 },
    },
  );
  await seen('log', ({ message }) => message === 'starting');
  expect(await host.invoke('services', 'bad', {})).toEqual({ state: 'failed', error: 'no port' });
  expect(await host.invoke('services', 'late', {})).toEqual({ state: 'starting' });

  await host.stop();
  expect(news()).toEqual(['start good', 'stop late', 'abort good', 'stop good']);
  expect(events.flatMap((event) => (event.type === 'warning' ? event.error.message : []))).toEqual([
    expect.stringMatching(/"start".*"bad".*no port/),
    expect.stringMatching(/"stop".*"rude".*still busy/),
    expect.stringMatching(/did not answer "stop".*"jammed"/),
    expect.stringMatching(/did not answer "stop".*"stuck"/),
  ]);
});

test("a replaced extension's service is stopped while another's is still starting", async () => {
  const { before, news } = journal();
  const options = { before, runtime: { required: true } };
  const quick = contributor('quick', `services: { old: noted('old') }`, options);
  const slow = contributor(
    'slow',
    `services: { slow: { start: (ctx) => new Promise((resolve) => { ctx.signal.onabort = resolve; ctx.log.info('starting'); }) } }`,
    options,
  );
  const { host, seen } = await startedHost([quick, slow], { timeouts: { graceMs: 1 } });
  await seen('log', ({ message }) => message === 'starting');

  quick.edit('', before);
  await host.reload();
  await seen('sidecar.state', ({ key, state }) => key === 'quick@1' && state === 'stopped');
  expect(news()).toEqual(['start old', 'abort old', 'stop old']);
  expect(await host.invoke('services', 'slow', {})).toEqual({ state: 'starting' });
});
