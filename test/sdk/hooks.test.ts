import { createHash } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { pillionHost, plainHost } from './scripted-host.js';

/** Answers with the payload's `answer`. */
const obedient = `intercept: { now: ({ answer }) => answer, later: async ({ answer }) => answer }`;

describe('answers', () => {
  test.each(['now', 'later'])('given %s go out as they are', async (point) => {
    const host = await pillionHost(obedient);
    for (const answer of [
      { decision: 'continue' },
      { decision: 'block', reason: 'no' },
      { decision: 'allow' },
      { decision: 'deny', reason: 'no' },
      { decision: 'replace', replacement: { text: 'é' } },
      { decision: 'replace', patch: { text: 'é' } },
    ]) {
      expect(await host.intercept(point, { answer })).toEqual(answer);
    }
    expect(await host.intercept(point, {})).toEqual({ decision: 'continue' });
  });

  test('a point without a handler continues, whatever its name', async () => {
    const host = await pillionHost(obedient);
    expect(await host.intercept('constructor', {})).toEqual({ decision: 'continue' });
  });

  test('what is no answer is an error that says what to return', async () => {
    const host = await pillionHost(obedient);
    for (const [answer, problem] of [
      [{ decision: 'blok' }, 'Did you mean "block"?'],
      [{ text: 'changed' }, 'without a "decision"'],
      [false, 'returned false'],
      [null, 'returned null'],
      ['block', "returned 'block'"],
      [{ decision: 'replace' }, 'exactly one of'],
      [{ decision: 'replace', replacement: {}, patch: {} }, 'exactly one of'],
      [{ decision: 'replace', patch: [] }, '"patch" that is not an object'],
      [{ decision: 'continue', replacement: {} }, 'returned "replacement"'],
      [{ decision: 'block', reasn: 'no' }, 'Did you mean "reason"?'],
      [{ decision: 'block', reason: 1 }, '"reason" that is not a string'],
    ]) {
      const error = await host.intercept('later', { answer }).catch((thrown) => thrown);
      expect(error.data.reason).toBe('internal');
      expect(error.message).toContain(problem);
      expect(error.message).toContain('Return nothing to continue');
    }
  });

  test('a patch becomes a whole replacement where it was not negotiated', async () => {
    const host = await plainHost(
      `intercept: { 'tool.before': () => ({ decision: 'replace', patch: { name: 'b', arguments: undefined } }) }`,
    );
    expect(await host.intercept('tool.before', { name: 'a', arguments: '{}' })).toEqual({
      decision: 'replace',
      replacement: { name: 'b', arguments: '{}' },
    });
  });

  test('one that is too large, or no JSON, fails that call alone', async () => {
    const host = await pillionHost(`intercept: {
      large: () => ({ decision: 'replace', replacement: '€'.repeat(3 << 20) }),
      big: () => ({ decision: 'replace', replacement: 1n }),
    }`);
    await expect(host.intercept('large', {})).rejects.toThrow('9 MiB, over the frame limit of 8 MiB');
    await expect(host.intercept('big', {})).rejects.toThrow('BigInt');
    await host.roundTrip();
  });
});

test('a thrown error is answered with its causes and printed with its stack, both redacted', async () => {
  const host = await pillionHost(
    `intercept: { async 'input.receive'() {
      const cause = new Error('refused ' + process.env.SHOP_TOKEN);
      throw (cause.cause = new Error('lookup failed', { cause }));
    } }`,
    { env: { SHOP_TOKEN: 'canarybird' } },
  );
  await expect(host.intercept('input.receive', { text: '' })).rejects.toMatchObject({
    code: -32603,
    message: 'lookup failed; caused by: refused [redacted]',
  });
  await host.printed('Caused by: Error: refused [redacted]');
  expect(host.stderr).toMatch(/The handler of "input.receive" failed: Error: lookup failed\n +at /);
  expect(host.stderr).not.toContain('canarybird');
});

test('the context tells about the call and the host', async () => {
  const host = await pillionHost(
    `intercept: { p: (_, { scope, meta, config, id, workspaceRoot, signal }) =>
      block({ scope, meta, config, id, workspaceRoot, aborted: signal.aborted }) }`,
    { config: { level: 2 } },
  );
  expect(await host.blockedWith('p', {}, { pillion: { scope: 'ada', meta: [1] } })).toEqual({
    scope: 'ada',
    meta: [1],
    config: { level: 2 },
    id: 'installed',
    workspaceRoot: '/workspace',
    aborted: false,
  });
});

describe('giving up', () => {
  const waits = `intercept: { async p({ name }, { signal }) {
    await aborted(signal);
    console.error(name, signal.reason.name);
    signal.throwIfAborted();
  } }`;

  test('under Pillion only a cancel aborts a call, which then has no answer', async () => {
    const host = await pillionHost(waits);
    const kept = host.beginIntercept('p', { name: 'kept' }, { timeoutMillis: 1 });
    const cancelled = host.beginIntercept('p', { name: 'cancelled' });
    await host.roundTrip();
    host.notify('pillion/cancel', { id: cancelled });
    await host.printed('cancelled');
    await host.roundTrip();
    expect(host.stderr).toBe('cancelled AbortError\n');
    expect(host.frames.filter(({ id }) => id === kept || id === cancelled)).toEqual([]);
  });

  test('a signal first read after the cancel is aborted', async () => {
    const host = await pillionHost(
      `intercept: { keep(_, ctx) { kept = ctx; return forever; }, look: () => block(kept.signal.aborted) }`,
      { before: 'let kept;' },
    );
    host.notify('pillion/cancel', { id: host.beginIntercept('keep', {}) });
    expect(await host.blockedWith('look', {})).toBe(true);
  });

  test('under a plain host the SDK keeps the deadline', async () => {
    const host = await plainHost(waits);
    await expect(host.intercept('p', { name: 'late' }, { timeoutMillis: 100 })).rejects.toMatchObject({
      data: { reason: 'intercept_timeout' },
    });
    await host.printed('late AbortError');
  });
});

test('the zero values that a plain host leaves out are put back, and unknown fields stay', async () => {
  const usage = {
    promptTokens: 0,
    completionTokens: 0,
    cacheHitTokens: 0,
    cacheMissTokens: 0,
    reasoningTokens: 0,
  };
  const cases = [
    ['input.receive', {}, { text: '' }],
    ['context.prepare', {}, { messages: [] }],
    ['session.save', { newer: 1 }, { sessionPath: '', phase: 'save', newer: 1 }],
    ['tool.after', { name: 'ls' }, { name: 'ls', arguments: '', result: '', isError: false }],
    [
      'provider.request',
      { request: { messages: [{}] } },
      { request: { messages: [{}], tools: [], maxTokens: 0 } },
    ],
    [
      'provider.response',
      { calls: [{ id: 'c', name: 'ls' }], usage: { totalTokens: 3 } },
      {
        text: '',
        reasoning: '',
        signature: '',
        calls: [{ id: 'c', name: 'ls', arguments: '' }],
        usage: { ...usage, totalTokens: 3 },
      },
    ],
  ];
  const host = await plainHost(
    `intercept: { ${cases.map(([point]) => `'${point as string}': block`).join()} }`,
  );
  for (const [point, sent, seen] of cases) expect(await host.blockedWith(point, sent)).toEqual(seen);
});

describe('content references', () => {
  const PAGE = 256 * 1024;
  const payload = { text: '€'.repeat(100_000) };
  const content = Buffer.from(JSON.stringify(payload));
  const facts = {
    contentRef: 'content_1',
    totalBytes: content.length,
    sha256: createHash('sha256').update(content).digest('hex'),
  };
  const reference = { jsonPointer: '/payload', ...facts };

  function start(tamper = (_page) => ({})) {
    const read = ({ offset }) => {
      const page = {
        ...facts,
        offset,
        dataBase64: content.subarray(offset, offset + PAGE).toString('base64'),
        nextOffset: offset + PAGE < content.length ? offset + PAGE : undefined,
        encoding: 'utf8',
      };
      return { ...page, ...tamper(page) };
    };
    return plainHost(
      `intercept: { 'input.receive': block }, observe: { 'frontend.event': ({ text }) => console.error(text.length) }`,
      { serves: { 'host/content/read': read } },
    );
  }

  test('are read page by page, unseen by the handler, and keep their place among events', async () => {
    const host = await start();
    expect(await host.blockedWith('input.receive', null, { externalized: [reference] })).toEqual(payload);
    host.notify('extension/event', { event: 'frontend.event', payload: null, externalized: [reference] });
    host.notify('extension/event', { event: 'frontend.event', payload: { text: 'ab' } });
    await host.printed('2\n');
    expect(host.stderr).toBe('100000\n2\n');
  });

  test.each([
    ['SHA-256', ({ dataBase64 }) => ({ dataBase64: `AAAA${dataBase64.slice(4)}` })],
    ['another page', () => ({ offset: 1 })],
    ['other content', () => ({ totalBytes: 1 })],
    ['do not follow on', () => ({ nextOffset: 0, dataBase64: '' })],
    ['size is not as stated', () => ({ nextOffset: undefined })],
    ['page limit', () => ({ dataBase64: content.toString('base64'), nextOffset: undefined })],
    ['page.encoding', () => ({ encoding: 'utf16' })],
  ])('a bad page is refused: %s', async (problem, tamper) => {
    const host = await start(tamper);
    await expect(host.intercept('input.receive', null, { externalized: [reference] })).rejects.toMatchObject({
      message: expect.stringContaining(problem),
      data: { reason: 'protocol_error' },
    });
  });

  test('a bad envelope is refused before anything is read', async () => {
    const host = await start();
    for (const [inline, externalized, reason] of [
      [null, [reference, reference], 'protocol_error'],
      [null, [{ ...reference, jsonPointer: '/text' }], 'protocol_error'],
      [{ text: '' }, [reference], 'protocol_error'],
      [null, [{ ...reference, totalBytes: 9 << 20 }], 'frame_too_large'],
    ]) {
      await expect(host.intercept('input.receive', inline, { externalized })).rejects.toMatchObject({
        data: { reason },
      });
    }
    expect(host.sent('host/content/read')).toEqual([]);
  });
});

describe('observers', () => {
  const observer = `observe: { async p({ n, fails, hangs }) {
    seen.push('begin ' + n);
    await (hangs ? released : new Promise(setImmediate));
    if (fails) throw new Error('failed at ' + n);
    seen.push('end ' + n);
  } }, intercept: { seen: () => block(seen), release: () => release() }`;
  const before =
    'const seen = []; let release; const released = new Promise((resolve) => (release = resolve));';

  test('run one at a time, and each request is answered as its handler ends', async () => {
    const host = await pillionHost(observer, { before });
    const answers = await Promise.all(
      [{ n: 1 }, { n: 2, fails: true }, { n: 3 }].map((payload) =>
        host.request('pillion/observe', { event: 'p', payload }).catch(({ message }) => message),
      ),
    );
    expect(answers).toEqual([{}, 'failed at 2', {}]);
    expect(await host.blockedWith('seen', {})).toEqual(['begin 1', 'end 1', 'begin 2', 'begin 3', 'end 3']);
  });

  test('those that the host gave up on do not hold up the rest', async () => {
    const host = await pillionHost(observer, { before });
    const [hung, queued, last] = [{ n: 1, hangs: true }, { n: 2 }, { n: 3 }].map((payload) =>
      host.begin('pillion/observe', { event: 'p', payload }),
    );
    await host.roundTrip();
    host.notify('pillion/cancel', { id: queued });
    host.notify('pillion/cancel', { id: hung });
    await host.answerTo(last);
    expect(await host.blockedWith('seen', {})).toEqual(['begin 1', 'begin 3', 'end 3']);
  });

  test("a plain host's events wait in a bounded queue, and the loss is reported", async () => {
    const host = await plainHost(observer, { before });
    for (let n = 0; n < 1100; n++) {
      host.notify('extension/event', { event: 'p', payload: { n, hangs: true, fails: n === 5 } });
    }
    await host.intercept('release', {});
    await host.printed('76 events were dropped');
    expect(host.stderr).toContain('The observer of "p" failed: Error: failed at 5');
    const begun = (await host.blockedWith('seen', {})).filter((step) => step.startsWith('begin'));
    expect(begun).toEqual(Array.from({ length: 1024 }, (_, n) => `begin ${n}`));
  });
});
