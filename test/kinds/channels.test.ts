import { setImmediate as tick } from 'node:timers/promises';
import { filter, firstValueFrom, ReplaySubject } from 'rxjs';
import { expect, test } from 'vitest';
import { sdkExtension } from '../support/extensions.js';
import { rejection, startedHost } from '../support/hosts.js';

const declared = { contributes: { channels: '*' } };

/** Its `send` runs the host's script in the sidecar, with `receive` at hand, and `raw` to go round the SDK's queue. */
const puppet = (fields = '') => `channels: { chat: { ${fields}
  start(ctx) { globalThis.receive = ctx.receive; ctx.log.info('start ' + process.pid); },
  stop(ctx) { ctx.log.info('stop ' + process.pid); },
  send: async (message, ctx) => ({ message, value: await eval(message.script ?? '') }),
} }`;
const before = `
  const raw = (ctx, input, id = 'chat', callback = 'receive') =>
    ctx.service({ name: 'contributions', methods: { callBack: {} } }).callBack({ kind: 'channels', id, callback, input });
  const outcome = (promise) => promise.then(() => 'taken', (error) => error.code + ': ' + error.message);`;
const chat = (name, members = puppet()) => sdkExtension(name, members, { top: declared, before });
const run = async (calls, script: string) =>
  (await calls.invoke('channels', 'chat', { to: 'x', script })).value;

function inbox(handle = (_message, _context): unknown => {}) {
  const texts: string[] = [];
  const all$ = new ReplaySubject<string>();
  const onMessage = (message, context) => {
    texts.push(message.text);
    all$.next(message.text);
    return handle(message, context);
  };
  const got = (text: string) => firstValueFrom(all$.pipe(filter((it) => it === text)));
  return { texts, got, options: { contributions: { channels: { onMessage } } } };
}

test('messages come in order and one at a time, and are answered, refused or held back', async () => {
  const seen = [];
  let busy = 0;
  let release;
  const gate = new Promise((resolve) => (release = resolve));
  const { texts, options } = inbox(async (message, { extension, reply }) => {
    if (message.text === 'bad') throw new Error('no room');
    if (message.text === 'hi') seen.push({ message, extension, receipt: await reply('hello') });
    if (message.text === 'gate') await gate;
    if (++busy > 1) seen.push('two at once');
    await tick();
    busy--;
  });
  const { host, seen: event } = await startedHost([chat('net')], options);

  await run(
    host,
    `receive({ id: '7', from: 'ann', conversation: 'room', text: 'hi', channel: 'forged', mood: 1 })`,
  );
  await run(host, `Promise.all([1, 2, 3, 4].map((n) => receive({ from: 'ann', text: 'm' + n })))`);
  expect(texts).toEqual(['hi', 'm1', 'm2', 'm3', 'm4']);
  expect(seen).toEqual([
    {
      message: { id: '7', from: 'ann', conversation: 'room', text: 'hi', channel: 'chat', mood: 1 },
      extension: 'net',
      receipt: { message: { to: 'room', text: 'hello', replyTo: '7' } },
    },
  ]);

  // An id counts within its conversation, and only once the host has taken the message.
  texts.length = 0;
  await run(host, `receive({ id: '7', from: 'ann', conversation: 'room', text: 'again' })`);
  await run(host, `receive({ id: '7', from: 'bob', text: 'other' })`);
  expect(await run(host, `outcome(receive({ id: '8', from: 'ann', text: 'bad' }))`)).toMatch(
    /^SERVICE_FAILED.*no room/,
  );
  await run(host, `receive({ id: '8', from: 'ann', text: 'retried' })`);
  expect(await run(host, `outcome(receive({ text: 'nameless' }))`)).toMatch(/^INVALID_PARAMS.*input\.from/);
  expect(await run(host, `outcome(raw(ctx, {}, 'chat', 'recieve'))`)).toMatch(
    /^UNKNOWN_OPERATION.*"receive"/,
  );
  expect(texts).toEqual(['other', 'bad', 'retried']);

  // A listener that never waits is stopped at the bound, and that is reported.
  const overflow = await run(
    host,
    `receive({ from: 'a', text: 'gate' });
     for (let n = 1; n < 1000; n++) globalThis.last = receive({ from: 'a', text: 'flood' });
     outcome(receive({ from: 'a', text: 'too many' }))`,
  );
  expect(overflow).toMatch(/^LIMIT_EXCEEDED/);
  await event('log', ({ message }) => message.includes('is 1000 messages'));
  expect(texts).not.toContain('flood');
  release();
  await run(host, 'last');
  expect(texts.filter((text) => text === 'flood')).toHaveLength(999);
});

test('across a reload, a message that the network offers again comes once, and none is lost', async () => {
  // Each process is offered all five, as if no acknowledgement had reached the network.
  const replaying = `channels: { chat: { start(ctx) {
    const all = ['1', '2', '3', '4', '5'].map((id) => outcome(ctx.receive({ id, from: 'ann', text: id })));
    all[4].then((last) => ctx.log.info('last: ' + last));
  } } }`;
  let release;
  const gate = new Promise((resolve) => (release = resolve));
  const { texts, got, options } = inbox(({ text }) => text === '3' && gate);
  const { host, seen } = await startedHost([chat('net', replaying)], options);
  await got('3');
  expect(await host.reload({ force: true })).toMatchObject({ status: 'committed' });
  await seen('log', ({ message }) => message.startsWith('last: FENCED'));
  await seen('log', ({ message }) => message.startsWith('2 messages of the channel "chat" did not reach'));
  expect(texts).toEqual(['1', '2', '3']);
  release();
  await seen('log', ({ message }) => message === 'last: taken');
  expect(texts).toEqual(['1', '2', '3', '4', '5']);
});

test('a loser, a replaced sidecar and one that is rolled back cannot bring a message', async () => {
  const intruder = (text) =>
    `${puppet()}, start: async (ctx) => ctx.log.info(await outcome(raw(ctx, { from: 'x', text: '${text}' })))`;
  const { texts, options } = inbox();
  const first = chat('first', puppet(`aliases: ['IM'],`));
  const second = chat('second', intruder('loser'));
  const { host, seen, events } = await startedHost([first, second], options);
  await seen('log', ({ extension, message }) => extension === 'second' && message.startsWith('FENCED'));
  expect(host.snapshot().diagnostics).toMatchObject([
    { code: 'CONTRIBUTION_CONFLICT', details: { claimants: ['first', 'second'] } },
  ]);
  expect(events.filter(({ type, message }) => type === 'log' && /^start/.test(message))).toMatchObject([
    { extension: 'first' },
  ]);
  expect(await host.invoke('channels', ' im', { to: 'ann', text: 'hi' })).toEqual({
    message: { to: 'ann', text: 'hi' },
  });

  const turn = host.pin();
  await host.reload({ force: ['first'] });
  expect(await run(turn, `outcome(raw(ctx, { from: 'x', text: 'replaced' }))`)).toMatch(/^FENCED/);
  expect(await run(turn, `outcome(receive({ from: 'x', text: 'stopped' }))`)).toMatch(/^FENCED/);
  turn.release();

  first.edit(
    `${puppet()}, setup(ctx) { void outcome(raw(ctx, { from: 'x', text: 'staged' })); return { channels: { 'a b': {} } }; }`,
    before,
  );
  const { status, failed } = await host.reload();
  expect(status).toBe('rolled-back');
  expect(failed[0].error.message).toContain('channels["a b"].id');
  await run(host, `receive({ from: 'x', text: 'in force' })`);
  expect(texts).toEqual(['in force']);
});

test('a channel stops and starts on request and after a crash, and its faults are typed', async () => {
  const { host, seen, status } = await startedHost([chat('net')]);
  const operate = (operation) => host.invoke('channels', 'chat', {}, { operation });
  expect(await run(host, `outcome(receive({ from: 'a' }))`)).toMatch(/^FEATURE_UNAVAILABLE/);
  await seen('warning', ({ error }) => error.hint.includes('onMessage'));

  await operate('stop');
  expect(await operate('status')).toEqual({ state: 'stopped' });
  await operate('start');
  expect(await operate('status')).toEqual({ state: 'running' });

  const send = (input, timeoutMs?) => rejection(host.invoke('channels', 'chat', input, { timeoutMs }));
  expect((await send({ text: 'to nobody' })).message).toContain('input.to');
  expect((await send({ to: 'x', script: `throw new Error('offline')` })).code).toBe('EXTENSION_ERROR');
  expect((await send({ to: 'x', script: 'new Promise(() => {})' }, 20)).code).toBe('CALL_TIMEOUT');
  const { pid } = status('net');
  expect((await send({ to: 'x', script: 'process.exit(3)' })).code).toBe('EXTENSION_EXITED');
  await seen('log', ({ message }) => message.startsWith('start') && message !== `start ${pid}`);
  await host.flush();
  const { pid: restarted } = status('net');
  await host.stop();
  await seen('log', ({ message }) => message === `stop ${restarted}`);
});

test('no send fails for a reload: a stop waits for those under way, and new ones for the start', async () => {
  const socket = `channels: { chat: {
    async start(ctx) { globalThis.isOpen = true; await ctx.receive({ from: 'ann', text: 'up' }); },
    stop() { globalThis.isOpen = false; },
    async send({ text }, ctx) {
      if (text === 'slow') await ctx.ui.confirm('Finish?');
      return { isOpen: globalThis.isOpen, pid: process.pid };
    },
  } }`;
  const replies = [];
  const { options } = inbox(async (_, { reply }) => replies.push(await reply('seen')));
  let finish;
  const ask = () => new Promise((resolve) => (finish = resolve));
  const net = sdkExtension('net', socket, { top: declared, runtime: { capabilities: ['ui'] } });
  const { host, seen, status } = await startedHost([net], { ...options, ui: { ask } });
  const { pid } = status('net');
  const slow = host.invoke('channels', 'chat', { to: 'ann', text: 'slow' });
  await seen('ui.question.opened');

  const reloading = host.reload({ force: true });
  await seen('generation.active', ({ generation }) => generation === 2);
  const early = host.invoke('channels', 'chat', { to: 'ann' });
  await host.invoke('channels', 'chat', {}, { operation: 'status' });
  finish({ value: true });
  await reloading;
  const [old, successor] = [pid, status('net').pid].map((its) => ({ isOpen: true, pid: its }));
  expect([await slow, await early]).toEqual([old, successor]);
  await host.flush();
  expect(replies).toEqual([old, successor]);
});
