import { generateText, streamText, tool, wrapLanguageModel, type LanguageModel } from 'ai';
import { createHost } from 'pillion';
import { toLanguageModel, toTools } from 'pillion/ai-sdk';
import { fromLanguageModel } from 'pillion/ai-sdk/provider';
import { defineHookPoint, standardHooks } from 'pillion/contract';
import { serve } from 'pillion/sdk';
import { expectTypeOf } from 'vitest';
import { z } from 'zod';

const hooks = { ...standardHooks, 'note.save': defineHookPoint({ payload: z.object({}) }) };
const host = createHost({ extensions: [], hooks });
const turn = host.pin({ scope: 'ada' });
const bash = tool({
  inputSchema: z.object({ command: z.string() }),
  execute: ({ command }) => command.length,
});

const model = toLanguageModel(turn, 'plugin/kit/fake/echo', { effort: 'low' });
expectTypeOf(model.specificationVersion).toEqualTypeOf<'v3'>();
streamText({ model: wrapLanguageModel({ model, middleware: [] }), tools: toTools(host), prompt: 'Hi' });

const tools = toTools(turn, { bash });
expectTypeOf(tools.bash).toExtend<typeof bash>();
await generateText({ model, tools, toolChoice: { type: 'tool', toolName: 'fs__read' }, prompt: 'Hi' });

// @ts-expect-error A ref is needed.
toLanguageModel(turn);
// @ts-expect-error This is no tool.
toTools(turn, { bash: { run() {} } });

declare const theirs: Exclude<LanguageModel, string | { specificationVersion: 'v2' }>;
const providers = {
  'a/b': fromLanguageModel(theirs, { vision: true }),
  'a/c': fromLanguageModel(async () => theirs),
};
serve({ name: 'kit', version: '1.0.0', providers });
// @ts-expect-error A model's name is no model.
fromLanguageModel('gpt');
