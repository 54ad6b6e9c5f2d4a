import { describe, expect, test } from 'vitest';
import { pillionHost, plainHost } from './scripted-host.js';

const provider = (body) => `providers: { 'fake/echo': { async *stream(request, ctx) { ${body} } } }`;
const CHUNK = 'extension/provider/stream/chunk';

/** A plain host refuses the read with which the SDK checks that it keeps up. */
const serves = {
  'host/content/read': () => Promise.reject({ code: -32000, message: 'expired' }),
};
const hosts = [
  ['Pillion', pillionHost],
  ['a plain host', (options, settings = {}) => plainHost(options, { serves, ...settings })],
];

test('a plain host gets no addition to a chunk, and a warning goes to stderr', async () => {
  const toolCall = { id: 'c', name: 'read', arguments: '' };
  const counts = ['prompt', 'completion', 'total', 'cacheHit', 'cacheMiss', 'reasoning'];
  const usage = Object.fromEntries(counts.map((name) => [`${name}Tokens`, 1]));
  const extension = provider(`yield { type: 'warning', warning: 'No seed.' };
    yield { type: 'tool_call_args_delta', toolCall: ${JSON.stringify(toolCall)}, argsDelta: '{' };
    yield { type: 'usage', usage: { ...${JSON.stringify(usage)}, cacheWriteTokens: 1 } };
    yield { type: 'error', error: { code: 'provider_interrupted', message: 'Busy.', retryAfterMs: 5 } };`);
  const host = await plainHost(extension, { serves });
  await host.open('s');
  const { chunks, end } = await host.streamed('s');
  expect(chunks).toEqual([
    { type: 'tool_call_args_delta', toolCall },
    { type: 'usage', usage },
  ]);
  expect(end).toEqual({ streamId: 's', lastSeq: 2, error: 'Busy.', interrupted: true });
  await host.printed('No seed.');
});

describe.each(hosts)('under %s', (_name, start) => {
  test('a stream is accepted, then numbered, then ended', async () => {
    const host = await start(
      provider(`yield { type: 'text', text: [ctx.model, ctx.effort, request.maxTokens].join() };
        yield { type: 'tool_call', toolCall: { id: 'c', name: 'read', arguments: '{}' } };
        yield { type: 'done' };`),
    );
    await host.open('s', { model: 'echo', effort: 'high', seqBase: 0 });
    const { chunks, end } = await host.streamed('s');
    expect(chunks).toEqual([
      { type: 'text', text: 'echo,high,0' },
      { type: 'tool_call', toolCall: { id: 'c', name: 'read', arguments: '{}' } },
      { type: 'done' },
    ]);
    expect(end).toEqual({ streamId: 's', lastSeq: 3 });
    expect(host.frames.slice(1, 5).map(({ result, params }) => result ?? params.seq)).toEqual([
      { accepted: true },
      1,
      2,
      3,
    ]);
  });

  test.each([
    [`throw new Error('no luck', { cause: new Error('refused') })`, 'no luck; caused by: refused', undefined],
    [`yield { type: 'error', error: { code: 'provider_failed', message: 'quota' } }`, 'quota', undefined],
    [`yield { type: 'error', error: { code: 'provider_interrupted', message: 'cut' } }`, 'cut', true],
    [`yield { type: 'text', txet: 'b' }`, 'txet', undefined],
    [`yield { type: 'usage', usage: { promptTokens: 1 } }`, 'chunk.usage.completionTokens', undefined],
    [`yield 'b'`, 'expected object', undefined],
    [`yield { type: 'text', text: 'x'.repeat(9 << 20) }`, 'frame limit of 8 MiB', undefined],
  ])('%s ends the stream with an error, after the chunks before it', async (failure, error, interrupted) => {
    const host = await start(
      provider(`try { yield { type: 'text', text: 'a' }; ${failure}; for (;;) yield { type: 'done' }; }
        finally { console.error('cleaned up'); }`),
    );
    await host.open('s');
    const { chunks, end } = await host.streamed('s');
    expect(chunks).toEqual([{ type: 'text', text: 'a' }]);
    expect(end).toEqual({ streamId: 's', lastSeq: 1, error: expect.stringContaining(error), interrupted });
    await host.printed('cleaned up');
  });

  test('a generator that never waits leaves room for calls, and for its own cancel', async () => {
    const host = await start(
      provider(`try { for (;;) yield { type: 'text', text: 'x' }; }
        finally { console.error('aborted: ' + ctx.signal.aborted); }`),
    );
    await host.open('s');
    await host.received(CHUNK);
    expect(await host.intercept('input.receive', { text: 'hi' })).toEqual({ decision: 'continue' });
    expect(await host.request('extension/provider/stream/cancel', { streamId: 's' })).toEqual({
      cancelled: true,
    });
    await host.printed('aborted: true');
    expect(await host.request('extension/provider/stream/cancel', { streamId: 's' })).toEqual({
      cancelled: false,
    });
    const { chunks, end } = await host.streamed('s');
    expect(end).toEqual({ streamId: 's', lastSeq: chunks.length, interrupted: true });
    expect(host.sent('extension/provider/stream/end')).toHaveLength(1);
  });

  test('a chunk goes out while the generator waits, and a cancel does not wait for the generator', async () => {
    const host = await start(provider(`yield { type: 'text', text: 'a' }; await forever;`));
    await host.open('s');
    await host.received(CHUNK);
    await host.request('extension/provider/stream/cancel', { streamId: 's' });
    expect((await host.streamed('s')).end).toMatchObject({ lastSeq: 1, interrupted: true });
  });

  test('a host that does not read stops the generator', async () => {
    const host = await start(
      provider(`for (;;) { pulled++; yield { type: 'text', text: 'x'.repeat(1000) }; }`),
      {
        before: `let pulled = 0, before = 0;
        setInterval(() => { if (pulled > 0 && pulled === before) console.error('rests at', pulled); before = pulled; }, 20);`,
      },
    );
    host.child.stdout.pause();
    const opened = host.open('s');
    await host.printed('rests at');
    expect(Number(/rests at (\d+)/.exec(host.stderr)[1])).toBeLessThan(2000);
    host.child.stdout.resume();
    await opened;
  });
});

test('an unknown model and a repeated stream id are refused', async () => {
  const host = await pillionHost(provider('await forever;'));
  await expect(host.open('s', { providerRef: 'plugin/installed/fake/ecco' })).rejects.toMatchObject({
    message: expect.stringContaining('Did you mean "plugin/installed/fake/echo"?'),
    data: { reason: 'provider_failed' },
  });
  await host.open('s');
  await expect(host.open('s')).rejects.toMatchObject({ data: { reason: 'protocol_error' } });
});

test('a stream function that is no generator is told how to be one', async () => {
  const host = await pillionHost(
    `providers: { 'fake/echo': { async stream() { throw new Error('lost'); } } }`,
  );
  await host.open('s');
  expect((await host.streamed('s')).end.error).toContain('async *stream');
  await host.roundTrip();
});

test('Pillion gets 20,000 chunks one for one', async () => {
  const host = await pillionHost(
    provider(`for (let i = 0; i < 20000; i++) yield { type: 'text', text: String(i) };`),
  );
  await host.open('s');
  const { chunks } = await host.streamed('s');
  expect(chunks.map(({ text }) => text)).toEqual(Array.from({ length: 20_000 }, (_, i) => String(i)));
});

test('the generator is pulled only while there is credit, counted in bytes', async () => {
  const host = await pillionHost(
    `${provider(`for (;;) { pulled++; yield { type: 'text', text: '€'.repeat(100) }; }`)},
     intercept: { 'input.receive': () => block(pulled) }`,
    { before: 'let pulled = 0;' },
  );
  const pulled = async () => {
    await host.roundTrip();
    return host.blockedWith('input.receive', { text: '' });
  };
  await host.open('s', { credit: 0 });
  expect(await pulled()).toBe(0);

  host.notify('pillion/stream/credit', { streamId: 's', bytes: 1 });
  const [{ bytes }] = await host.received(CHUNK);
  expect(await pulled()).toBe(1);

  // With the debt of the first chunk paid, this is exactly enough for two more.
  host.notify('pillion/stream/credit', { streamId: 's', bytes: 3 * bytes - 1 });
  await host.received(CHUNK, 3);
  expect(await pulled()).toBe(3);

  host.notify('pillion/stream/credit', { streamId: 's', bytes: 1 });
  await host.received(CHUNK, 4);
  expect(await pulled()).toBe(4);
});

test('chunks that are ready together share a frame, in their place among other messages, and cost its bytes', async () => {
  const host = await pillionHost(
    provider(`const text = (text) => ({ type: 'text', text });
      for (let i = 0; i < 600; i++) yield text('€' + i);
      ctx.log.info('between');
      yield text('y'.repeat(100_000));
      for (;;) yield text('more');`),
    { features: ['batch', 'credit', 'log'] },
  );
  const credit = 150_000;
  await host.open('s', { credit });
  const frames = () => host.sent('pillion/stream/chunks');
  const spent = () => frames().reduce((sum, { bytes }) => sum + bytes, 0);
  while (spent() < credit) await host.received('pillion/stream/chunks', frames().length + 1);
  await host.roundTrip();
  expect(spent() - credit).toBeLessThan(150);

  const texts = [];
  for (const { params } of frames()) {
    expect(params.seq).toBe(texts.length + 1);
    expect(params.chunks.length).toBeLessThanOrEqual(256);
    texts.push(...params.chunks.map(({ text }) => text));
  }
  expect(texts.slice(0, 600)).toEqual(Array.from({ length: 600 }, (_, i) => `€${i}`));
  expect(frames().length).toBeLessThan(texts.length / 4);
  const afterLog = host.frames[host.frames.findIndex(({ method }) => method === 'pillion/log') + 1];
  expect(afterLog.params.seq).toBe(601);
});

describe('for a plain host', () => {
  test('a burst of text is merged, apart from reasoning and signed chunks', async () => {
    const host = await plainHost(
      provider(`const reused = { type: 'reasoning', text: '' };
        for (const text of 'abc') yield Object.assign(reused, { text });
        yield { type: 'reasoning', text: 'd', signature: 'signed' };
        for (let i = 0; i < 20000; i++) yield { type: 'text', text: i + ' ' };`),
      { serves },
    );
    await host.open('s');
    const { chunks } = await host.streamed('s');
    const joined = (type) => chunks.flatMap((chunk) => (chunk.type === type ? chunk.text : [])).join('');
    expect(joined('reasoning')).toBe('abcd');
    expect(joined('text')).toBe(Array.from({ length: 20_000 }, (_, i) => `${i} `).join(''));
    expect(chunks).toContainEqual({ type: 'reasoning', text: 'd', signature: 'signed' });
    expect(chunks.length).toBeLessThan(1000);
  });

  test('all streams together stay one short burst ahead of what the host has read', async () => {
    const host = await plainHost(
      provider(`for (let i = 0; i < 100; i++) yield { type: i % 2 ? 'text' : 'reasoning', text: 'x' };`),
    );
    await Promise.all([host.open('a'), host.open('b')]);
    const [read] = await host.received('host/content/read');
    await host.roundTrip();
    expect(host.sent(CHUNK)).toHaveLength(24);

    Object.assign(host.serves, serves);
    host.send({ id: read.id, error: { code: -32000, message: 'expired' } });
    expect((await host.streamed('a')).chunks).toHaveLength(100);
    expect((await host.streamed('b')).chunks).toHaveLength(100);
  });
});
