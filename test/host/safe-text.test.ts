import { expect, onTestFinished, test, vi } from 'vitest';
import { ECHO, empty, ModelPuppet } from '../streams/model-puppet.js';
import { onInput, plainExtension } from '../support/extensions.js';
import { collect, rejection } from '../support/hosts.js';
import { started, type Loose } from './puppet.js';

const hi = { text: 'hi' };
const CANARY = 'yellow-bird-sings';

function expectSafe(shown: unknown) {
  const json = JSON.stringify(shown);
  expect(json).not.toContain(CANARY);
  expect(json).not.toMatch(/(?<!\\)\\(?:u001b|u0007|r)|\u202e/);
}

test('no text from a sidecar reaches an error, a reason or an event with its secret or its escapes', async () => {
  const nasty = `\x1b]0;title\x07\x1b[2J\u202ehere ${CANARY}\r`;
  const peer = new ModelPuppet({
    runtime: { ...onInput, required: true, env: { MY_API_KEY: CANARY } },
    hello: {
      providers: [{ ref: ECHO, displayName: nasty }, { ref: `${ECHO}\x1b[2J` }],
      pillion: { features: ['log'] },
    },
  });
  const { host, events, seen, logs } = await started([peer], { restart: { policy: 'never' } });
  const ask = (answer) => (peer.answers(answer), host.intercept('input.receive', hi));
  let streams = 0;
  const stream = (script: (opened: Loose) => unknown) => {
    void peer.opened(streams++).then(script);
    return rejection(collect(host.stream(ECHO, empty)));
  };

  peer.write(`${nasty}\n`);
  peer.stderr.write(`${nasty}\n`);
  peer.send({ method: nasty });
  const fields = { [nasty]: 1, plain: nasty, nested: { deep: [CANARY] }, password: 'hunter2', count: 3 };
  peer.send({ method: 'pillion/log', params: { level: 'info', message: nasty, fields } });
  const shown = [
    host.list('models'),
    (await ask({ decision: 'block', reason: nasty })).reason,
    await rejection(ask({ decision: 'continue', [nasty]: 1 })),
    await rejection(ask({ decision: 'replace', replacement: { text: 'a', [nasty]: 1 } })),
    await rejection(
      ask((_, { id }) => void peer.send({ id, error: { code: 1, message: nasty, data: nasty } })),
    ),
    await stream(({ end }) => end(0, { error: nasty })),
    await stream(({ chunk }) =>
      chunk(1, { type: 'error', error: { code: 'provider_failed', message: nasty } }),
    ),
    await stream(({ chunk }) => chunk(1, { type: 'text', [nasty]: 1 })),
    await rejection(ask(() => peer.exit(1))),
  ];
  await seen('sidecar.state', ({ state }) => state === 'stopped');

  expect(shown.map((item) => JSON.stringify(item))).toEqual(
    shown.map(() => expect.stringContaining('here ')),
  );
  expect(
    logs()
      .map(({ source }) => source)
      .sort(),
  ).toEqual(['log', 'stderr', 'stdout']);
  const logged = logs().find(({ source }) => source === 'log')?.fields;
  expect(logged).toMatchObject({ count: 3, password: '[redacted]' });
  expectSafe([shown, events, host.snapshot()]);
});

test("a secret in the host's environment reaches only the extension that asks, and is not shown when that leaks it", async () => {
  vi.stubEnv('CANARY_TOKEN', CANARY);
  onTestFinished(() => void vi.unstubAllEnvs());
  const members = `on: { 'extension/intercept'({ payload: { text } }) {
    const found = Object.values(process.env).filter((value) => value.startsWith('yellow'));
    console.error('found', ...found);
    if (text === 'crash') process.exit(1);
    return { decision: 'replace', replacement: { text: text + ' ' + found.length } };
  } }`;
  const { host, events, logs, seen } = await started([
    plainExtension('a-modest', members, { runtime: onInput }),
    plainExtension('b-asking', members, {
      runtime: { ...onInput, required: true, inheritEnv: ['CANARY_TOKEN'] },
    }),
  ]);
  expect((await host.intercept('input.receive', hi)).payload.text).toBe('hi 0 1');
  const error = await rejection(host.intercept('input.receive', { text: 'crash' }));
  expect(error.message).toContain('found [redacted]');
  await seen('log', ({ extension }) => extension === 'b-asking');
  expectSafe([error, events, logs(), host.snapshot()]);
});
