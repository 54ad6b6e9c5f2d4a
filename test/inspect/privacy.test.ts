import { createInspector, type StatelyInspectionEvent } from '@statelyai/inspect';
import { expect, test } from 'vitest';
import { assign, createActor, createEmptyActor, createMachine, type AnyActorRef } from 'xstate';
import { defineService } from '../../src/contract/service.js';
import { implementService } from '../../src/entries/index.js';
import { createRedactor } from '../../src/base/redact.js';
import { Sanitizer } from '../../visualize/recorder/sanitizer.js';
import { appends, onInput, sdkExtension } from '../support/extensions.js';
import { collect, rejection, startedHost, testHost } from '../support/hosts.js';
import { chartsOf, eventsOf, ofType, recorded } from './support.js';

// None of these looks like a secret by its shape.
const given = {
  config: { db: { password: 'correct horse' }, colour: 'heliotrope' },
  env: { MY_TOKEN: 'battery staple' },
};

test("Stately's own inspector plugs in, and neither it nor a recording sees a secret, config or payload", async () => {
  const seen: StatelyInspectionEvent[] = [];
  let sawTheEnd = () => {};
  const ended = new Promise<void>((resolve) => (sawTheEnd = resolve));
  const stately = createInspector({
    send(event) {
      seen.push(event);
      if (event.type === '@xstate.snapshot' && event.event.type === 'xstate.done.actor.tag@1') sawTheEnd();
    },
  });
  const { path } = sdkExtension('tag', appends(' marmalade'), { runtime: onInput });
  const { host } = testHost([{ path, ...given }], { inspect: stately.inspect });
  const recording = recorded(host);
  await host.start();
  await host.intercept('input.receive', { text: 'marmalade' }, { meta: 'marmalade' });
  await host.stop();
  await ended;

  expect(seen).toContainEqual(expect.objectContaining({ type: '@xstate.actor', name: 'tag@1' }));
  expect(seen).toContainEqual(
    expect.objectContaining({ snapshot: expect.objectContaining({ value: 'ready' }) }),
  );
  const { records } = recording.trace();
  expect(ofType(records, 'step')[0]?.stately).toMatchObject({
    type: '@xstate.snapshot',
    _version: seen[0]!._version,
  });
  expect(JSON.stringify([seen, records])).not.toMatch(/horse|heliotrope|battery|marmalade|pillion-test-/);
});

test('captured payloads show each replacement, redacted, as they were at the time', async () => {
  const leaks = `intercept: { 'input.receive': ({ text }) => ({ decision: 'replace', replacement: { text: text + ', ' + process.env.MY_TOKEN } }) }`;
  const listed = [
    sdkExtension('a', `intercept: { 'input.receive': () => {} }`, { runtime: onInput }),
    { path: sdkExtension('b', leaks, { runtime: onInput }).path, ...given },
  ];
  const { host, events } = testHost(listed);
  const [recording, without] = [recorded(host, { payloads: true }), recorded(host)];
  await host.start();
  const { payload } = await host.intercept('input.receive', { text: 'say correct horse' });
  Object.assign(payload, { text: 'changed later' });
  await host.intercept('tool.before', { name: 'x'.repeat(300_000) });

  expect(ofType(recording.trace().records, 'call').map(({ call }) => call)).toMatchObject([
    {
      input: { text: 'say [redacted]' },
      parts: [{ input: { text: 'say [redacted]' } }, {}, { output: { text: 'say [redacted], [redacted]' } }],
      output: { payload: { text: 'say [redacted], [redacted]' } },
    },
    { input: expect.stringMatching(/^… \d+ characters, too many/) },
  ]);
  expect(JSON.stringify([events, without.trace()])).not.toContain('say ');
});

test('a captured payload loses a value that a manifest marks, also one that came with a reload', async () => {
  const top = { uiHints: { door: { sensitive: true } } };
  const { path } = sdkExtension('x', appends('!'), { runtime: onInput, top });
  const { host } = await startedHost([{ path, config: { door: 'first word' } }]);
  const recording = recorded(host, { payloads: true });
  await host.intercept('input.receive', { text: 'first word' });
  await host.reload({ extensions: [{ path, config: { door: 'second word' } }] });
  await host.intercept('input.receive', { text: 'second word, DB_PASS=x1' });

  const captured = ofType(recording.trace().records, 'call').map(({ call }) => call.input);
  expect(captured).toEqual([{ text: '[redacted]' }, { text: '[redacted], DB_PASS=[redacted]' }]);
});

test('a secret from its config is redacted in what an extension logs and shows', async () => {
  const members = `intercept: { 'input.receive': async (_, { ui, log }) => {
    log.info('using correct horse');
    await ui.card('db', { markdown: 'using correct horse' });
  } }`;
  const { path } = sdkExtension('db', members, { runtime: { ...onInput, capabilities: ['ui'] } });
  const { host, seen } = await startedHost([{ path, ...given }]);
  const early = recorded(host);
  await host.intercept('input.receive', { text: '' });
  await Promise.all([seen('log'), seen('ui.publish')]);

  expect(JSON.stringify(early.trace()).match(/using [^"]*/g)).toEqual([
    'using [redacted]',
    'using [redacted]',
  ]);
  expect(ofType(recorded(host).trace().records, 'surfaces')).toMatchObject([
    { events: [{ payload: { markdown: 'using [redacted]' } }] },
  ]);
});

test("the errors of the host's own code are redacted too", async () => {
  const stream = () => {
    throw new Error('401 for key sk-0123456789abcdefghij');
  };
  const { host } = await startedHost([], { providers: { 'own/model': { stream } } });
  const recording = recorded(host);
  await rejection(collect(host.stream('own/model', { messages: [] })));
  expect(eventsOf(recording.trace().records, 'stream.finished')[0]?.error?.message).toContain(
    '401 for key [redacted]',
  );
});

test('a value is redacted by its names and its shape, and bounded', () => {
  const sanitizer = new Sanitizer(createRedactor());
  const loop: Record<string, unknown> = {};
  loop.self = loop;
  expect(
    sanitizer.value({
      apiKey: 'plain',
      secrets: { a: ['b'] },
      headers: { Authorization: 'x', cookie: 'y' },
      password: 1234,
      maxTokens: 5,
      name: 'ls',
      when: new Date(0),
      big: 1n,
    }),
  ).toEqual({
    apiKey: '[redacted]',
    secrets: { a: ['[redacted]'] },
    headers: { Authorization: '[redacted]', cookie: '[redacted]' },
    password: '[redacted]',
    maxTokens: 5,
    name: 'ls',
    when: '1970-01-01T00:00:00.000Z',
    big: '1',
  });

  const words = 'word '.repeat(10_000);
  for (const large of [
    loop,
    words,
    Array(100_000).fill(words),
    {
      ...Array(100_000)
        .fill(0)
        .reduce((all, _, index) => Object.assign(all, { [index]: 0 }), {}),
    },
  ]) {
    const json = JSON.stringify(sanitizer.value(large));
    expect(json).toContain('…');
    expect(json.length).toBeLessThan(64 * 1024);
  }
  for (const edge of [16 * 1024, 20 * 1024]) {
    const text = `token=${'a'.repeat(edge - 16)} sk-0123456789abcdefghij ${words}`;
    expect(sanitizer.value(text)).not.toContain('sk-0');
  }
});

test("a host's own actors are recorded with their children, and with their data only on request", async () => {
  const bell = createMachine({ id: 'bell', initial: 'quiet', states: { quiet: {} } });
  const door = createMachine({
    id: 'door',
    context: { guest: '', password: 'open sesame' },
    initial: 'shut',
    states: {
      shut: { on: { knock: { target: 'open', actions: assign({ guest: ({ event }) => event.guest }) } } },
      open: { invoke: { id: 'chime', src: bell } },
    },
  });
  const { host } = testHost([]);
  const [plain, detailed] = [recorded(host), recorded(host, { payloads: true })];
  const actor = createActor(door);
  plain.addActor(actor);
  actor.start();
  detailed.addActor(actor, 'front door');
  actor.send({ type: 'knock', guest: 'Morgiana' });

  expect(chartsOf(plain.trace().records)).toEqual({
    host: 'idle',
    reload: 'idle',
    lease: 'free',
    door: 'open',
    chime: 'quiet',
  });
  expect(chartsOf(detailed.trace().records)).toMatchObject({ 'front door': 'open' });
  expect(JSON.stringify(plain.trace())).not.toMatch(/Morgiana|sesame/);
  expect(ofType(detailed.trace().records, 'step').at(-1)?.stately).toMatchObject({
    event: { guest: 'Morgiana' },
    snapshot: { context: { guest: 'Morgiana', password: '[redacted]' } },
  });

  actor.stop();
  expect(ofType(plain.trace().records, 'step').at(-1)?.stately.snapshot.status).toBe('stopped');
  expect(() => plain.addActor(door as never)).toThrow('expected the actor of an XState 5 machine');
});

test("a secret in a contribution's id is not in the name of its machine", async () => {
  const { path } = sdkExtension('poller', 'services: { [`poll-${process.env.MY_TOKEN}`]: { start() {} } }', {
    top: { contributes: { services: '*' } },
  });
  const ids = new Set<string>();
  const { host } = testHost([{ path, env: { MY_TOKEN: 'battery-staple' } }], {
    inspect: ({ actorRef }) => void ids.add((actorRef as AnyActorRef).id),
  });
  const recording = recorded(host);
  await host.start();
  expect(ids).toContain('poller@1 services poll-[redacted]');
  expect(chartsOf(recording.trace().records)).toMatchObject({
    'poller@1 services poll-[redacted]': 'running',
  });
});

test("a service's machines are recorded unasked, and once", () => {
  const latch = createActor(
    createMachine({ id: 'latch', initial: 'free', states: { free: { on: { take: 'held' } }, held: {} } }),
  ).start();
  const serviceWith = (actors) =>
    implementService(defineService({ name: 'door', methods: {} }), {}, { actors });
  const recording = recorded(testHost([], { services: [serviceWith([latch, createEmptyActor()])] }).host);
  expect(chartsOf(recording.trace().records)).toEqual({
    host: 'idle',
    reload: 'idle',
    lease: 'free',
    latch: 'free',
  });

  recording.addActor(latch);
  latch.send({ type: 'take' });
  expect(ofType(recording.trace().records, 'step')).toMatchObject([
    { stately: { snapshot: { value: 'held' } } },
  ]);
  expect(() => testHost([], { services: [serviceWith([{}])] })).toThrow('actors');
});

test('a value is not recorded where the name that marks it stands beside it', () => {
  const sanitizer = new Sanitizer(createRedactor());
  const payload = (secret: string) => ({
    env: [
      { name: 'DB_PASS', value: secret },
      { name: 'HOST', value: 'db' },
    ],
    args: ['--password', secret, '--user', 'me', '--token', '--verbose'],
    headers: [['Authorization', secret]],
  });
  expect(sanitizer.value(payload('sesame'))).toEqual(payload('[redacted]'));

  const card = (secret: string) => ({
    type: 'ui.publish',
    payload: {
      text: 'interface Login { password: string }',
      fields: [
        { key: 'password', value: secret },
        { key: 'tokens', value: '1200' },
      ],
    },
  });
  expect(sanitizer.event(card('sesame') as never)).toEqual(card('[redacted]'));
});
