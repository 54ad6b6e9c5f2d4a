import { expect, test } from 'vitest';
import * as z from 'zod/mini';
import { defineKind } from '../../src/entries/contract.js';
import { sdkExtension } from '../support/extensions.js';
import { startedHost } from '../support/hosts.js';

const step = { input: z.object({}), output: z.unknown() };
const kindsWith = (timeoutMs?: number) => ({
  jobs: defineKind({
    descriptor: z.object({}),
    operations: { start: { ...step, timeoutMs }, stop: { ...step, timeoutMs } },
    lifecycle: { start: 'start', stop: 'stop' },
  }),
});

const members = (jobs: Record<string, string>) =>
  `contributes: { jobs: { ${Object.entries(jobs)
    .map(([id, own]) => `${id}: { start() {}, stop() {}, ${own} }`)
    .join()} } }`;
const worker = (name: string, jobs: Record<string, string>, runtime = {}) =>
  sdkExtension(name, members(jobs), { top: { contributes: { jobs: '*' } }, runtime });

async function started(extensions, timeoutMs?: number) {
  const made = await startedHost(extensions, { kinds: kindsWith(timeoutMs) } as never);
  /** What has been run since the last look. */
  const steps = () =>
    made.events
      .splice(0)
      .flatMap((event) =>
        event.type === 'invoke.finished'
          ? `${event.operation} ${event.id}${event.outcome === 'completed' ? '' : ` ${event.error?.code ?? event.outcome}`}`
          : [],
      );
  return { ...made, steps };
}

test('they start in order and stop in reverse, around a reload, a crash and the stop', async () => {
  const [first, second] = [worker('zeta', { a: '', b: '' }), worker('alpha', { c: '' })];
  const { host, steps, status, next } = await started([first, second]);
  expect(steps()).toEqual(['start a', 'start b', 'start c']);

  // The pin keeps the old process, but not its jobs. The unchanged extension is left alone.
  const pin = host.pin();
  first.edit(members({ a: '', d: '' }));
  await host.reload();
  await host.flush();
  expect(steps()).toEqual(['stop b', 'stop a', 'start a', 'start d']);
  pin.release();

  const restarted = next('invoke.finished');
  process.kill(status('alpha').pid!, 'SIGKILL');
  await restarted;
  expect(steps()).toEqual(['start c']);

  await host.stop();
  expect(steps()).toEqual(['stop c', 'stop d', 'stop a']);
});

test('a rollback starts and stops nothing, and a stop-first extension is stopped before its process', async () => {
  const port = worker('port', { listen: '' }, { stopFirst: true });
  const other = worker('other', { tick: '' });
  const { host, steps } = await started([port, other]);
  steps();

  port.edit(`${members({ listen: '' })}, health() {}`);
  await host.reload();
  await host.flush();
  expect(steps()).toEqual(['stop listen', 'start listen']);

  other.edit(members({ tick: '' }), 'throw new Error("broken");');
  expect((await host.reload()).status).toBe('rolled-back');
  expect(steps()).toEqual([]);
});

test('a start that throws is never stopped, one that hangs is, and neither holds up the next', async () => {
  const jobs = {
    bad: 'start() { throw new Error("no port"); }',
    slow: 'start: () => new Promise(() => {})',
    good: '',
  };
  const { host, steps, events } = await started([worker('mixed', jobs)], 1_000);
  expect(events.find((event) => event.type === 'warning')?.error.message).toMatch(/"bad".*no port/);
  expect(steps()).toEqual([
    'start bad EXTENSION_ERROR',
    'start slow CALL_TIMEOUT',
    'stop slow',
    'start good',
  ]);
  await host.stop();
  expect(steps()).toEqual(['stop good']);
});
