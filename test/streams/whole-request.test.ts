import { expect, test } from 'vitest';
import type { ModelRequestInput } from '../../src/entries/index.js';
import { plainExtension, sdkExtension } from '../support/extensions.js';
import { collect, rejection, startedHost } from '../support/hosts.js';

const png = 'data:image/png;base64,AA==';
const pdf = { mediaType: 'application/pdf', url: 'data:application/pdf;base64,AA==', filename: 'a.pdf' };
const cache = { anthropic: { cacheControl: { type: 'ephemeral' } } };
const call = { id: 'c', name: 'read', arguments: '{}' };
const tool = { name: 'read', parameters: { type: 'object' } };
const whole = {
  messages: [
    { role: 'user', content: 'Look', images: [png], files: [pdf], contentOptions: cache },
    { role: 'assistant', tool_calls: [{ ...call, providerOptions: cache }] },
    { role: 'tool', tool_call_id: 'c', content: 'No.', isError: true, providerOptions: cache },
  ],
  tools: [{ ...tool, strict: true, inputExamples: [{}] }],
  maxTokens: 9,
  temperature: 0,
  responseFormat: { type: 'json_schema', schema: { type: 'object' }, name: 'answer' },
  toolChoice: { name: 'read' },
  stopSequences: ['END'],
  topP: 0.5,
  topK: 3,
  presencePenalty: 0,
  frequencyPenalty: 1,
  seed: 0,
  providerOptions: { openai: { store: false } },
} satisfies ModelRequestInput;
const plainPart = {
  messages: [
    { role: 'user', content: 'Look', images: [png] },
    { role: 'assistant', tool_calls: [call] },
    { role: 'tool', tool_call_id: 'c', content: 'No.' },
  ],
  tools: [tool],
  maxTokens: 9,
  temperature: 0,
  responseFormat: { type: 'json_schema' },
};
const runtime = { capabilities: ['providers'] };
const warningsOf = (events) => events.flatMap(({ type, error }) => (type === 'warning' ? error.message : []));

test("an SDK's provider and the host's own get the whole request, and may warn", async () => {
  const body = `yield { type: 'warning', warning: 'No seed.' }; yield { type: 'text', text: JSON.stringify(request) };`;
  const extension = sdkExtension('kit', `providers: { 'a/b': { async *stream(request) { ${body} } } }`, {
    runtime,
  });
  async function* stream(request) {
    yield { type: 'warning', warning: 'No seed.' } as const;
    yield { type: 'text', text: JSON.stringify(request) } as const;
  }
  const { host } = await startedHost([extension], { providers: { 'own/b': { stream } } });
  for (const ref of ['plugin/kit/a/b', 'own/b']) {
    const [warning, echo] = await collect(host.stream(ref, whole));
    expect(warning).toEqual({ type: 'warning', warning: 'No seed.' });
    expect(JSON.parse(echo!.text!)).toEqual(whole);
  }
});

test('a plain provider is not asked what it would answer wrongly, and lost tuning is reported', async () => {
  const members = `hello: { providers: [{ ref: 'plugin/old/a/b' }] }, on: {
    'extension/provider/stream/open'({ streamId, request }) {
      notify('extension/provider/stream/chunk', { streamId, seq: 1, chunk: { type: 'text', text: JSON.stringify(request) } });
      notify('extension/provider/stream/end', { streamId, lastSeq: 1 });
      return { accepted: true };
    } }`;
  const { host, events } = await startedHost([plainExtension('old', members, { runtime })]);
  const ask = (request) => collect(host.stream('plugin/old/a/b', request));

  expect(await rejection(ask(whole))).toMatchObject({
    code: 'FEATURE_UNAVAILABLE',
    details: { fields: ['toolChoice', 'stopSequences', 'responseFormat.schema', 'files other than images'] },
  });

  const messages = [{ role: 'user', files: [{ mediaType: 'image/png', url: png }] }, whole.messages[2]];
  const [warning, echo] = await ask({ messages, toolChoice: 'auto', stopSequences: [], seed: 0, topK: 3 });
  expect(warning!.warning).toMatch(/cannot take: topK, seed, messages' provider options\.$/);
  expect(warningsOf(events)).toEqual([warning!.warning]);
  expect(JSON.parse(echo!.text!)).toEqual({
    messages: [
      { role: 'user', images: [png] },
      { role: 'tool', tool_call_id: 'c', content: 'Error: No.' },
    ],
    tools: [],
    maxTokens: 0,
  });
  expect(await ask({ messages: [] })).toHaveLength(1);
});

test('a plain hook sees what it can decode, and its replacement keeps the rest', async () => {
  const members = `hello: { subscriptions: ['provider.request', 'provider.response', 'context.prepare'] }, on: {
    'extension/intercept'({ payload: { request, messages, usage } }) {
      const replace = (replacement) => ({ decision: 'replace', replacement });
      if (usage) return replace({ text: Object.keys(usage).join(), usage });
      if (request) return replace({ request: { ...request, maxTokens: 1, messages: [{ role: 'system', content: JSON.stringify(request) }, ...request.messages] } });
      const [first, ...others] = messages;
      if (others.length === 1) return replace({ messages: [{ role: 'user', content: 'A summary' }] });
      return replace({ messages: [{ ...first, content: 'LOOK' }, ...others] });
    } }`;
  const intercepts = ['provider.request', 'provider.response', 'context.prepare'];
  const { host, events } = await startedHost([plainExtension('old', members, { runtime: { intercepts } })]);

  const { request } = (await host.intercept('provider.request', { request: whole })).payload;
  const [added, ...messages] = request.messages;
  expect(JSON.parse(added!.content!)).toEqual(plainPart);
  expect({ ...request, messages }).toEqual({ ...whole, maxTokens: 1 });

  const { payload } = await host.intercept('provider.response', { usage: { cacheWriteTokens: 2 } });
  expect(payload.text).toContain('cacheMissTokens,reasoningTokens');
  expect(payload.usage).toMatchObject({ cacheWriteTokens: 2 });

  const edited = await host.intercept('context.prepare', { messages: whole.messages });
  expect(edited.payload.messages).toEqual([
    { ...whole.messages[0], content: 'LOOK' },
    ...whole.messages.slice(1),
  ]);
  expect(warningsOf(events)).toEqual([]);

  await host.intercept('context.prepare', { messages: whole.messages.slice(0, 2) });
  expect(warningsOf(events)).toEqual([expect.stringContaining('lost their files or options')]);
});
