import { SpanKind, SpanStatusCode } from '@opentelemetry/api';
import { expect, onTestFinished, test } from 'vitest';
import { instrument } from '../../src/entries/otel.js';
import { startTestHost } from '../../src/entries/testing.js';
import { sdkExtension } from '../support/extensions.js';
import { collect, rejection, testHost } from '../support/hosts.js';
import { telemetry } from './telemetry.js';

async function traced(options, given?) {
  const otel = telemetry();
  const host = await startTestHost(options);
  onTestFinished(() => host.stop());
  return { ...otel, host, stop: instrument(host, given) };
}

const usage = {
  promptTokens: 7,
  completionTokens: 2,
  totalTokens: 9,
  cacheHitTokens: 3,
  cacheMissTokens: 4,
  reasoningTokens: 0,
  finishReason: 'stop',
};
const kit = {
  name: 'kit',
  tools: {
    echo: { run: ({ text = '' }) => text },
    sad: { run: () => ({ content: [], isError: true }) },
    fail: { run: ({ text }) => Promise.reject(new Error(text)) },
  },
  providers: {
    'acme/big': {
      stream: () => [
        { type: 'text', text: 'private answer' },
        { type: 'usage', usage },
      ],
    },
  },
};
const guard = (name, answer) => ({ name, intercept: { 'tool.before': answer } });
const blocksRm = guard('guard', ({ arguments: args }) =>
  args.includes('rm') ? { decision: 'block', reason: args } : undefined,
);
const request = { messages: [{ role: 'user', content: 'private question' }], temperature: 0.5 };

test("a tool call, its hooks and the host's own work are nested under the caller's span", async () => {
  const rewrites = guard('rewriter', () => ({ decision: 'replace', patch: { arguments: '{"text":"b"}' } }));
  const { host, within, outline, span, series } = await traced({
    extensions: [blocksRm, rewrites],
    tools: { bash: { run: () => within('spawn', () => 'done') } },
    contributions: { tools: { permit: () => within('ask the user', () => true) } },
  });
  await within('turn', () => host.invoke('tools', 'bash', { text: 'a' }, { callId: 'call_1' }));
  expect(outline('turn')).toEqual([
    'execute_tool bash',
    '  hook tool.before guard',
    '  hook tool.before rewriter',
    '  permit',
    '    ask the user',
    '  hook tool.before guard',
    '  run bash',
    '    spawn',
  ]);
  expect(span('execute_tool bash').attributes).toMatchObject({
    'gen_ai.operation.name': 'execute_tool',
    'gen_ai.tool.name': 'bash',
    'gen_ai.tool.call.id': 'call_1',
    'pillion.generation': 1,
  });
  expect(span('hook tool.before guard').attributes).toMatchObject({
    'pillion.recheck': true,
    'pillion.decision': 'continue',
  });
  expect(await series('gen_ai.execute_tool.duration')).toMatchObject([
    { 'gen_ai.tool.name': 'bash', value: 1 },
  ]);
  expect(await series('pillion.hook.duration')).toMatchObject([
    { value: 2 },
    { 'pillion.decision': 'replace' },
  ]);
});

test('calls at once keep their own parents', async () => {
  const { host, within, outline } = await traced({ extensions: [kit, blocksRm] });
  await Promise.all(
    ['echo', 'sad'].map((tool) => within(`for ${tool}`, () => host.invoke('tools', tool, {}))),
  );
  for (const tool of ['echo', 'sad'])
    expect(outline(`for ${tool}`)).toEqual([
      `execute_tool ${tool}`,
      '  hook tool.before guard',
      `  run ${tool}`,
    ]);
});

test("a call within a tool of the host's is under the span that the tool has opened", async () => {
  const { host, within, outline } = await traced({
    extensions: [kit],
    tools: { plan: { run: (_, ctx) => within('step', () => ctx.host.invoke('tools', 'echo', {})) } },
  });
  await host.invoke('tools', 'plan', {});
  expect(outline('run plan')).toEqual(['step', '  execute_tool echo', '    run echo']);
});

test.each(['crash', 'abort', 'stop'])('after a %s no span stays open', async (ending) => {
  let arrive;
  const arrived = new Promise((resolve) => (arrive = resolve));
  let hanging = 0;
  const hang = () => new Promise(() => ++hanging === 3 && arrive());
  async function* stream() {
    yield { type: 'text', text: 'a' };
    await hang();
  }
  const intercept = { 'input.receive': hang };
  const { host, open } = await traced({
    extensions: [
      { name: 'kit', tools: { hang: { run: hang } }, providers: { 'a/b': { stream } }, intercept },
    ],
    timeouts: { drainMs: 1 },
  });
  const leaving = new AbortController();
  const { signal } = leaving;
  // Its reader takes one chunk, and never comes back.
  await host.stream('plugin/kit/a/b', request, { signal })[Symbol.asyncIterator]().next();
  const calls = Promise.allSettled([
    host.invoke('tools', 'hang', {}, { signal }),
    host.intercept('input.receive', { text: 'a' }, { signal }),
  ]);
  await arrived;
  expect(open()).toHaveLength(5);
  if (ending === 'crash') await host.crash('kit');
  if (ending === 'abort') leaving.abort();
  if (ending !== 'abort') await host.stop();
  await calls;
  expect(open()).toEqual([]);
});

test('a refusal, a failed tool and an unknown one are errors, each with its type', async () => {
  const { host, span, series } = await traced({ extensions: [kit, blocksRm] });
  await rejection(host.invoke('tools', 'echo', { text: 'rm' }));
  await host.invoke('tools', 'sad', {});
  for (const name of ['made_up', 'another']) await rejection(host.invoke('tools', name, {}));
  expect(span('execute_tool echo')).toMatchObject({
    status: { code: SpanStatusCode.ERROR },
    attributes: { 'error.type': 'CALL_BLOCKED', 'pillion.decided_by': 'guard' },
  });
  expect(span('execute_tool').attributes['gen_ai.tool.name']).toBe('another');
  const all = await series('gen_ai.execute_tool.duration');
  expect(all.map((it) => [it['gen_ai.tool.name'], it['error.type'], it.value])).toEqual([
    ['echo', 'CALL_BLOCKED', 1],
    ['sad', 'tool_error', 1],
    [undefined, 'UNKNOWN_CONTRIBUTION', 2],
  ]);
});

test('a stream belongs to the span that asked for it, wherever it is read, and has its usage', async () => {
  const { host, within, outline, span, series } = await traced({ extensions: [kit] });
  const { stream } = await within('turn', () => ({ stream: host.stream('plugin/kit/acme/big', request) }));
  await within('reader', () => collect(stream));
  expect(outline('turn')).toEqual(['chat plugin/kit/acme/big']);
  expect(span('chat plugin/kit/acme/big')).toMatchObject({
    kind: SpanKind.CLIENT,
    attributes: {
      'gen_ai.provider.name': 'acme',
      'gen_ai.request.temperature': 0.5,
      'gen_ai.usage.input_tokens': 7,
      'gen_ai.usage.cache_read.input_tokens': 3,
      'gen_ai.response.finish_reasons': ['stop'],
    },
  });
  expect(await series('gen_ai.client.inference.usage.output_tokens')).toMatchObject([{ value: 2 }]);
  expect(await series('gen_ai.client.inference.time_to_first_chunk')).toMatchObject([{ value: 1 }]);

  for await (const chunk of host.stream('plugin/kit/acme/big', request)) if (chunk) break;
  expect(span('chat plugin/kit/acme/big')).toMatchObject({
    status: { code: SpanStatusCode.UNSET },
    attributes: { 'pillion.cancelled': true },
  });
});

async function recorded(given) {
  const { host, spans } = await traced({ extensions: [kit, blocksRm] }, given);
  const args = { text: 'private text', password: 'hunter2hunter2' };
  await host.invoke('tools', 'echo', args, { scope: 'private scope', meta: { who: 'private meta' } });
  await rejection(host.invoke('tools', 'echo', { ...args, text: 'rm private file' }));
  await rejection(host.invoke('tools', 'fail', { text: 'private failure' }));
  await host.intercept('input.receive', { text: 'private input' });
  await collect(host.stream('plugin/kit/acme/big', request));
  return JSON.stringify(
    spans().map(({ name, attributes, status, events }) => [name, attributes, status, events]),
  );
}

test('no payload is recorded by default, not even in an error', async () => {
  const text = await recorded({});
  expect(text).toContain('CALL_BLOCKED');
  expect(text).not.toMatch(/private|hunter2/);
});

test('payloads are recorded when asked for, without their secrets', async () => {
  const text = await recorded({ payloads: true });
  for (const word of ['text', 'scope', 'file', 'failure', 'input', 'question', 'answer'])
    expect(text).toContain(`private ${word}`);
  expect(text).not.toContain('hunter2');
});

test('a secret that an extension is given after it was instrumented is redacted too', async () => {
  const { span } = telemetry();
  const { path } = sdkExtension('kit', `tools: { tell: { run: () => 'it is ' + process.env.API_TOKEN } }`, {
    top: { contributes: { tools: '*' } },
  });
  const { host } = testHost([{ path, env: { API_TOKEN: 'horse-battery-staple' } }]);
  instrument(host, { payloads: true });
  await host.start();
  await host.invoke('tools', 'tell', {});
  expect(span('execute_tool tell').attributes['gen_ai.tool.call.result']).toContain('it is [redacted]');
});

test('a restart is a trace of its own, and a call that waits for it says so', async () => {
  const { host, within, outline, span, series } = await traced({ extensions: [kit] });
  await within('crash', () => host.crash('kit'));
  await within('turn', () => host.invoke('tools', 'echo', {}));
  expect(outline('turn')).toEqual(['execute_tool echo', '  wait restart', '  run echo']);
  expect(span('restart kit').parentSpanContext).toBeUndefined();
  expect(await series('pillion.sidecar.restarts')).toMatchObject([{ 'pillion.extension': 'kit', value: 1 }]);
  expect(await series('pillion.calls.waiting')).toMatchObject([
    { 'pillion.wait.reason': 'restart', value: 0 },
  ]);
  expect(await series('pillion.wait.duration')).toMatchObject([{ value: 1 }]);
});

test('a wake, and a wait for a turn, are spans of the call', async () => {
  const otel = telemetry();
  const { path } = sdkExtension('kit', `tools: { echo: { run: () => '' } }`, {
    top: { contributes: { tools: '*' } },
  });
  const entry = { path, activation: 'on-demand', idleMs: 1, limits: { concurrentCalls: 1 } };
  const { host, seen } = testHost([entry]);
  instrument(host);
  await host.start();
  await seen('sidecar.state', ({ phase }) => phase === 'asleep');
  await Promise.all(
    ['first', 'second'].map((name) => otel.within(name, () => host.invoke('tools', 'echo', {}))),
  );
  expect(otel.outline('first')).toEqual(['execute_tool echo', '  wait wake', '  run echo']);
  expect(otel.outline('second')).toEqual([
    'execute_tool echo',
    '  wait wake',
    '  run echo',
    '    wait queue',
  ]);
  expect(otel.span('wake kit').attributes).toEqual({
    'pillion.extension': 'kit',
    'pillion.start.reason': 'wake',
    'process.pid': expect.any(Number),
  });
});

test('a start and each reload are under whoever asked, also one that had to queue', async () => {
  const extension = sdkExtension('kit', '', { runtime: { required: true } });
  const { host } = testHost([extension]);
  // Before the SDK is there.
  instrument(host);
  const { within, outline, span, series } = telemetry();
  await within('boot', () => host.start());
  expect(outline('boot')).toEqual(['start host', '  start kit']);

  extension.edit('', 'process.exit(3);');
  await Promise.all([
    within('first', () => host.reload()),
    within('second', () => host.reload({ extensions: [] })),
  ]);
  expect([outline('first'), outline('second')]).toEqual([['reload host', '  start kit'], ['reload host']]);
  expect(span('start kit').status.code).toBe(SpanStatusCode.ERROR);
  const all = await series('pillion.reload.duration');
  expect(all.map((it) => [it['pillion.reload.cause'], it['pillion.reload.status']])).toEqual([
    ['start', 'committed'],
    ['request', 'rolled-back'],
    ['request', 'committed'],
  ]);
});

test('backlogs and states are measured until it is stopped', async () => {
  let release;
  const held = new Promise((resolve) => (release = resolve));
  const { host, series, spans, stop } = await traced({
    extensions: [{ ...kit, events: { 'note.*': () => held } }],
  });
  for (let count = 0; count < 3; count++) host.publish('note.saved', {});
  expect(await series('pillion.deliveries.queued')).toEqual([{ 'pillion.extension': 'kit', value: 3 }]);
  release();
  await host.flush();
  expect(await series('pillion.deliveries.queued')).toEqual([{ 'pillion.extension': 'kit', value: 0 }]);
  expect(await series('pillion.extensions')).toEqual([{ 'pillion.state': 'ready', value: 1 }]);
  stop();
  await host.invoke('tools', 'echo', {});
  expect(spans()).toEqual([]);
});

test('an attribute of a metric takes no more than 500 values', async () => {
  const names = Array.from({ length: 510 }, (_, index) => `tool_${index}`);
  const tools = Object.fromEntries(names.map((name) => [name, { run: () => '' }]));
  const { host, series } = await traced({ extensions: [], tools });
  for (const name of names) await host.invoke('tools', name, {});
  const all = await series('gen_ai.execute_tool.duration');
  expect([all.length, all.at(-1)]).toMatchObject([501, { 'gen_ai.tool.name': '_OTHER', value: 10 }]);
});

test('a tracer that throws fails no call and no reload', async () => {
  const tracer = {
    startSpan() {
      throw new Error('broken');
    },
  };
  const { host } = await traced({ extensions: [kit] }, { tracer });
  expect(await host.invoke('tools', 'echo', { text: 'a' })).toMatchObject({ content: [{ text: 'a' }] });
  expect(await host.reload({ force: true })).toMatchObject({ status: 'committed' });
  expect((await host.waitFor('warning')).error.code).toBe('LISTENER_FAILED');
});

test('a pin, a provider in place of a tracer, and a misspelt option are refused by name', async () => {
  const { host } = await traced({ extensions: [] });
  expect(() => instrument(host.pin())).toThrow('not a pin');
  expect(() => instrument(host, { tracer: { getTracer() {} } })).toThrow('getTracer()');
  expect(() => instrument(host, { payload: true })).toThrow('payloads');
});
