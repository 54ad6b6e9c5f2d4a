import { expect, test } from 'vitest';
import * as z from 'zod/mini';
import { defineHookPoint, standardHooks } from '../../src/entries/contract.js';
import { settle } from '../host/puppet.js';
import { sdkExtension } from '../support/extensions.js';
import { collect, rejection, startedHost } from '../support/hosts.js';

test('the SDK and the host use each addition together', async () => {
  const modern = sdkExtension(
    'modern',
    `intercept: {
      'note.save': ({ body }, { scope, meta, config, log }) => {
        log.warn('saving', { length: body.length });
        return { decision: 'replace', patch: { seen: { scope, meta, config } } };
      },
      'input.receive': (_, { signal, log }) => new Promise(() => {
        signal.addEventListener('abort', () => log.info('cancelled'));
        log.info('waiting');
      }),
      'tool.before': () => ({ decision: 'block', reason: String(produced) }),
    },
    observe: { async 'session.start'(_, { scope, log }) {
      await new Promise((resolve) => setTimeout(resolve, 20));
      log.info('observed in ' + scope);
    } },
    providers: { 'fake/echo': { async *stream(_, { scope }) {
      for (; produced < 2000; produced++) yield { type: 'text', text: scope.padEnd(1000) };
    } } },
    resourcesChanged: (paths, { log }) => log.info('changed ' + paths)`,
    {
      before: 'let produced = 0;',
      runtime: {
        intercepts: ['note.save', 'input.receive', 'tool.before', 'session.start'],
        capabilities: ['providers'],
      },
    },
  );
  const note = defineHookPoint({ payload: z.object({ body: z.string(), seen: z.optional(z.unknown()) }) });
  const { host, seen, events } = await startedHost([{ path: modern.path, config: { level: 3 } }], {
    hooks: { ...standardHooks, 'note.save': note },
  });
  const logged = (text: string) => seen('log', ({ message }) => message === text);

  // points, scope, config, patch, inline and log
  const body = 'x'.repeat(300_000);
  const saved = await host.intercept('note.save', { body }, { scope: 'ada', meta: [1] });
  expect(saved.payload).toEqual({ body, seen: { scope: 'ada', meta: [1], config: { level: 3 } } });
  expect(await logged('saving')).toMatchObject({
    source: 'log',
    level: 'warn',
    scope: 'ada',
    fields: { length: 300_000 },
  });

  // cancel
  const controller = new AbortController();
  const hanging = rejection(host.intercept('input.receive', { text: 'hi' }, { signal: controller.signal }));
  await logged('waiting');
  controller.abort();
  expect((await hanging).code).toBe('ABORTED');
  await logged('cancelled');

  // observe: a flush waits for the handler itself
  host.emit('session.start', {}, { scope: 'bob' });
  await host.flush();
  expect(events).toContainEqual(expect.objectContaining({ message: 'observed in bob' }));

  // credit: the generator waits for its reader, while the pipe is still read for other calls
  const reader = host
    .stream('plugin/modern/fake/echo', { messages: [] }, { scope: 'cy' })
    [Symbol.asyncIterator]();
  expect((await reader.next()).value.text.trim()).toBe('cy');
  for (let count = 0; count < 20; count++) {
    expect(Number((await host.intercept('tool.before', { name: 'ls' })).reason)).toBeLessThan(400);
    await settle();
  }
  expect(await collect(reader)).toHaveLength(1999);

  host.resourcesChanged(['a.md', 'b.md']);
  await logged('changed a.md,b.md');
  expect(events.filter(({ type }) => type === 'warning')).toEqual([]);
});
