import { once } from 'node:events';
import { APICallError, generateText, jsonSchema, Output, stepCountIs, streamText, tool } from 'ai';
import installed from 'ai/package.json' with { type: 'json' };
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { fromLanguageModel } from '../../src/entries/ai-sdk-provider.js';
import { toLanguageModel } from '../../src/entries/ai-sdk.js';
import { sdkExtension } from '../support/extensions.js';
import { collect, rejection, startedHost } from '../support/hosts.js';
import { calls, printedWarnings, scripted, text } from './support.js';

const counts = {
  promptTokens: 10,
  completionTokens: 5,
  totalTokens: 15,
  cacheHitTokens: 4,
  cacheMissTokens: 6,
  cacheWriteTokens: 1,
  reasoningTokens: 2,
};
const ends = (finishReason: string) => ({ type: 'usage', usage: { ...counts, finishReason } });
const fails = (code: string) => ({ type: 'error', error: { code, message: 'No luck.' } });
const read = tool({ inputSchema: z.object({ path: z.string() }), execute: () => 'Its text.' });
const png = Buffer.from('89504e470d0a1a0a', 'hex');
const pngUrl = `data:image/png;base64,${png.toString('base64')}`;

async function modelOf(...replies) {
  const { providers, requests } = scripted(...replies);
  const { host } = await startedHost([], { providers });
  return { model: toLanguageModel(host, 'own/m'), requests, host };
}

/** Both give the same, and throw the same. */
const ways = {
  generateText,
  async streamText(options) {
    const result = streamText({ ...options, onError() {} });
    for await (const part of result.fullStream) if (part.type === 'error') throw part.error;
    const fields = ['text', 'steps', 'finishReason', 'usage', 'warnings', 'providerMetadata'];
    return Object.fromEntries(await Promise.all(fields.map(async (field) => [field, await result[field]])));
  },
};

export function testModels(major: number) {
  test(`runs ai ${major}`, async () => {
    expect(parseInt(installed.version)).toBe(major);
    expect('isStepCount' in (await import('ai'))).toBe(major === 7);
  });

  describe.each(Object.entries(ways))('%s', (_name, generate) => {
    test('gives reasoning, text, tool calls and usage, and returns the signatures', async () => {
      const call = calls('read', { path: 'a' });
      const { model, requests } = await modelOf([
        { type: 'reasoning', text: 'H' },
        { type: 'reasoning', text: 'm.', signature: 'seal' },
        text('Let me '),
        text('look.'),
        { ...call, toolCall: { ...call.toolCall, thought_signature: 'mark' } },
        ends('stop'),
      ]);
      const result = await generate({ model, prompt: 'Hi', tools: { read }, stopWhen: stepCountIs(2) });
      expect(result).toMatchObject({ text: 'Done.', finishReason: 'stop' });
      expect(result.steps[0]).toMatchObject({
        reasoningText: 'Hm.',
        text: 'Let me look.',
        finishReason: 'tool-calls',
        usage: {
          totalTokens: 15,
          inputTokenDetails: { cacheReadTokens: 4, cacheWriteTokens: 1, noCacheTokens: 5 },
          outputTokenDetails: { reasoningTokens: 2 },
        },
      });
      expect(result.steps[1].usage.inputTokens).toBeUndefined();
      expect(requests[1].messages).toEqual([
        { role: 'user', content: 'Hi' },
        {
          role: 'assistant',
          reasoning_content: 'Hm.',
          reasoning_signature: 'seal',
          content: 'Let me look.',
          tool_calls: [{ ...call.toolCall, thought_signature: 'mark' }],
        },
        { role: 'tool', tool_call_id: 'read', name: 'read', content: 'Its text.' },
      ]);
    });

    test("knows the finish reasons of the providers' APIs", async () => {
      const reasons = {
        max_tokens: 'length',
        end_turn: 'stop',
        content_filter: 'content-filter',
        odd: 'other',
      };
      const { model } = await modelOf(...Object.keys(reasons).map((raw) => [ends(raw)]));
      for (const unified of Object.values(reasons))
        expect((await generate({ model, prompt: 'Hi' })).finishReason).toBe(unified);
    });

    test('reports what is left out, also late', async () => {
      printedWarnings();
      const warns = (warning: string) => ({ type: 'warning', warning });
      const { model } = await modelOf([warns('No seed.'), text('a'), warns('No source.')]);
      const { warnings, providerMetadata } = await generate({ model, prompt: 'Hi', headers: { 'x-a': 'b' } });
      expect(warnings).toEqual([
        { type: 'unsupported', feature: 'the header "x-a"' },
        { type: 'other', message: 'No seed.' },
        ...(generate === generateText ? [{ type: 'other', message: 'No source.' }] : []),
      ]);
      expect(providerMetadata?.pillion.warnings).toEqual(
        generate === generateText ? undefined : ['No source.'],
      );
    });

    test('an error says whether to retry, before the first chunk and after it', async () => {
      const { model } = await modelOf(
        [fails('provider_failed')],
        [fails('provider_interrupted')],
        [text('a'), fails('provider_interrupted')],
      );
      for (const [code, isRetryable] of [
        ['STREAM_FAILED', false],
        ['STREAM_INTERRUPTED', true],
        ['STREAM_INTERRUPTED', true],
      ]) {
        const error = await rejection(generate({ model, prompt: 'Hi', maxRetries: 0 }));
        expect(APICallError.isInstance(error)).toBe(true);
        expect(error).toMatchObject({
          isRetryable,
          cause: { code },
          message: expect.stringContaining('No luck.'),
        });
      }
    });

    test('a retry waits as long as the provider asks', async () => {
      const busy = {
        type: 'error',
        error: { code: 'provider_interrupted', message: 'Busy.', retryAfterMs: 1 },
      };
      const { model } = await modelOf([busy], [busy]);
      const { errors } = await rejection(generate({ model, prompt: 'Hi', maxRetries: 1 }));
      expect(errors.map((it) => it.responseHeaders)).toEqual(Array(2).fill({ 'retry-after-ms': '1' }));
    });

    test('an abort reaches the provider', async () => {
      const controller = new AbortController();
      let cancelled: Promise<unknown> | undefined;
      const { model } = await modelOf(async function* ({ signal }) {
        yield text('a');
        cancelled = once(signal, 'abort');
        setImmediate(() => controller.abort());
        await cancelled;
      });
      const error = await rejection(generate({ model, prompt: 'Hi', abortSignal: controller.signal }));
      expect(error.name).toBe('AbortError');
      await cancelled;
    });
  });

  // The AI SDK waits two seconds before it does, so one version is enough.
  test.runIf(major === 6)(
    "streamText tries again when an extension's process dies before its answer",
    async () => {
      const members = `providers: { 'a/b': { async *stream(_, { state }) {
      if (await state.get('died')) return yield { type: 'text', text: 'Back.' };
      await state.set('died', true);
      process.exit(1);
    } } }`;
      const { host } = await startedHost([
        sdkExtension('kit', members, { runtime: { capabilities: ['providers', 'state'] } }),
      ]);
      const turn = host.pin();
      expect(await streamText({ model: toLanguageModel(turn, 'plugin/kit/a/b'), prompt: 'Hi' }).text).toBe(
        'Back.',
      );
      turn.release();
    },
  );

  test('an answer whose reader has left comes to its end, and so frees its generation', async () => {
    const { providers } = scripted(Array(100).fill(text('x'.repeat(20_000))));
    const { host, seen } = await startedHost([], { providers });
    const reader = streamText({ model: toLanguageModel(host, 'own/m'), prompt: 'Hi' }).textStream.getReader();
    await reader.read();
    await reader.cancel();
    expect(await seen('stream.finished')).toMatchObject({ outcome: 'completed', chunks: 100 });
  });

  test('a call arrives whole, with its texts and files in their order', async () => {
    const { model, requests } = await modelOf([text('{"n":1}')]);
    const settings = {
      temperature: 0,
      topP: 0.5,
      topK: 3,
      presencePenalty: 1,
      frequencyPenalty: 2,
      seed: 7,
      stopSequences: ['END'],
      providerOptions: { openai: { store: false } },
    };
    const schema = { type: 'object', properties: { n: { type: 'number' } } } as const;
    const content = [
      text('This'),
      { type: 'file', data: png, mediaType: 'image/png' },
      text('and this'),
      { type: 'file', data: 'AA==', mediaType: 'application/pdf', filename: 'a.pdf' },
    ];
    const { output } = await generateText({
      ...settings,
      ...(major === 7 && { reasoning: 'low' }),
      model,
      system: 'Be brief.',
      messages: [{ role: 'user', content }],
      maxOutputTokens: 9,
      tools: { read: { ...read, strict: true } },
      toolChoice: 'none',
      output: Output.object({ schema: jsonSchema(schema), name: 'answer' }),
    });
    expect(output).toEqual({ n: 1 });
    expect(requests[0]).toEqual({
      ...settings,
      effort: major === 7 ? 'low' : undefined,
      maxTokens: 9,
      toolChoice: 'none',
      tools: [{ name: 'read', strict: true, parameters: expect.objectContaining({ required: ['path'] }) }],
      responseFormat: { type: 'json_schema', schema, name: 'answer' },
      messages: [
        { role: 'system', content: 'Be brief.' },
        { role: 'user', content: 'This', images: [pngUrl] },
        {
          role: 'user',
          content: 'and this',
          files: [
            { mediaType: 'application/pdf', filename: 'a.pdf', url: 'data:application/pdf;base64,AA==' },
          ],
        },
      ],
    });
  });

  test('a model that is served by an extension is called as it would be directly', async () => {
    const sealed = (signature: string) => ({ providerMetadata: { lab: { signature } } });
    const usage = {
      inputTokens: { total: 3, noCache: 0, cacheRead: 1, cacheWrite: 2 },
      outputTokens: { total: 2 },
    };
    const finish = (unified: string) => ({ type: 'finish', finishReason: { unified }, usage });
    const thought = (id: string) => [
      { type: 'reasoning-start', id },
      { type: 'reasoning-delta', id, delta: `Thought ${id}.` },
      { type: 'reasoning-end', id, ...sealed(id) },
    ];
    const first = [
      ...thought('1'),
      ...thought('2'),
      { type: 'text-start', id: '3', ...sealed('3') },
      { type: 'text-delta', id: '3', delta: 'Let me look.' },
      { type: 'text-end', id: '3' },
      { type: 'tool-input-start', id: 'c', toolName: 'look' },
      { type: 'tool-input-delta', id: 'c', delta: '{}' },
      { type: 'tool-input-end', id: 'c' },
      { type: 'tool-call', toolCallId: 'c', toolName: 'look', input: '{}', ...sealed('4') },
      finish('tool-calls'),
    ];
    const image =
      major === 7
        ? { type: 'file', data: { type: 'data', data: 'AA==' } }
        : { type: 'image-data', data: 'AA==' };
    const look = tool({
      inputSchema: z.object({}),
      execute: () => 1,
      toModelOutput: () => ({
        type: 'content',
        value: [text('A shot.'), { ...image, mediaType: 'image/png' }],
      }),
    });
    const cached = { providerOptions: { lab: { cache: true } } };
    const content = [
      { ...text('One'), ...cached },
      { type: 'file', data: png.toString('base64'), mediaType: 'image/png' },
      text('Two'),
    ];

    async function run(reach) {
      const asked = [];
      const lab = {
        specificationVersion: major === 7 ? 'v4' : 'v3',
        provider: 'lab',
        modelId: 'm',
        supportedUrls: {},
        async doStream({ prompt, tools, toolChoice, seed }) {
          asked.push({ prompt, tools, toolChoice, seed });
          return { stream: ReadableStream.from(asked.length === 1 ? first : [finish('stop')]) };
        },
      };
      const messages = [{ role: 'user', content, ...cached }];
      const { fullStream, totalUsage } = streamText({
        model: await reach(lab),
        messages,
        tools: { look },
        seed: 1,
        stopWhen: stepCountIs(2),
      });
      const parts = (await collect(fullStream)).map(({ type }) => type);
      return { parts, asked, counts: (await totalUsage).inputTokenDetails };
    }
    const direct = await run((lab) => lab);
    const served = await run(async (lab) => {
      const { host } = await startedHost([], { providers: { 'own/m': fromLanguageModel(lab) } });
      return toLanguageModel(host, 'own/m');
    });
    expect(direct.asked).toHaveLength(2);
    expect(served).toEqual(direct);
  });
}
