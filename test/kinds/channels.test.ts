import { setImmediate as tick } from 'node:timers/promises';
import { filter, firstValueFrom, ReplaySubject } from 'rxjs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { CallbackAnswers, callbackLimits } from '../../src/calls/callback-answers.js';
import { registerChannel } from '../../src/sdk/kinds/channels.js';
import { sdkExtension } from '../support/extensions.js';
import { rejection, startedHost } from '../support/hosts.js';

const declared = { contributes: { channels: '*', gatewayMethods: '*' } };

/** Its `send` runs the host's script in the sidecar, with `receive` at hand, and `raw` to go round the SDK's queue. */
const puppet = (fields = '', others = '') => `channels: { ${others} chat: { ${fields}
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
    `receive({ id: '7', from: 'ann', conversation: 'room', text: 'hi', channel: 'forged', authorized: true, mood: 1 })`,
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

  const large = `const big = () => outcome(receive({ from: 'a', text: 'big', file: 'x'.repeat(6 << 20) }));
    Promise.all([big(), big(), big()])`;
  expect(await run(host, large)).toEqual([
    'taken',
    'taken',
    expect.stringMatching(/^LIMIT_EXCEEDED.*16 MiB/),
  ]);
});

test('a reload loses no message that is waiting, keeps their order, and takes none twice', async () => {
  // The network offers those with an id to each process, as if no acknowledgement had reached it. It forgets the others.
  const network = (name) => `channels: { chat: {
    start(ctx) {
      globalThis.say = (text, id) => outcome(ctx.receive({ id, from: 'ann', text }));
      const all = [say('1', '1'), say('2', '2'), say('${name} a'), say('${name} bad'), say('${name} b')];
      all[4].then((last) => ctx.log.info('${name}: ' + last));
      say(7).then((odd) => ctx.log.info('${name} 7: ' + odd));
      ctx.log.info('${name} is up');
    },
    stop: () => void say('${name} closing'),
  } }`;
  let release;
  const gate = new Promise((resolve) => (release = resolve));
  const { texts, got, options } = inbox(({ text }) => {
    if (text === 'old bad') throw new Error('no room');
    return text === '2' && gate;
  });
  const net = chat('net', network('old'));
  const { host, seen, events } = await startedHost([net], options);
  await got('2');
  net.edit(network('new'), before);
  expect(await host.reload()).toMatchObject({ status: 'committed' });
  await seen('log', ({ message }) => /^old 7: INVALID_PARAMS.*input\.text/.test(message));
  await seen('sidecar.state', ({ key, state }) => key === 'net@1' && state === 'stopped');
  await seen('log', ({ message }) => message === 'new is up');
  expect(texts).toEqual(['1', '2']);
  expect(events).not.toContainEqual(expect.objectContaining({ message: 'old: taken' }));

  release();
  await seen('log', ({ message }) => message === 'new: taken');
  expect(texts).toEqual(['1', '2', 'old a', 'old bad', 'old b', 'old closing', 'new a', 'new bad', 'new b']);
  await seen('warning', ({ error }) => error.message.includes('no room'));

  // A host that is stopping takes no more, and the network keeps them.
  await host.stop();
  await seen('log', ({ message }) => /did not reach the host.*stopping/.test(message));
  expect(texts).not.toContain('new closing');
});

test('a message that waits at a reload is acknowledged only when it is taken', async () => {
  const network = `channels: { chat: {
    start(ctx) {
      const say = (text) => outcome(ctx.receive({ from: 'ann', text })).then((it) => ctx.log.info(text + ': ' + it));
      ['first', 'bad', 'last'].forEach(say);
      ctx.signal.addEventListener('abort', () => ctx.log.info('stopping'));
    },
    stop: (ctx) => ctx.log.info('closed'),
  } }`;
  let release;
  const gate = new Promise((resolve) => (release = resolve));
  const { got, options } = inbox(({ text }) => {
    if (text === 'bad') throw new Error('no room');
    return gate;
  });
  const net = chat('net', network);
  const { host, seen, events } = await startedHost([net], options);
  await got('first');
  net.edit(puppet(), before);
  const reloading = host.reload();
  await seen('log', ({ message }) => message === 'stopping');
  release();
  await reloading;
  await seen('log', ({ message }) => message === 'closed');
  const said = events.flatMap((event) =>
    event.type === 'log' && event.source === 'log' ? event.message : [],
  );
  expect(said.slice(1, 5)).toEqual([
    'first: taken',
    expect.stringMatching(/^bad: SERVICE_FAILED.*no room/),
    'last: taken',
    'closed',
  ]);
});

test('a loser, a replaced sidecar and one that is rolled back cannot bring a message', async () => {
  const intruder = (text) =>
    `${puppet()}, start: async (ctx) => ctx.log.info(await outcome(raw(ctx, { from: 'x', text: '${text}' })))`;
  const { texts, options } = inbox();
  const first = chat(
    'first',
    `${puppet(`aliases: ['IM'],`, 'mail: { send: () => ({ pid: process.pid }) },')},
    gatewayMethods: { run: { run: ({ script }, ctx) => eval(script) } }`,
  );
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
  // A replaced channel may bring messages until it has been stopped.
  await host.flush();
  const inOld = (script) => turn.invoke('gatewayMethods', 'run', { script });
  expect(await inOld(`outcome(raw(ctx, { from: 'x', text: 'replaced' }))`)).toMatch(/^FENCED/);
  expect(await inOld(`outcome(receive({ from: 'x', text: 'stopped' }))`)).toMatch(/^FENCED/);

  // A pin sends through the channel that runs, and keeps one that has no start.
  const [oldPid, newPid] = [await inOld('process.pid'), await run(host, 'process.pid')];
  expect(newPid).not.toBe(oldPid);
  expect(await run(turn, 'process.pid')).toBe(newPid);
  expect(await turn.invoke('channels', 'mail', { to: 'ann' })).toEqual({ pid: oldPid });
  turn.release();
  expect((await rejection(run(turn, ''))).code).toBe('PIN_RELEASED');

  first.edit(
    `${puppet()}, start(ctx) { void outcome(raw(ctx, { from: 'x', text: 'staged' })); }, setup: () => ({ channels: { 'a b': {} } })`,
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

test('a send waits only so long for the start, and a stop for a send', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const [send, stop] = [vi.fn(() => new Promise<void>(() => {})), vi.fn()];
  const channel = registerChannel({ start() {}, send, stop }, 'chat');
  const call = (operation) => channel[operation]({}, { signal: new AbortController().signal });

  void call('send');
  await vi.advanceTimersByTimeAsync(4_999);
  expect(send).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(1);
  expect(send).toHaveBeenCalledOnce();

  await call('start');
  void call('stop');
  await vi.advanceTimersByTimeAsync(1_999);
  expect(stop).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(1);
  expect(stop).toHaveBeenCalledOnce();
});

test("the host's queue has a bound in inputs and in bytes, and room again when it is worked off", async () => {
  const answers = new CallbackAnswers();
  const add = (bytes) => answers.inTurn(bytes, async () => {});
  const large = add(callbackLimits.waitingBytes);
  expect(add(1)).toBeUndefined();
  await large;
  const many = Array.from({ length: callbackLimits.waiting + 1 }, () => add(1));
  expect(many.indexOf(undefined)).toBe(callbackLimits.waiting);
});
