import { once } from 'node:events';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { eventData } from '../../examples/extensions/openai/sse.mjs';
import type { ModelRequestInput } from '../../src/entries/index.js';
import { collect, rejection, startedHost } from '../support/hosts.js';
import { delta, event, opened, startEndpoint, streams, type Reply } from './endpoint.js';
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

test('translates a request, and streams reasoning, text, alternating tool calls and usage', async () => {
  const call = (index: number, its: object, id?: string) =>
    delta({ tool_calls: [{ index, id, function: its }] });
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
        content: '',
        tool_calls: [{ id: 'z', type: 'function', function: { name: 'read', arguments: '{}' } }],
      },
      { role: 'tool', tool_call_id: 'z', content: 'text' },
    ],
    tools: [{ type: 'function', function: tool }],
    max_tokens: 99,
    temperature: 0,
  });
  const read = { id: 'a', name: 'read', arguments: '' };
  const list = { id: 'b', name: 'list', arguments: '' };
  expect(chunks).toEqual([
    { type: 'reasoning', text: 'Hm.' },
    { type: 'text', text: 'Grüß 🛵' },
    { type: 'tool_call_start', toolCall: read },
    { type: 'tool_call_start', toolCall: list },
    { type: 'tool_call_args_delta', toolCall: list, argChars: 1 },
    { type: 'tool_call_args_delta', toolCall: read, argChars: 7 },
    { type: 'tool_call_args_delta', toolCall: list, argChars: 2 },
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
  const answers =
    (status: number, body: string): Reply =>
    (response) =>
      response.writeHead(status).end(body);
  const halfCall = delta({ tool_calls: [{ index: 0, id: 'a', function: { name: 'read', arguments: '{' } }] });
  const breaks: Reply = (response) => opened(response).write(event(halfCall), () => response.destroy());
  const failures: [Reply, string, RegExp][] = [
    [answers(401, `{"error":{"message":"Bad ${KEY}"}}`), 'STREAM_FAILED', /HTTP 401: Bad .*OPENAI_API_KEY/],
    [answers(429, 'Slow down'), 'STREAM_INTERRUPTED', /HTTP 429: Slow down/],
    [answers(502, `<html>${'x '.repeat(50_000)}`), 'STREAM_INTERRUPTED', /HTTP 502: <html>/],
    [answers(200, '<html>'), 'STREAM_FAILED', /not answer with an event stream/],
    [streams({ error: { message: 'Overloaded' } }), 'STREAM_FAILED', /Overloaded/],
    [streams('{oops'), 'STREAM_FAILED', /not JSON: \{oops/],
    [streams(halfCall), 'STREAM_INTERRUPTED', /before the answer was complete/],
    [breaks, 'STREAM_INTERRUPTED', /before the answer was complete/],
  ];
  const { stream } = await connected(...failures.map(([reply]) => reply));
  for (const [, code, message] of failures) {
    const error = await rejection(collect(stream()));
    expect(error).toMatchObject({ code, message: expect.stringMatching(message) });
    expect(error.message).not.toContain(KEY);
    expect(error.message.length).toBeLessThan(3_000);
  }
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

test.each(['\n', '\r\n', '\r'])('reads the same events however the bytes are split, with %j', async (eol) => {
  const lines = [
    '\ufeffdata: é🛵',
    '',
    ': ping',
    '',
    'event: x',
    'data:a',
    'data',
    'data:  b',
    '',
    'data: cut',
  ];
  const bytes = Buffer.from(lines.map((line) => line + eol).join(''));
  const cuts = fc.array(fc.nat(bytes.length), { maxLength: bytes.length, size: 'max' });
  const property = fc.asyncProperty(cuts, async (unsorted) => {
    const edges = [0, ...unsorted.toSorted((a, b) => a - b)];
    const pieces = edges.map((start, index) => bytes.subarray(start, edges[index + 1]));
    expect(await collect(eventData(pieces))).toEqual(['é🛵', 'a\n\n b']);
  });
  await fc.assert(property, { seed: 7, numRuns: 200 });
});

test('refuses an event without end', async () => {
  const pieces = Array.from({ length: 5 }, () => Buffer.alloc(1024 * 1024, 'x'));
  await expect(collect(eventData(pieces))).rejects.toThrow('an event of more than');
});
