import { once } from 'node:events';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import type { ModelRequestInput } from '../../src/entries/index.js';
import { collect, rejection, startedHost } from '../support/hosts.js';
import { delta, event, finish, opened, startEndpoint, streams, type Reply } from './endpoint.js';
import { examples } from './run.js';

const KEY = 'key-for-the-loopback-server';
const path = join(examples, 'extensions/openai');
const hello: ModelRequestInput = { messages: [{ role: 'user', content: 'hello' }] };

async function provider(config: unknown) {
  vi.stubEnv('OPENAI_API_KEY', KEY);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { host } = await startedHost([{ path, config, required: true }]);
  return (request = hello, signal?: AbortSignal) =>
    host.stream('plugin/openai/api/chat', request, { signal });
}

async function connected(...replies: Reply[]) {
  const endpoint = await startEndpoint(...replies);
  return { ...endpoint, stream: await provider({ baseUrl: endpoint.baseUrl, model: 'small' }) };
}

const call = (index: number, its: object, id?: string) =>
  delta({ tool_calls: [{ index, id, function: its }] });
const answers =
  (status: number, body: string): Reply =>
  (response) =>
    response.writeHead(status).end(body);

test('translates a request, and streams reasoning, text, alternating tool calls and usage', async () => {
  const { stream, requests } = await connected(
    streams(
      delta({ role: 'assistant', content: '' }),
      delta({ reasoning_content: 'Hm.' }),
      delta({ content: 'Grüß 🛵' }),
      call(0, { name: 'read', arguments: '' }, 'a'),
      call(1, { name: 'list', arguments: '{' }, 'b'),
      call(0, { arguments: '{"n":1}' }),
      call(1, { arguments: '}' }),
      { choices: [{ delta: {}, finish_reason: 'tool_calls' }], usage: null },
      {
        choices: [],
        usage: { prompt_tokens: 10, completion_tokens: 5, prompt_tokens_details: { cached_tokens: 4 } },
      },
      '[DONE]',
    ),
  );
  const tool = { name: 'read', parameters: { type: 'object' } };
  const chunks = await collect(
    stream({
      messages: [
        { role: 'assistant', tool_calls: [{ id: 'z', name: 'read', arguments: '{}' }] },
        { role: 'tool', tool_call_id: 'z', content: 'text' },
      ],
      tools: [tool],
      maxTokens: 99,
      temperature: 0,
      toolChoice: { name: 'read' },
      stopSequences: ['END'],
      topK: 3,
      seed: 1,
      responseFormat: { type: 'json_schema', schema: { type: 'object' } },
      providerOptions: { openai: { reasoningEffort: 'low' } },
    }),
  );

  expect(requests).toMatchObject([
    { url: '/v1/chat/completions', headers: { authorization: `Bearer ${KEY}` } },
  ]);
  expect(requests[0]!.body).toEqual({
    model: 'small',
    stream: true,
    stream_options: { include_usage: true },
    messages: [
      {
        role: 'assistant',
        content: null,
        tool_calls: [{ id: 'z', type: 'function', function: { name: 'read', arguments: '{}' } }],
      },
      { role: 'tool', tool_call_id: 'z', content: 'text' },
    ],
    tools: [{ type: 'function', function: tool }],
    max_completion_tokens: 99,
    temperature: 0,
    tool_choice: { type: 'function', function: { name: 'read' } },
    stop: ['END'],
    seed: 1,
    response_format: {
      type: 'json_schema',
      json_schema: { name: 'response', schema: { type: 'object' }, strict: true },
    },
    reasoning_effort: 'low',
  });
  const read = { id: 'a', name: 'read', arguments: '' };
  const list = { id: 'b', name: 'list', arguments: '' };
  expect(chunks).toEqual([
    { type: 'warning', warning: 'The model does not take topK.' },
    { type: 'reasoning', text: 'Hm.' },
    { type: 'text', text: 'Grüß 🛵' },
    { type: 'tool_call_start', toolCall: read },
    { type: 'tool_call_start', toolCall: list },
    { type: 'tool_call_args_delta', toolCall: list, argChars: 1, argsDelta: '{' },
    { type: 'tool_call_args_delta', toolCall: read, argChars: 7, argsDelta: '{"n":1}' },
    { type: 'tool_call_args_delta', toolCall: list, argChars: 2, argsDelta: '}' },
    { type: 'tool_call', toolCall: { ...read, arguments: '{"n":1}' } },
    { type: 'tool_call', toolCall: { ...list, arguments: '{}' } },
    {
      type: 'usage',
      usage: {
        promptTokens: 10,
        completionTokens: 5,
        totalTokens: 15,
        cacheHitTokens: 4,
        cacheMissTokens: 6,
        reasoningTokens: 0,
        finishReason: 'tool_calls',
      },
    },
    { type: 'done' },
  ]);
});

test('names each failure, says whether a retry may help, and never shows the key', async () => {
  const halfCall = delta({ tool_calls: [{ index: 0, id: 'a', function: { name: 'read', arguments: '{' } }] });
  const breaks: Reply = (response) => opened(response).write(event(halfCall), () => response.destroy());
  const endless: Reply = (response) => opened(response).write(`data: ${'x'.repeat(5 << 20)}`);
  const failures: [Reply, string, RegExp][] = [
    [answers(401, `{"error":{"message":"Bad ${KEY}"}}`), 'STREAM_FAILED', /HTTP 401: Bad /],
    [answers(429, 'Slow down'), 'STREAM_INTERRUPTED', /HTTP 429: Slow down/],
    [answers(502, `<html>${'x '.repeat(50_000)}`), 'STREAM_INTERRUPTED', /HTTP 502: <html>/],
    [answers(200, '<html>'), 'STREAM_FAILED', /not answer with an event stream/],
    [streams({ error: { message: 'Overloaded' } }), 'STREAM_FAILED', /Overloaded/],
    [streams('{oops'), 'STREAM_FAILED', /JSON parsing failed.*\{oops/],
    [streams(halfCall), 'STREAM_INTERRUPTED', /without a finish reason/],
    [breaks, 'STREAM_INTERRUPTED', /./],
    [streams({ error: { message: 'Oops', type: 'server_error' } }), 'STREAM_INTERRUPTED', /Oops/],
    [endless, 'STREAM_FAILED', /an event of more than 4 MiB/],
    [(response) => response.writeHead(307, { location: '/v2' }).end(), 'STREAM_FAILED', /HTTP 307/],
  ];
  const { stream } = await connected(...failures.map(([reply]) => reply));
  for (const [, code, message] of failures) {
    const error = await rejection(collect(stream()));
    expect(error).toMatchObject({ code, message: expect.stringMatching(message) });
    expect(error.message).not.toContain(KEY);
    expect(error.message.length).toBeLessThan(3_000);
  }
});

test('says how long the endpoint asks to wait', async () => {
  const waits: [object, object | undefined][] = [
    [{ 'retry-after': '7' }, { retryAfterMs: 7_000 }],
    [{ 'retry-after': '1', 'retry-after-ms': '20.5' }, { retryAfterMs: 21 }],
    [{ 'retry-after': new Date(0).toUTCString() }, { retryAfterMs: 0 }],
    [{ 'retry-after': 'soon' }, undefined],
  ];
  const { stream } = await connected(
    ...waits.map(
      ([headers]): Reply =>
        (response) =>
          response.writeHead(429, { ...headers }).end(),
    ),
  );
  for (const [, details] of waits) expect((await rejection(collect(stream()))).details).toEqual(details);
});

test('closes the connection when the reader leaves, or aborts before the headers', async () => {
  const closed: Promise<unknown>[] = [];
  const controller = new AbortController();
  const { stream } = await connected(
    (response) => {
      closed.push(once(response, 'close'));
      opened(response).write(event(delta({ content: 'first' })));
    },
    (response) => {
      closed.push(once(response, 'close'));
      controller.abort();
    },
  );
  for await (const chunk of stream()) {
    expect(chunk.text).toBe('first');
    break;
  }
  expect(await rejection(collect(stream(hello, controller.signal)))).toMatchObject({ code: 'ABORTED' });
  expect(await Promise.all(closed)).toHaveLength(2);
});

test('has no endpoint of its own', async () => {
  const stream = await provider({ model: 'small' });
  expect((await rejection(collect(stream()))).message).toContain('config of { baseUrl, model }');
});

const callsIn = (chunks) => chunks.flatMap(({ type, toolCall }) => (type === 'tool_call' ? toolCall : []));

test('an answer that is cut off at its length gives no half of a tool call', async () => {
  const whole = call(0, { name: 'read', arguments: '{}' }, 'a');
  const { stream } = await connected(
    streams(whole, call(1, { name: 'write', arguments: '{"pa' }, 'b'), finish('length')),
  );
  const chunks = await collect(stream());
  expect(callsIn(chunks)).toEqual([{ id: 'a', name: 'read', arguments: '{}' }]);
  expect(chunks.slice(-3)).toMatchObject([
    { warning: 'A call of "write" was cut off, and is left out.' },
    { usage: { finishReason: 'length' } },
    { type: 'done' },
  ]);
});

test('parallel calls that share the index 0 stay apart', async () => {
  const calls = ['a', 'b'].map((id) => ({ id, name: 'read', arguments: `{"path":"${id}"}` }));
  const { stream } = await connected(
    streams(...calls.map(({ id, ...its }) => call(0, its, id)), finish('tool_calls')),
  );
  expect(callsIn(await collect(stream()))).toEqual(calls);
});

test('sends max_tokens, which reasoning models refuse, only where its config asks for that', async () => {
  const { baseUrl, requests, stream } = await connected(streams(finish('stop')), streams(finish('stop')));
  const older = await provider({ baseUrl, model: 'small', maxTokensField: 'max_tokens' });
  for (const ask of [stream, older]) await collect(ask({ ...hello, maxTokens: 5 }));
  const limits = requests.map(({ body }) =>
    Object.entries(body as object).filter(([key]) => key.startsWith('max')),
  );
  expect(limits).toEqual([[['max_completion_tokens', 5]], [['max_tokens', 5]]]);
});

test('a refusal has its text, and a finish reason of its own', async () => {
  const { stream } = await connected(streams(delta({ refusal: 'I cannot.' }), finish('stop')));
  expect(await collect(stream())).toMatchObject([
    { type: 'text', text: 'I cannot.' },
    { usage: { finishReason: 'content_filter' } },
    { type: 'done' },
  ]);
});

test('a spent quota is not worth a retry, though its status is that of a rate limit', async () => {
  const error = {
    message: 'You exceeded your quota.',
    type: 'insufficient_quota',
    code: 'insufficient_quota',
  };
  const { stream } = await connected(answers(429, JSON.stringify({ error })));
  expect(await rejection(collect(stream()))).toMatchObject({
    code: 'STREAM_FAILED',
    message: expect.stringContaining('HTTP 429: You exceeded your quota.'),
  });
});
