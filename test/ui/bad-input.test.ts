import { expect, test } from 'vitest';
import { SimulatedClock } from 'xstate';
import { uiLimits } from '../../src/features/ui/limits.js';
import { plainExtension } from '../support/extensions.js';
import { startedHost } from '../support/hosts.js';
import { frontEnd, person, puppet, status, uiExtension } from './support.js';

const publish = (kind: string, payload: unknown, surfaceId = 's') =>
  ['publish', { surfaceId, kind, payload }] as const;
const key = (letter: string) => `sk-${letter.repeat(10)}1234567890`;
const times = <T>(length: number, make: (index: number) => T) =>
  Array.from({ length }, (_, index) => make(index));

test('an invalid payload is refused and reported, naming the field', async () => {
  const x = puppet('x');
  const { host, events } = await startedHost([x], { ui: { ask: person().ask } });
  const front = frontEnd(host);
  const cases = [
    [publish('status', { label: ' ' }), 'payload.label'],
    [
      publish('status', { label: 'a', details: 'b' }),
      'invalid status "s": payload.details: there is no such field. Did you mean "detail"',
    ],
    [publish('status', { label: 'a', severity: 'fatal' }), 'payload.severity'],
    [publish('status', null), 'payload'],
    [publish('banner', {}), 'params.kind'],
    [publish('card', { fields: [{ key: 'k', value: 1 }] }), 'payload.fields[0].value'],
    [publish('card', { actions: [{ actionId: '\x1b[2J', label: 'a' }] }), 'payload.actions[0].actionId'],
    [publish('card', { actions: 'none' }), 'payload.actions'],
    [publish('card', {}, 'a\x1b]0;title\x07'), 'surfaceId: must be'],
    [publish('card', {}, 'a'.repeat(257)), 'surfaceId: must be'],
    [publish('card', { text: 'a '.repeat(uiLimits.payloadBytes / 2) }), 'the limit is 64 KiB'],
    [publish('form', { fields: [{ key: 'a\nb', kind: 'input' }] }), 'payload.fields[0].key'],
    [publish('form', { fields: [null] }), 'payload.fields[0]'],
    [['request', { surfaceId: 'q', kind: 'input', payload: {} }], 'payload.fields'],
    [
      ['request', { surfaceId: 'q', kind: 'input', payload: { title: 'é'.repeat(40_000), fields: [] } }],
      'the limit is 64 KiB',
    ],
  ] as const;

  for (const [request, named] of cases) {
    expect(await x.send(host, request)).toEqual([{ error: expect.stringContaining(named) }]);
    expect(events.findLast(({ type }) => type === 'warning')).toMatchObject({
      extension: 'x',
      error: { message: expect.stringContaining(named) },
    });
  }
  expect(front.events).toHaveLength(1);
});

test('a pillion.json must declare the capability', async () => {
  const x = uiExtension('x', `start: ({ ui }) => void ui.notify('hi')`, { runtime: { capabilities: [] } });
  const { host, seen } = await startedHost([x]);
  expect((await seen('warning')).error).toMatchObject({
    code: 'CAPABILITY_DENIED',
    hint: expect.stringContaining('Add "ui"'),
  });
  expect(frontEnd(host).events).toHaveLength(1);
});

test('every text that is shown loses its known secrets and escapes, and long Markdown stays whole', async () => {
  const x = puppet('x');
  const ask = () => undefined;
  const { host } = await startedHost([{ path: x.path, env: { MY_TOKEN: 'open sesame', A_KEY: key('a') } }], {
    ui: { ask },
  });
  const front = frontEnd(host);
  const bad = `\x1b[2Jopen sesame ${key('a')}\u202e`;
  const form = {
    title: bad,
    message: bad,
    fields: [
      { key: 'a', kind: 'select', label: bad, options: [bad], default: bad },
      { key: 'b', kind: 'multiselect', default: [bad] },
      { key: 'c', kind: 'input', default: { nested: bad } },
    ],
  };
  const markdown = '**Bold** in 9b2f6c1e-3d4a-4b5c-8d7e-0f1a2b3c4d5e.\n'.repeat(1000);
  await x.send(
    host,
    publish('status', { label: bad, detail: bad }, 'status'),
    publish('notification', { title: bad, body: bad }),
    publish(
      'card',
      {
        title: bad,
        text: bad,
        markdown: markdown + bad,
        fields: [{ key: bad, value: bad }],
        actions: [{ actionId: 'a', label: bad }],
      },
      'card',
    ),
    publish('form', form, 'form'),
    ['request', { surfaceId: 'q', kind: 'input', payload: form }],
  );

  expect(front.events).toHaveLength(7);
  expect(JSON.stringify(front.events)).not.toMatch(/u001b|\u202e|sesame|1234567890/);
  expect(front.state().cards[0]?.payload.markdown).toBe(`${markdown}[redacted] [redacted]`);
});

test('a model cannot bring escapes in a field that is not cleaned', async () => {
  const providers = [
    { ref: 'plugin/x/a/good', displayName: '\x1b[1mGood' },
    { ref: 'plugin/x/a/bad', efforts: ['\x1b[2J'] },
  ];
  const x = plainExtension('x', `hello: ${JSON.stringify({ providers })}`, {
    runtime: { capabilities: ['providers'] },
  });
  const { host, seen } = await startedHost([x]);
  expect(host.list('models')).toMatchObject([{ ref: 'plugin/x/a/good', displayName: 'Good' }]);
  expect((await seen('warning')).error.message).toContain('"efforts" has control characters');
});

test('an option or a default that was cleaned comes back as the extension sent it', async () => {
  const options = [key('a'), key('b'), '[redacted]', '\x1b[1mbold'];
  const fields = [
    { key: 'one', kind: 'select', options, default: key('b') },
    { key: 'many', kind: 'multiselect', options },
    { key: 'text', kind: 'input', default: key('c') },
  ];
  const x = uiExtension(
    'x',
    `actions: { async ask(_, { ui }) {
       const [got, wanted] = [await ui.ask(${JSON.stringify({ fields })}), ${JSON.stringify({ one: key('b'), many: options, text: key('c') })}];
       return String(JSON.stringify(got) === JSON.stringify(wanted));
     } }`,
  );
  const { ask, nth } = person();
  const config = { secrets: ['a', 'b', 'c'].map(key) };
  const { host } = await startedHost([{ path: x.path, config }], { ui: { ask } });
  const asking = host.ui.invoke('/x:ask');

  const { question, answer } = await nth(1);
  const [one, many, text] = question.fields;
  expect(one?.options).toEqual(['[redacted] (2)', '[redacted] (3)', '[redacted]', 'bold']);
  answer({ one: one?.default, many: many?.options, text: text?.default });
  expect((await asking).message).toBe('true');
});

test('the number of surfaces and of open questions is limited', async () => {
  const x = puppet('x');
  const { ask, asked } = person();
  const { host, seen } = await startedHost([x], { ui: { ask } });
  await x.send(host, ...times(uiLimits.surfacesPerScope, (n) => status(`s${n}`, 'on')));
  expect(await x.send(host, status('one-more', 'on'), status('s0', 'again'))).toEqual([
    { error: expect.stringContaining('already shows 64 surfaces') },
    { accepted: true },
  ]);

  const question = ['request', { surfaceId: 'q', kind: 'confirm', payload: { fields: [] } }] as const;
  const asking = x.send(host, ...times(uiLimits.openQuestions + 1, () => question));
  await seen('warning', ({ error }) => error.message.includes('32 open questions'));
  expect(asked).toHaveLength(uiLimits.openQuestions);
  for (const { answer } of asked) answer(undefined);
  expect((await asking).filter(({ cancelled }) => cancelled)).toHaveLength(uiLimits.openQuestions);
});

test('in a flood, a status skips to its last value and a notification is refused', async () => {
  const x = uiExtension(
    'x',
    `actions: { async flood(_, { ui }) {
       await Promise.all(Array.from({ length: 2000 }, (_, n) => ui.status('s', { label: 'step ' + (n + 1) })));
       return ui.notify('done').then(String, (error) => error.code);
     } }`,
  );
  const clock = new SimulatedClock();
  const { host } = await startedHost([x], { clock });
  const front = frontEnd(host);

  expect((await host.ui.invoke('/x:flood')).message).toBe('LIMIT_EXCEEDED');
  expect(front.events).toHaveLength(1 + uiLimits.publishesPerSecond);
  clock.increment(1000);
  expect(front.events).toHaveLength(2 + uiLimits.publishesPerSecond);
  expect(front.labels()).toEqual(['step 2000']);
});

test('a great many short options count as a flood: such a form is refused, and such a question waits', async () => {
  const x = puppet('x');
  const clock = new SimulatedClock();
  const { ask, asked, nth } = person();
  const { host, seen } = await startedHost([x], { ui: { ask }, clock });
  const payload = { fields: [{ key: 'k', kind: 'select', options: times(9000, (n) => n.toString(36)) }] };
  const form = ['publish', { surfaceId: 'f', kind: 'form', payload }] as const;
  expect(await x.send(host, form, form)).toEqual([
    { accepted: true },
    { error: expect.stringContaining('more than 500 times a second') },
  ]);

  const question = ['request', { surfaceId: 'q', kind: 'select', payload }] as const;
  const asking = x.send(host, question, question, status('after', 'both'));
  await seen('ui.publish', ({ surfaceId }) => surfaceId === 'after');
  expect(asked).toHaveLength(1);
  clock.increment(1000);
  for (const number of [1, 2]) (await nth(number)).answer(undefined);
  expect(await asking).toEqual([{ cancelled: true }, { cancelled: true }, { accepted: true }]);
});

test('scopes that are never dropped cannot grow the host: the oldest lose their surfaces', async () => {
  const x = uiExtension(
    'x',
    `start: ({ ui }) => void ui.status('all', { label: 'for all' }),
     actions: { show: (_, { ui }) => ui.card('c', { text: ' '.repeat(60_000) }) }`,
  );
  const clock = new SimulatedClock();
  const { host, seen } = await startedHost([x], { clock, health: { intervalMs: 0 } });
  const scopes = Math.ceil(uiLimits.storedBytes / 60_000) + 1;
  for (let n = 0; n < scopes; n++) {
    await host.ui.invoke('/x:show', { scope: `scope ${n}` });
    clock.increment(1000);
  }

  expect((await seen('warning')).error.hint).toContain('dropScope');
  expect(frontEnd(host, 'scope 0').state()).toMatchObject({ cards: [], statuses: { 'x:all': {} } });
  expect(frontEnd(host, 'scope 5').state().cards).toHaveLength(1);
});
