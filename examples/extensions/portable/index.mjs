#!/usr/bin/env node
// One extension for two hosts: Pillion reads pillion.json, and Reasonix reads reasonix-plugin.json.
import { serve } from 'pillion/sdk';

let messagesSeen = 0;

serve({
  name: 'portable',
  version: '1.0.0',

  intercept: {
    async 'input.receive'({ text }, { ui }) {
      await ui.status('input', { label: `Message ${++messagesSeen}`, detail: `${text.length} characters` });
      if (text.includes('BEGIN PRIVATE KEY')) {
        return { decision: 'block', reason: 'That message holds a private key.' };
      }
      if (text.includes('btw')) {
        return { decision: 'replace', patch: { text: text.replaceAll(/\bbtw\b/g, 'by the way') } };
      }
    },
  },

  observe: {
    'tool.after': ({ name, isError }, { ui }) =>
      ui.card('last-tool', {
        title: 'Last tool',
        fields: [{ key: name, value: isError ? 'failed' : 'ran' }],
      }),
  },

  actions: {
    reset: {
      label: 'Reset the message count',
      async run(_args, { ui }) {
        if (!(await ui.confirm('Count from zero again?'))) return 'The count stays.';
        messagesSeen = 0;
        return 'The count is reset.';
      },
    },
  },

  providers: {
    // A model that needs no key. It knows "read <file>", "count <n>" and "ponder <n>", and repeats all else.
    'demo/parrot': {
      displayName: 'Parrot',
      contextWindow: 1_000_000,
      tools: true,
      reasoning: true,
      async *stream({ messages }) {
        yield* reply(messages.at(-1) ?? {});
        yield { type: 'done' };
      },
    },
  },
});

function* reply({ role, content }) {
  const [, verb, argument] = /^(read|count|ponder) (\S+)$/m.exec(content ?? '') ?? [];
  if (role === 'tool') {
    yield { type: 'text', text: `The tool said: ${content}` };
  } else if (verb === 'read') {
    const call = { id: 'call-1', name: 'read_file', arguments: JSON.stringify({ path: argument }) };
    yield { type: 'tool_call_start', toolCall: { ...call, arguments: '' } };
    yield {
      type: 'tool_call_args_delta',
      toolCall: { ...call, arguments: '' },
      argChars: call.arguments.length,
    };
    yield { type: 'tool_call', toolCall: call };
  } else if (verb) {
    for (let n = 1; n <= Number(argument); n++) {
      if (verb === 'ponder') yield { type: 'reasoning', text: `Next is ${n}. ` };
      yield { type: 'text', text: `${n} ` };
    }
  } else {
    yield { type: 'text', text: `You said: ${content ?? ''}` };
  }
}
