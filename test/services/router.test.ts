import { expect, test } from 'vitest';
import { SimulatedClock } from 'xstate';
import * as z from 'zod/mini';
import { defineService } from '../../src/entries/contract.js';
import { implementService, type ServiceContext, type ServiceHandlers } from '../../src/entries/index.js';
import { puppet, say, says } from '../generations/puppet.js';
import { onInput, sdkExtension } from '../support/extensions.js';
import { rejection, startedHost, testHost } from '../support/hosts.js';

const text = { params: z.strictObject({ text: z.string() }), result: z.string() };
const notes = defineService({ name: 'notes', methods: { read: { ...text, readOnly: true }, add: text } });

const serving = (handlers: Partial<ServiceHandlers<typeof notes>> = {}) => [
  implementService(notes, { read: () => 'read', add: () => 'added', ...handlers }),
];

/** `ask(ctx, method, params)` gives the result, or the error's code. */
const before = `const notes = { name: 'notes', methods: { read: 0, add: 0, ad: 0 } };
  const ask = (ctx, method, params) => ctx.service(notes)[method](params).catch((error) => error.code);`;
/** A text of `<method> <rest>` is replaced by the answer to that method. */
const relay = `intercept: { async 'input.receive'({ text }, ctx) {
  const [method, rest] = text.split(' ');
  return { decision: 'replace', replacement: { text: await ask(ctx, method, { text: rest }) } };
} }`;

function client(members = relay, capabilities = ['notes']) {
  return sdkExtension('client', members, {
    before,
    runtime: { ...onInput, required: true, capabilities, timeoutMillis: 50_000 },
  });
}

function deferred<T = void>() {
  let resolve!: (value: T) => void;
  const promise = new Promise<T>((it) => (resolve = it));
  return { promise, resolve };
}

test('a handler gets typed params, its caller, and the scope and meta of the call', async () => {
  const add = ({ text: given }: { text: string }, { extension, generation, scope, meta }: ServiceContext) =>
    JSON.stringify([given, extension, generation, scope, meta]);
  const { host, seen } = await startedHost([client()], { services: serving({ add }) });
  const answers = await Promise.all(
    ['ann', 'bob'].map((scope) => say(host.pin({ scope, meta: 7 }), 'add x')),
  );
  expect(answers.map((it) => JSON.parse(it))).toEqual([
    ['x', 'client', 1, 'ann', 7],
    ['x', 'client', 1, 'bob', 7],
  ]);
  expect(await seen('service.finished')).toMatchObject({
    extension: 'client',
    method: 'notes.add',
    scope: 'ann',
  });
});

test('the method is checked, then the capability, then the params, and no handler runs', async () => {
  const extension = client(relay, []);
  let calls = 0;
  const { host, seen } = await startedHost([extension], {
    services: serving({ add: () => String(++calls) }),
  });
  expect(await say(host, 'ad')).toBe('UNKNOWN_SERVICE');
  expect((await seen('warning')).error.message).toContain('"notes.add"');
  expect(await say(host, 'add')).toBe('CAPABILITY_DENIED');
  extension.manifest({ ...onInput, capabilities: ['notes'] });
  await host.reload();
  expect(await say(host, 'add')).toBe('INVALID_PARAMS');
  expect(await say(host, 'add x')).toBe('1');
});

test('a handler that throws, or breaks its schema, fails only that request', async () => {
  const services = serving({ add: () => Promise.reject(new Error('disk full')), read: () => 5 as never });
  const { host, status, seen } = await startedHost([client()], { services });
  expect([await say(host, 'add x'), await say(host, 'read x')]).toEqual(['SERVICE_FAILED', 'SERVICE_FAILED']);
  expect((await seen('warning')).error.message).toContain('disk full');
  expect(status('client')).toMatchObject({ state: 'ready', restarts: 0 });
});

test('a name that is taken, or a missing handler, is refused at once', () => {
  expect(() => testHost([], { services: [...serving(), ...serving()] })).toThrow(/"notes" is taken/);
  expect(() => testHost([], { services: serving({ add: undefined }) })).toThrow(/handlers\.add/);
});

test.each(['committed', 'rolled-back'])(
  "a staged sidecar's reads are answered, and its effects wait: %s",
  async (end) => {
    const added: number[] = [];
    const services = serving({ add: (_, { generation }) => String(added.push(generation)) });
    const [extension, guard] = [client(''), puppet('guard')];
    const made = await startedHost([extension, guard], { services });
    // The read is sent after the effect, so its answer shows that the effect has arrived.
    extension.edit(
      `async start(ctx) { void ask(ctx, 'add', { text: '' }); console.error(await ask(ctx, 'read', { text: '' })); }`,
      before,
    );
    guard.become('guard2', { gated: true });
    const reload = made.host.reload();
    await Promise.all([says(made, 'client', 'read'), says(made, 'guard', 'waiting')]);
    expect(added).toEqual([]);

    if (end === 'committed') guard.open();
    else guard.fail();
    expect((await reload).status).toBe(end);
    const { error } = await made.seen('service.finished', ({ method }) => method === 'notes.add');
    expect([error?.code, added]).toEqual(end === 'committed' ? [undefined, [2]] : ['FENCED', []]);
  },
);

test('a replaced sidecar may finish its own calls, and nothing else', async () => {
  const members = `${relay}, start(ctx) { process.on('SIGUSR2', async () => console.error(await ask(ctx, 'read', 'bad'))); }`;
  const made = await startedHost([client(members)], {
    services: serving({ add: (_, it) => String(it.generation) }),
  });
  const [pin, { pid }] = [made.host.pin(), made.status('client')];
  await made.host.reload({ force: true });
  expect(await say(pin, 'add x')).toBe('2');
  process.kill(pid!, 'SIGUSR2');
  expect((await made.next('log')).message).toBe('FENCED');
});

test('a request is fenced off by a cutover that comes while its params are checked', async () => {
  const [checking, checked] = [deferred(), deferred<boolean>()];
  const params = z.unknown().check(z.refine(() => (checking.resolve(), checked.promise)));
  const slow = defineService({ name: 'notes', methods: { add: { params, result: z.string() } } });
  const extension = client(`start: async (ctx) => console.error(await ask(ctx, 'add', {}))`);
  const made = await startedHost([extension], { services: [implementService(slow, { add: () => 'added' })] });
  await checking.promise;
  made.host.pin();
  extension.edit('');
  await made.host.reload();
  checked.resolve(true);
  expect((await made.next('log')).message).toBe('FENCED');
});

test('hooks and services nest without deadlock, on one generation and in one scope, up to a limit', async () => {
  const levels = new Set<string>();
  const services = serving({
    async add({ text: left }, { host, scope }) {
      if (left === '0') return 'bottom';
      const { payload, generation } = await host.intercept('input.receive', {
        text: `add ${Number(left) - 1}`,
      });
      levels.add(`${scope} ${generation}`);
      return payload.text;
    },
  });
  const { host } = await startedHost([client()], { services });
  const pin = host.pin({ scope: 'ann' });
  await host.reload({ force: true });
  expect(await say(pin, 'add 7')).toBe('bottom');
  expect([...levels]).toEqual(['ann 1']);
  expect(await say(host, 'add 8')).toBe('NESTING_TOO_DEEP');
  const crowd = await Promise.all(Array.from({ length: 40 }, () => say(host, 'add 2')));
  expect(new Set(crowd)).toEqual(new Set(['bottom']));
});

test.each(['add', 'read'])(
  'the deadline stands still while a person is asked, also further in: %s',
  async (method) => {
    const [clock, asked, answer] = [new SimulatedClock(), deferred(), deferred<string>()];
    const services = serving({
      add: (_, { pauseDeadline }) => (pauseDeadline(), asked.resolve(), answer.promise),
      read: (_, { host }) => say(host, 'add x'),
    });
    const { host } = await startedHost([client()], { services, clock, health: { intervalMs: 0 } });
    const call = say(host, `${method} x`);
    await asked.promise;
    clock.increment(600_000);
    answer.resolve('yes');
    expect(await call).toBe('yes');
  },
);

test('without a pause the deadline runs, and the handler hears that the call was given up', async () => {
  const [clock, first, second] = [new SimulatedClock(), deferred<ServiceContext>(), deferred<AbortSignal>()];
  const services = serving({
    read: (_, context) => (first.resolve(context), ''),
    add: (_, { signal }) => (second.resolve(signal), new Promise(() => {})),
  });
  const members = `intercept: { async 'input.receive'(it, ctx) { await ask(ctx, 'read', it); await ask(ctx, 'add', it); } }`;
  const { host } = await startedHost([client(members)], { services, clock, health: { intervalMs: 0 } });
  const failure = rejection(say(host));
  const signal = await second.promise;
  // That method has ended, so it can pause nothing.
  (await first.promise).pauseDeadline();
  clock.increment(50_000);
  expect((await failure).code).toBe('CALL_TIMEOUT');
  expect(signal.aborted).toBe(true);
});
