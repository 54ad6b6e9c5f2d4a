import { expect, test } from 'vitest';
import { isRunning, rejection, startedHost } from '../support/hosts.js';
import { frontEnd, person, puppet, status, uiExtension } from './support.js';

test('an extension shows all four kinds, asks, and takes an action and a submit', async () => {
  const guard = uiExtension(
    'guard',
    `start: ({ ui }) => void ui.status('state', { label: 'on', progress: 0.5 }),
     actions: { setup: { label: 'Set up', async run({ who }, { ui }) {
       await ui.card('about', { markdown: 'Some **bold** text', actions: [{ actionId: 'setup', label: 'Again' }] });
       await ui.form('colour', { fields: [{ key: 'colour', kind: 'select', options: ['red', 'blue'] }] });
       return who + ' said ' + (await ui.confirm('Sure?'));
     } } },
     forms: { colour: async ({ colour }, { ui }) => { await ui.notify('saved'); await ui.notify(colour); } }`,
  );
  const { host } = await startedHost([guard], { ui: { ask: () => ({ value: true }) } });
  const front = frontEnd(host);

  expect(host.ui.actions()).toEqual([
    { name: '/guard:setup', extension: 'guard', action: 'setup', label: 'Set up' },
  ]);
  expect(await host.ui.invoke('/guard:setup', { args: { who: 'Ada' } })).toEqual({
    accepted: true,
    message: 'Ada said true',
  });
  expect(front.state()).toMatchObject({
    hostId: host.snapshot().hostId,
    statuses: { 'guard:state': { generation: 1, payload: { label: 'on', progress: 0.5 } } },
    cards: [{ key: 'guard:about', payload: { markdown: 'Some **bold** text' } }],
    form: { key: 'guard:colour' },
  });

  expect(await host.ui.submit('guard:colour', { colour: 'blue' })).toEqual({ accepted: true });
  expect(front.state().form).toBeUndefined();
  expect(front.state().notifications.map(({ payload }) => payload.title)).toEqual(['saved', 'blue']);

  await host.stop();
  expect(front.state()).toMatchObject({ statuses: {}, cards: [] });
  expect(front.subscription.closed).toBe(true);
});

const shower = `actions: {
  status: ({ label }, { ui }) => ui.status('state', { label }),
  form: (_, { ui }) => ui.form('f', { fields: [] }),
  notify: ({ title }, { ui }) => ui.notify(title),
  later: ({ label }, { ui }) => void setImmediate(() => ui.status('later', { label })),
  ask: (_, { ui }) => ui.input('Name?'),
}, forms: { f: (_, { scope, ui }) => ui.notify('submitted in ' + scope) }`;

test('a scope sees its own and the unscoped, also when it connects late, and never those of another', async () => {
  const { ask, nth } = person();
  const { host, events } = await startedHost([uiExtension('x', shower)], { ui: { ask } });
  const run = (action: string, scope: string | undefined, args = {}) =>
    host.ui.invoke(`/x:${action}`, { scope, args });
  const [a, b, nobody] = [frontEnd(host, 'a'), frontEnd(host, 'b'), frontEnd(host)];

  await run('status', undefined, { label: 'all' });
  await run('status', 'a', { label: 'of a' });
  await run('form', 'a');
  await run('notify', 'a', { title: 'psst' });
  await run('later', 'a', { label: 'after its call' });
  await a.until(({ statuses }) => statuses['x:later']);
  const asking = run('ask', 'a');
  expect((await nth(1)).scope).toBe('a');

  expect(a.labels()).toEqual(['of a', 'after its call']);
  for (const other of [b, nobody, frontEnd(host, 'b')])
    expect(other.events).toMatchObject([{ type: 'ui.reset' }, { payload: { label: 'all' } }]);
  expect(frontEnd(host, 'a').state()).toEqual({ ...a.state(), notifications: [] });
  expect(a.state().questions).toMatchObject([{ extension: 'x', kind: 'input', message: 'Name?' }]);
  expect(events).toContainEqual(expect.objectContaining({ type: 'ui.publish', key: 'x:f', scope: 'a' }));
  expect((await rejection(host.ui.submit('x:f', {}, { scope: 'b' }))).code).toBe('UNKNOWN_FORM');
  await host.ui.submit('x:f', {}, { scope: 'a' });
  expect(a.state().notifications.at(-1)?.payload.title).toBe('submitted in a');

  host.ui.dropScope('a');
  expect(await asking).toEqual({ accepted: true });
  expect((await nth(1)).signal.aborted).toBe(true);
  expect(a.labels()).toEqual(['all']);
  expect(a.state().questions).toEqual([]);
  expect(b.events).toHaveLength(2);

  await run('status', 'b', { label: 'of b' });
  await run('status', undefined, { label: 'all again' });
  expect([b.labels(), frontEnd(host, 'b').labels()]).toEqual([['all again'], ['all again']]);
});

test('a notification that no front end was there for goes to the first that connects', async () => {
  const { host } = await startedHost([uiExtension('x', shower)]);
  for (let n = 0; n < 52; n++) await host.ui.invoke('/x:notify', { scope: 'a', args: { title: `n${n}` } });

  expect(frontEnd(host, 'b').events).toHaveLength(1);
  const first = frontEnd(host, 'a');
  expect(first.events).toHaveLength(1 + 50);
  expect(first.state().notifications[0]?.payload.title).toBe('n2');
  expect(frontEnd(host, 'a').events).toHaveLength(1);
});

const announces = (label: string) =>
  `async start({ ui }) { const shown = ui.status('state', { label: '${label}' }); console.error('sent ${label}'); await shown; },
   actions: { which: () => '${label}' }`;

test('what a staged sidecar shows or asks appears at the cutover, or never', async () => {
  const x = uiExtension('x', announces('one'));
  const gate = uiExtension('gate', '');
  const { ask, asked, nth } = person();
  const { host, seen } = await startedHost([x, gate], { ui: { ask } });
  const front = frontEnd(host);
  await front.until(({ statuses }) => statuses['x:state']);

  // The gate keeps the reload in staging until it gets a signal.
  const stage = async (label: string, signal: NodeJS.Signals) => {
    x.edit(announces(label).replace('await shown', `await ui.confirm('${label}')`));
    gate.edit(
      '',
      `const alive = setInterval(() => {}, 1000);
      await new Promise((open) => { process.on('SIGUSR2', open); console.error('${label} at', process.pid); });
      clearInterval(alive);`,
    );
    const reloading = host.reload();
    await seen('log', ({ message }) => message === `sent ${label}`);
    const { message } = await seen('log', (log) => log.message.startsWith(`${label} at`));
    expect((await host.ui.invoke('/x:which')).message).toBe('one');
    expect(front.labels()).toEqual(['one']);
    expect(asked).toEqual([]);
    process.kill(Number(message.split(' ').at(-1)), signal);
    return (await reloading).status;
  };

  expect(await stage('two', 'SIGKILL')).toBe('rolled-back');
  expect(await stage('three', 'SIGUSR2')).toBe('committed');
  expect((await nth(1)).question.message).toBe('three');
  expect(front.events.filter(({ type }) => type === 'ui.publish')).toMatchObject([
    { payload: { label: 'one' }, generation: 1 },
    { payload: { label: 'three' }, generation: 2 },
  ]);
});

test('a kept sidecar goes on with the numbers that it was given, and the surfaces of a removed one go', async () => {
  const [kept, removed] = [puppet('kept'), puppet('removed')];
  const { host, events } = await startedHost([kept, removed]);
  const front = frontEnd(host);
  await kept.send(host, status('a', 'before'));
  await removed.send(host, status('a', 'leaving'));

  // Keeps the removed one's process running.
  host.pin();
  await host.reload({ extensions: [kept.path] });
  expect(front.labels()).toEqual(['before']);
  expect(host.ui.actions().map(({ name }) => name)).toEqual(['/kept:send']);

  const [, params] = status('b', 'after');
  expect(
    await kept.send(
      host,
      ['publish', params],
      ['publish', { ...params, generation: 2 }],
      ['publish', { ...params, sessionId: 'other', payload: 'not even looked at' }],
      ['request', { surfaceId: 'q', kind: 'confirm', payload: { fields: [] }, generation: 0 }],
    ),
  ).toEqual([{ accepted: true }, { accepted: false }, { accepted: false }, { cancelled: true }]);
  expect(front.state().statuses['kept:b']?.generation).toBe(2);
  expect(
    events.flatMap((event) => (event.type === 'warning' ? /params\.\w+/.exec(event.error.message)! : [])),
  ).toEqual(['params.generation', 'params.sessionId', 'params.generation']);
});

test("a replaced sidecar finishes its call and answers its form, but overwrites nothing of its successor's", async () => {
  const x = uiExtension(
    'x',
    `start: ({ ui }) => void (outside = ui).status('state', { label: 'old' }),
     actions: { async slow(_, { ui }) {
       const filled = new Promise((resolve) => (fill = resolve));
       await ui.form('f', { fields: [] });
       await filled;
       const shown = [await ui.status('state', { label: 'late' }), await ui.status('progress', { label: 'nearly' })];
       return String([...shown, await outside.status('idle', { label: 'no call' }), await ui.confirm('Done?')]);
     } },
     forms: { f: () => fill() }`,
    { before: 'let fill, outside;' },
  );
  const { ask, nth } = person();
  const { host, status: statusOf, seen } = await startedHost([x], { ui: { ask } });
  const { pid } = statusOf('x');
  const front = frontEnd(host);
  const slow = host.ui.invoke('/x:slow');
  await front.until(({ form }) => form);

  x.edit(announces('new'));
  await host.reload();
  await front.until(({ statuses }) => statuses['x:state']?.payload.label === 'new');
  expect(await host.ui.submit('x:f', {})).toEqual({ accepted: true });
  const { answer } = await nth(1);
  expect(front.labels()).toEqual(['new', 'nearly']);
  expect(isRunning(pid!)).toBe(true);

  answer({ value: true });
  expect((await slow).message).toBe('false,true,false,true');
  await seen('sidecar.state', ({ state }) => state === 'stopped');
  expect(front.labels()).toEqual(['new']);
  expect((await rejection(host.ui.invoke('/x:slow'))).code).toBe('UNKNOWN_ACTION');
});

test('a crash takes the surfaces and questions of that process, and a stop for good its actions', async () => {
  const { ask, nth } = person();
  const {
    host,
    status: statusOf,
    next,
  } = await startedHost([uiExtension('x', shower)], { ui: { ask }, restart: { maxRestarts: 1 } });
  const front = frontEnd(host);
  await host.ui.invoke('/x:status', { args: { label: 'first' } });
  await host.ui.invoke('/x:form');
  const asking = rejection(host.ui.invoke('/x:ask'));
  const { signal } = await nth(1);

  process.kill(statusOf('x').pid!, 'SIGKILL');
  expect((await asking).code).toMatch(/EXTENSION_(EXITED|DOWN)/);
  expect(signal.aborted).toBe(true);
  await front.until(({ questions }) => questions.length === 0);
  expect(front.state()).toMatchObject({ form: undefined });
  expect(front.labels()).toEqual([]);
  expect((await rejection(host.ui.submit('x:f', {}))).code).toBe('UNKNOWN_FORM');

  // It waits for the restart.
  await host.ui.invoke('/x:status', { args: { label: 'second' } });
  expect(front.labels()).toEqual(['second']);

  const stopped = next('sidecar.state', ({ state }) => state === 'stopped');
  process.kill(statusOf('x').pid!, 'SIGKILL');
  await stopped;
  expect([front.labels(), host.ui.actions()]).toEqual([[], []]);
  expect((await rejection(host.ui.invoke('/x:form'))).code).toBe('EXTENSION_DOWN');
});

test('what is published before the answer to a call is there when the call ends, awaited or not', async () => {
  const sdk = uiExtension(
    'sdk',
    `intercept: { 'input.receive': ({ text }, { ui }) => void ui.status('s', { label: text }) }`,
  );
  const plain = puppet(
    'plain',
    `'extension/intercept'({ payload }) {
       process.stdout.cork();
       setImmediate(() => process.stdout.uncork());
       ui('publish', { surfaceId: 's', kind: 'status', payload: { label: payload.text } });
       return { decision: 'continue' };
     }`,
  );
  for (const extension of [sdk, plain]) {
    const { host } = await startedHost([extension]);
    const front = frontEnd(host);
    for (const text of ['one', 'two', 'three']) {
      await host.intercept('input.receive', { text });
      expect(front.labels()).toEqual([text]);
    }
  }
});
