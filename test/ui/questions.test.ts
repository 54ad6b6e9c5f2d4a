import { expect, test } from 'vitest';
import { SimulatedClock } from 'xstate';
import { wireLimits } from '../../src/base/limits.js';
import { collect, rejection, startedHost } from '../support/hosts.js';
import { frontEnd, person, puppet, uiExtension } from './support.js';

const guard = (name = 'guard') =>
  uiExtension(
    name,
    `intercept: { async 'input.receive'({ text }, { ui }) {
       if (!(await ui.confirm('Send it?'))) return { decision: 'block', reason: 'not agreed' };
       if (text === 'hang') { await ui.notify('hanging'); await new Promise(() => {}); }
     } },
     providers: { 'fake/ask': { async *stream(_, { ui }) { yield { type: 'text', text: await ui.input('What?') }; } } },
     actions: { ask: (_, { ui }) => ui.input('What?') }`,
    { runtime: { capabilities: ['ui', 'providers'] } },
  );
const HOUR = 3_600_000;

test('the four kinds of question get their answers', async () => {
  const x = uiExtension(
    'x',
    `actions: { all: async (_, { ui }) => JSON.stringify([
       await ui.confirm('Sure?', { title: 'Careful', default: false }),
       await ui.input('Name?'),
       await ui.select('Colour?', ['red', 'blue']),
       await ui.multiselect('Sides?', ['left', 'right']),
       await ui.ask({ fields: [{ key: 'a', kind: 'input' }, { key: 'b', kind: 'confirm' }] }),
     ]) }`,
  );
  const answers = [{ value: true }, { value: '' }, { value: 'blue' }, { value: ['right'] }, { b: false }];
  const { host } = await startedHost([x], { ui: { ask: () => answers.shift() } });
  const front = frontEnd(host);

  expect(JSON.parse((await host.ui.invoke('/x:all')).message!)).toEqual([
    true,
    '',
    'blue',
    ['right'],
    { b: false },
  ]);
  expect(front.events.slice(1, 3)).toEqual([
    {
      type: 'ui.question.opened',
      question: {
        id: '1',
        extension: 'x',
        surfaceId: 'question-1',
        kind: 'confirm',
        title: 'Careful',
        message: 'Sure?',
        fields: [{ key: 'value', kind: 'confirm', label: 'Sure?', default: false }],
      },
    },
    { type: 'ui.question.closed', id: '1', outcome: 'answered' },
  ]);
});

test('without a handler a question is cancelled at once', async () => {
  const { host } = await startedHost([guard()]);
  expect(await host.intercept('input.receive', { text: 'hi' })).toMatchObject({
    ok: false,
    reason: 'not agreed',
  });
});

test('a handler that throws or answers badly cancels the question, so that an optional guard still blocks', async () => {
  const faults = [
    () => {
      throw new Error('no terminal');
    },
    () => Promise.reject(new Error('socket closed')),
    () => ({ value: 'yes' }),
    () => ({ valeu: true }),
    () => true as never,
  ];
  const { host, events } = await startedHost([guard()], { ui: { ask: () => faults.shift()!() } });
  while (faults.length > 0)
    expect(await host.intercept('input.receive', { text: 'hi' })).toMatchObject({ ok: false, skipped: [] });

  expect(events.flatMap((event) => (event.type === 'warning' ? event.error.message : []))).toEqual(
    [
      'no terminal',
      'socket closed',
      'values.value: expected true or false',
      'values.valeu: there is no such field',
      'expected an object',
    ].map((cause) => expect.stringContaining(cause)),
  );
});

test('the deadline of a call, a stream or an action stands still while a person thinks, and runs on after', async () => {
  const clock = new SimulatedClock();
  const { ask, nth } = person();
  const { host, seen } = await startedHost([guard()], { ui: { ask }, clock, health: { intervalMs: 0 } });
  const think = async (number: number, value: unknown) => {
    const { answer, signal } = await nth(number);
    clock.increment(HOUR);
    expect(signal.aborted).toBe(false);
    answer({ value });
  };

  const [call] = await Promise.all([host.intercept('input.receive', { text: 'hi' }), think(1, true)]);
  expect(call).toMatchObject({ ok: true, skipped: [] });
  const [chunks] = await Promise.all([
    collect(host.stream('plugin/guard/fake/ask', { messages: [] })),
    think(2, 'this'),
  ]);
  expect(chunks[0]).toEqual({ type: 'text', text: 'this' });
  const [action] = await Promise.all([host.ui.invoke('/guard:ask'), think(3, 'that')]);
  expect(action.message).toBe('that');

  const hanging = host.intercept('input.receive', { text: 'hang' });
  await think(4, true);
  await seen('ui.publish');
  clock.increment(HOUR);
  expect((await hanging).skipped).toEqual([{ extension: 'guard', code: 'CALL_TIMEOUT' }]);
});

test('calls whose questions wait their turn in the SDK do not time out either', async () => {
  const clock = new SimulatedClock();
  const { ask, nth } = person();
  const { host, seen } = await startedHost([guard()], { ui: { ask }, clock, health: { intervalMs: 0 } });
  const send = (text: string) => host.intercept('input.receive', { text });
  const open = wireLimits.concurrentQuestions;
  const calls = Array.from({ length: open + 3 }, () => send('hi'));
  await nth(open);
  calls.push(send('hi'));
  clock.increment(HOUR);
  for (let number = 1; number <= calls.length; number++) (await nth(number)).answer({ value: false });
  for (const result of await Promise.all(calls)) expect(result).toMatchObject({ ok: false, skipped: [] });

  const hanging = send('hang');
  (await nth(calls.length + 1)).answer({ value: true });
  await seen('ui.publish');
  clock.increment(HOUR);
  expect((await hanging).skipped).toEqual([{ extension: 'guard', code: 'CALL_TIMEOUT' }]);
});

test.each(['call', 'stream'])('a question that crosses the cancel of its %s is never shown', async (kind) => {
  // It reads no cancel between its log line and its question, and the test cancels in between.
  const before = `import { existsSync, writeSync } from 'node:fs';
    const ask = (ui) => { writeSync(2, 'busy\\n'); while (!existsSync('.go')); return ui.input('What?'); };`;
  const x = uiExtension(
    'x',
    `intercept: { 'input.receive': (_, { ui }) => ask(ui).then(() => {}) },
     providers: { 'fake/ask': { async *stream(_, { ui }) { yield { type: 'text', text: await ask(ui) }; } } },
     actions: { ping: (_, { ui }) => ui.notify('pong') }`,
    { before, runtime: { capabilities: ['ui', 'providers'], timeoutMillis: 60_000 } },
  );
  const { ask, asked } = person();
  const { host, seen } = await startedHost([x], { ui: { ask } });
  const controller = new AbortController();
  const { signal } = controller;
  const failure = rejection(
    kind === 'call'
      ? host.intercept('input.receive', { text: 'hi' }, { signal })
      : collect(host.stream('plugin/x/fake/ask', { messages: [] }, { signal })),
  );
  await seen('log', ({ message }) => message === 'busy');
  controller.abort();
  expect((await failure).code).toBe('ABORTED');
  x.write('.go', '');
  await host.ui.invoke('/x:ping');
  expect(asked).toEqual([]);
});

test('observations behind one that asks a person are not lost', async () => {
  const x = uiExtension(
    'x',
    `observe: { async 'tool.after'({ name }, { ui }) { if (name === 'first') await ui.confirm('Sure?'); await ui.notify(name); } }`,
    { runtime: { intercepts: ['tool.after'] } },
  );
  const clock = new SimulatedClock();
  const { ask, nth } = person();
  const { host } = await startedHost([x], { ui: { ask }, clock, health: { intervalMs: 0 } });
  const front = frontEnd(host);
  for (const name of ['first', 'second']) host.emit('tool.after', { name });
  const { answer } = await nth(1);
  clock.increment(HOUR);
  answer({ value: true });
  await host.flush();
  expect(front.state().notifications.map(({ payload }) => payload.title)).toEqual(['first', 'second']);
});

test("a plain peer's question pauses all of its calls, and no fields stand for one", async () => {
  const plain = puppet(
    'plain',
    `'extension/intercept': async ({ seq }) => {
       const answer = (globalThis.shared ??= {});
       answer.promise ??= new Promise((resolve) => (answer.resolve = resolve));
       if (seq === 2) answer.resolve(await ui('request', { surfaceId: 'q', kind: 'input', payload: { message: 'Who?', fields: [] } }));
       return { decision: 'block', reason: (await answer.promise).result.values.value };
     }`,
  );
  const clock = new SimulatedClock();
  const { ask, nth } = person();
  const { host } = await startedHost([plain], { ui: { ask }, clock });
  const calls = ['a', 'b'].map((text) => host.intercept('input.receive', { text }));

  const { question, scope, answer } = await nth(1);
  expect([scope, question.fields]).toEqual([undefined, [{ key: 'value', kind: 'input', label: 'Who?' }]]);
  calls.push(host.intercept('input.receive', { text: 'meanwhile' }));
  clock.increment(HOUR);
  answer({ value: 'Ada' });
  expect((await Promise.all(calls)).map(({ reason }) => reason)).toEqual(['Ada', 'Ada', 'Ada']);
});

test('a question is withdrawn when its call is aborted or the host stops, whatever the handler does', async () => {
  const { ask, nth } = person();
  const { host, seen, events } = await startedHost([guard()], { ui: { ask } });
  const controller = new AbortController();
  const aborted = rejection(host.intercept('input.receive', { text: 'hi' }, { signal: controller.signal }));
  const first = await nth(1);
  controller.abort();
  expect((await aborted).code).toBe('ABORTED');
  expect(await seen('ui.question.closed')).toMatchObject({ id: first.question.id, outcome: 'withdrawn' });
  expect(first.signal.aborted).toBe(true);
  first.answer({ value: true });

  const stopped = rejection(host.ui.invoke('/guard:ask'));
  const second = await nth(2);
  await host.stop();
  expect((await stopped).code).toBe('HOST_STOPPED');
  expect(second.signal.aborted).toBe(true);
  expect(events.filter(({ type }) => type === 'ui.question.closed')).toHaveLength(2);
});
