import { filter, firstValueFrom, Subject } from 'rxjs';
import { expect, test } from 'vitest';
import { SimulatedClock, type AnyMachineSnapshot, type InspectionEvent } from 'xstate';
import { plainExtension } from '../support/extensions.js';
import { rejection, startedHost, testHost } from '../support/hosts.js';
import { frontEnd, person, uiExtension } from './support.js';

const offers = (name: string, uiActions: object[]) =>
  plainExtension(name, `hello: ${JSON.stringify({ uiActions })}`, { runtime: { capabilities: ['ui'] } });

test('actions are sorted and cleaned, the first of two alike wins, and one bad id drops all of that extension', async () => {
  const { host, seen } = await startedHost([
    offers('z', [
      { actionId: 'b', label: '\x1b[2Jfirst' },
      { actionId: 'b', label: 'second' },
      { actionId: 'a' },
    ]),
    offers('bad', [{ actionId: 'fine' }, { actionId: 'Not Fine' }]),
  ]);
  expect(host.ui.actions()).toEqual([
    { name: '/z:a', extension: 'z', action: 'a' },
    { name: '/z:b', extension: 'z', action: 'b', label: 'first' },
  ]);
  expect((await seen('warning')).error.message).toContain('uiActions[1].actionId');
});

test('a wrong use of invoke is refused, and an action is bounded in time', async () => {
  const x = uiExtension(
    'x',
    `actions: {
       hang: (_, { ui }) => ui.notify('hanging').then(() => new Promise(() => {})),
       fail() { throw new Error('disk full'); },
       echo: (_, { meta }) => meta.text,
     }`,
  );
  const clock = new SimulatedClock();
  const { host, next } = testHost([x], { clock, health: { intervalMs: 0 }, timeouts: { actionMs: 500 } });
  const failure = (name: string, options = {}) => rejection(host.ui.invoke(name, options));
  expect([host.ui.actions(), (await failure('/x:fail')).code]).toEqual([[], 'HOST_NOT_STARTED']);
  await host.start();

  expect(await failure('/x:fial')).toMatchObject({
    code: 'UNKNOWN_ACTION',
    message: expect.stringContaining('"/x:fail"'),
  });
  expect((await failure('/x:fail', { args: { n: 1 } })).message).toContain('options.args.n');
  expect((await failure('/x:fail', { scop: 'a' })).message).toContain('"scope"');
  expect((await failure('/x:fail', { signal: AbortSignal.abort() })).code).toBe('ABORTED');
  expect(await failure('/x:fail')).toMatchObject({
    code: 'EXTENSION_ERROR',
    message: expect.stringContaining('disk full'),
  });
  expect((await host.ui.invoke('/x:echo', { meta: { text: '\x1b[31mpassword=hunter2222' } })).message).toBe(
    'password=hunter2222',
  );

  const controller = new AbortController();
  const [aborted] = [failure('/x:hang', { signal: controller.signal }), await next('ui.publish')];
  controller.abort();
  expect((await aborted).code).toBe('ABORTED');
  const [late] = [failure('/x:hang'), await next('ui.publish')];
  clock.increment(500);
  expect(await late).toMatchObject({
    code: 'CALL_TIMEOUT',
    details: { timeoutMs: 500 },
    hint: expect.stringContaining('actionMs'),
  });

  await host.stop();
  expect((await failure('/x:fail')).code).toBe('HOST_STOPPED');
});

test('a form takes only values that fit, one submit at a time, and closes when they are accepted', async () => {
  const x = uiExtension(
    'x',
    `start: ({ ui }) => void ui.form('f', { fields: [
       { key: 'name', kind: 'input', required: true },
       { key: 'sides', kind: 'multiselect', options: ['left', 'right'] },
     ] }),
     forms: { async f({ name }, { ui }) {
       if (name === 'next') await ui.form('f', { title: 'Step 2', fields: [] });
       return name === 'unsure' ? ui.confirm('Really?') : true;
     } }`,
  );
  const { ask, nth } = person();
  const { host } = await startedHost([x], { ui: { ask } });
  const front = frontEnd(host);
  await front.until(({ form }) => form);

  for (const [values, problem] of [
    [{}, 'values.name: is required'],
    [{ name: '' }, 'values.name: is required'],
    [{ name: 7 }, 'values.name: expected a string'],
    [{ name: 'a', sides: ['up'] }, 'values.sides: expected a list of its options'],
    [{ name: 'a', sides: 'left' }, 'values.sides: expected a list of its options'],
    [{ name: 'a', toString: 'b' }, 'values.toString: there is no such field'],
    [null, 'values: expected an object'],
  ] as const) {
    expect(await rejection(host.ui.submit('x:f', values as never))).toMatchObject({
      code: 'INVALID_PAYLOAD',
      message: expect.stringContaining(problem),
    });
  }

  const unsure = host.ui.submit('x:f', { name: 'unsure' });
  expect((await rejection(host.ui.submit('x:f', { name: 'again' }))).code).toBe('FORM_BUSY');
  (await nth(1)).answer(undefined);
  expect(await unsure).toEqual({ accepted: false });

  expect(await host.ui.submit('x:f', { name: 'next', sides: ['left'] })).toEqual({ accepted: true });
  expect(front.state().form?.payload.title).toBe('Step 2');
  await host.ui.submit('x:f', {});
  expect(front.state().form).toBeUndefined();
  expect((await rejection(host.ui.submit('x:f', {}))).code).toBe('UNKNOWN_FORM');
});

test('a stop-first extension finishes its action, and the next one waits for its successor', async () => {
  const members = (word: string) => `actions: { which: () => '${word}', ask: (_, { ui }) => ui.input('?') }`;
  const x = uiExtension('x', members('old'), { runtime: { stopFirst: true } });
  const { ask, nth } = person();
  const inspected$ = new Subject<InspectionEvent>();
  const { host } = await startedHost([x], { ui: { ask }, inspect: inspected$ });
  const asking = host.ui.invoke('/x:ask');
  const { answer } = await nth(1);

  x.edit(members('new'));
  const reloading = host.reload();
  const isQuiescing = (event: InspectionEvent) =>
    event.type === '@xstate.snapshot' &&
    (event.snapshot as AnyMachineSnapshot).matches?.({ staging: 'quiescing' });
  await firstValueFrom(inspected$.pipe(filter(isQuiescing)));
  const waiting = host.ui.invoke('/x:which');
  answer({ value: 'done' });
  expect([(await asking).message, (await waiting).message, (await reloading).status]).toEqual([
    'done',
    'new',
    'committed',
  ]);
});
