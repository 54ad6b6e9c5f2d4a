import { expect, onTestFinished, test } from 'vitest';
import { readTrace } from '../../src/entries/inspect.js';
import { startTestHost } from '../../src/entries/testing.js';
import { rowsOf } from '../../visualize/page/model/calls.js';
import { upgraded } from '../../visualize/upgrade.js';
import { eventsOf, ofType, recorded } from './support.js';

const callsOf = (recording) => ofType(recording.trace().records, 'call').map(({ call }) => call);

async function hostWith(extensions, options = {}) {
  const host = await startTestHost({ extensions, ...options });
  onTestFinished(() => host.stop());
  return host;
}

test('a rewrite keeps its payloads after a flood of calls that has used up the rate', async () => {
  const rewrite = ({ text }) =>
    text === 'this' ? { decision: 'replace', replacement: { text: 'that' } } : undefined;
  const host = await hostWith([{ name: 'editor', intercept: { 'input.receive': rewrite } }]);
  const recording = recorded(host, { payloads: true, callsPerSecond: 10 });
  const flood = Array.from({ length: 40 }, () =>
    host.intercept('tool.before', { name: 'x'.repeat(200_000) }),
  );
  await Promise.all([...flood, host.intercept('input.receive', { text: 'this' })]);

  const calls = callsOf(recording);
  expect(calls.length).toBeLessThan(41);
  expect(calls.find(({ name }) => name === 'input.receive')).toMatchObject({
    input: { text: 'this' },
    parts: [{ input: { text: 'this' } }, { extension: 'editor', output: { text: 'that' } }],
  });
});

test('a call is recorded as it was made, and with no secret in its name or its reason', async () => {
  const token = 'sk-live-0123456789abcdefghij';
  const block = () => ({ decision: 'block', reason: `Not with ${token}.` });
  const host = await hostWith([{ name: 'guard', intercept: { 'input.receive': block } }]);
  const recording = recorded(host, { payloads: true, callsPerSecond: 1 });
  const before = recording.trace().records.at(-1)!.seq;
  const payload = { text: 'first' };
  const asked = host.intercept('input.receive', payload, { scope: 'alice' });
  payload.text = 'second';
  await asked;
  for (let turn = 0; turn < 5; turn++) await host.invoke('tools', token, {}).catch(() => {});

  expect(callsOf(recording).slice(0, 2)).toMatchObject([
    {
      method: 'intercept',
      scope: 'alice',
      after: before,
      outcome: 'blocked',
      by: 'guard',
      input: { text: 'first' },
    },
    { method: 'invoke', name: '[redacted]', outcome: 'failed' },
  ]);
  expect(JSON.stringify(recording.trace())).not.toContain(token);
});

test('a permit that throws anything is recorded, and the recording goes on', async () => {
  const tools = { ls: { description: 'Lists.', input: { type: 'object' }, run: () => 'a' } };
  const permit = () => Promise.reject(new TypeError('no dialog'));
  const host = await hostWith([], { tools, contributions: { tools: { permit } } });
  const recording = recorded(host);
  await host.invoke('tools', 'ls', {}).catch(() => {});
  const [call] = callsOf(recording);
  expect(call!.outcome).toBe('blocked');
  expect(call!.parts.find(({ type }) => type === 'permit')!.error!.message).toContain('no dialog');
});

test('each call in a trace of the first release gets a record of the present form', async () => {
  const { header, records } = await readTrace('test/released/fixture/trace.ndjson');
  const at = records.at(-1)!.at;
  const steps = [
    { extension: 'editor', phase: 'chain', durationMs: 2, decision: 'replace' },
    { extension: 'guard', phase: 'chain', durationMs: 3, decision: 'block' },
  ];
  const event = {
    type: 'intercept.finished',
    at,
    point: 'p',
    generation: 1,
    durationMs: 5,
    outcome: 'block',
    steps,
  };
  const payloads = { before: 'this', replacements: [{ step: 0, after: 'that' }] };
  const intercept = { type: 'host', seq: 1e6, at, event, payloads };
  const calls = ofType(upgraded(header, [...records, intercept as never]), 'call').map(({ call }) => call);

  expect(calls.slice(0, -1).map(({ name }) => name)).toEqual(
    eventsOf(records, 'invoke.finished').map(({ id }) => id),
  );
  expect(calls.at(-1)).toMatchObject({ outcome: 'blocked', by: 'guard' });
  expect(rowsOf(calls.at(-1)!)).toMatchObject([
    { part: { extension: 'editor', startMs: 0 }, change: { before: 'this', after: 'that' } },
    { part: { extension: 'guard', startMs: 2 } },
  ]);
});
