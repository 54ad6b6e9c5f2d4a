import { describe, expect, test } from 'vitest';
import { puppetHost, settle, started, type Loose } from '../host/puppet.js';
import { collect, rejection } from '../support/hosts.js';
import { ECHO, empty, ModelPuppet, outcomeOf } from './model-puppet.js';

const own = {
  async *stream() {
    yield { type: 'text' as const, text: 'own' };
  },
};

/** A provider that answers with what it was asked for. */
function mirror(options) {
  const peer = new ModelPuppet(options);
  let count = 0;
  peer.on['extension/provider/stream/open'] = async ({ providerRef, effort = '' }) => {
    const { chunk, end } = await peer.opened(count++);
    chunk(1, { type: 'text', text: `${providerRef} ${effort}`.trim() });
    end(1);
    return { accepted: true };
  };
  return peer;
}
const say = async (host, model: string, options = {}) =>
  (await collect<Loose>(host.stream(model, empty, options)))[0].text;

test("the list has the host's models, the handshake's and the catalog's, but no foreign one", async () => {
  const catalog = [
    { ref: ECHO, contextWindow: 9 },
    { ref: 'plugin/model/more/x' },
    { ref: 'plugin/other/a/b' },
  ];
  const peer = new ModelPuppet({ on: { 'extension/provider/catalog': () => ({ providers: catalog }) } });
  const { host } = await started([peer], { providers: { 'own/small': { ...own, vision: true } } });
  await peer.roundTrip();
  expect(host.list('models')).toEqual([
    { ref: 'own/small', vision: true },
    { ref: ECHO, contextWindow: 9, extension: 'model' },
    { ref: 'plugin/model/more/x', extension: 'model' },
  ]);
});

test("a catalog that never comes leaves the handshake's models", async () => {
  const { host } = await started([mirror({ on: { 'extension/provider/catalog': () => {} } })]);
  expect(await say(host, ECHO)).toBe(ECHO);
});

test('a selection is a ref or its start up to a slash, and is never swapped for another', async () => {
  const { host } = await started([mirror({ hello: { providers: [{ ref: `${ECHO}/v2` }, { ref: ECHO }] } })]);
  expect(await say(host, ECHO)).toBe(ECHO);
  expect(await say(host, 'plugin/model/fake')).toBe(`${ECHO}/v2`);
  for (const selection of ['plugin', 'plugin/model', 'plugin/model/fa', '', `${ECHO}/v3`])
    expect((await rejection(say(host, selection))).code).toBe('UNKNOWN_MODEL');
  expect((await rejection(say(host, 'plugin/model/fake/ecko'))).message).toContain(`Did you mean "${ECHO}"?`);
});

test("the effort is the caller's, or else the model's default, and must be on offer", async () => {
  const providers = [{ ref: ECHO, efforts: ['low', 'high'], defaultEffort: 'low' }];
  const { host } = await started([mirror({ hello: { providers } })]);
  expect(await say(host, ECHO)).toBe(`${ECHO} low`);
  expect(await say(host, ECHO, { effort: 'high' })).toBe(`${ECHO} high`);
  expect((await rejection(say(host, ECHO, { effort: 'hihg' }))).message).toContain('Did you mean "high"?');
  expect((await rejection(say(host, ECHO, { effort: 3 }))).code).toBe('INVALID_OPTIONS');
});

test.each(['own/small', 'plugin/model/own/small'])(
  "the owner of a model's slot serves it with %s",
  async (ref) => {
    const peer = mirror({ runtime: { replaces: ['provider:own/small'] }, hello: { providers: [{ ref }] } });
    const { host } = await started([peer], { providers: { 'own/small': own, 'own/large': own } });
    expect([await say(host, 'own/small'), await say(host, 'own/large')]).toEqual([ref, 'own']);
    await host.reload({ extensions: [] });
    expect(await say(host, 'own/small')).toBe('own');
  },
);

test("offering one of the host's models without its slot is a conflict", async () => {
  const { host } = puppetHost([new ModelPuppet({ runtime: { required: true } })], {
    providers: { [ECHO]: own },
  });
  expect(await rejection(host.start())).toMatchObject({
    code: 'MODEL_CONFLICT',
    hint: expect.stringContaining(`provider:${ECHO}`),
  });
});

describe("a host's own provider", () => {
  const hosting = async (stream) =>
    (await started([], { providers: { 'own/m': { model: 'm', stream } } })).host;

  test('gets the request and the context, runs only a little ahead, and is stopped with its reader', async () => {
    const seen: Loose = { produced: 0 };
    const host = await hosting(async function* (request, context) {
      Object.assign(seen, { request, context });
      try {
        for (; ; seen.produced++) yield { type: 'text', text: 'x'.repeat(1000) };
      } finally {
        seen.isClosed = true;
      }
    });
    for await (const { type } of host.stream('own/m', empty, { scope: 'ada', meta: 1, effort: 'low' })) {
      expect(type).toBe('text');
      await settle();
      break;
    }
    await settle();
    expect(seen).toMatchObject({
      request: { messages: [], tools: [], maxTokens: 0 },
      context: { scope: 'ada', meta: 1, effort: 'low', model: 'm' },
      isClosed: true,
    });
    expect(seen.context.signal.aborted).toBe(true);
    expect(seen.produced).toBeLessThan(100);
  });

  test('fails its stream with what it threw as the cause, or with the invalid field', async () => {
    const cause = new Error('HTTP 429');
    const host = await hosting(async function* ({ maxTokens }) {
      yield { type: 'text', text: 'a' };
      if (maxTokens === 1) throw cause;
      yield { type: 'txet' };
    });
    const run = (maxTokens: number) => outcomeOf(host.stream('own/m', { ...empty, maxTokens }));
    expect(await run(1)).toMatchObject({ texts: ['a'], error: { code: 'STREAM_FAILED', cause } });
    expect(await run(2)).toMatchObject({
      texts: ['a'],
      error: { message: expect.stringContaining('chunk.type') },
    });
  });
});
