import { serve } from 'pillion/sdk';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';

const SIGN_OFF = 'Cheers!';

const msPerWord = { instant: 0, brisk: 20, slow: 400 };
let pace = 'brisk';

/** What to say to the last message, and which tool to call. */
function reply(messages) {
  const { role, content } = messages.at(-1);
  if (role === 'tool') return { text: `The tool says "${content}" and that is all. ${SIGN_OFF}` };
  if (content.startsWith('Summarize')) return { text: `${messages.length - 1} messages went before.` };

  const [, text, target] = /\bwrite (.+) to (\S+)$/i.exec(content) ?? [];
  if (target) return { text: 'I will write that down.', tool: 'write_file', input: { path: target, text } };
  const [, source] = /\bread (\S+)$/i.exec(content) ?? [];
  if (source) return { text: 'Let me look.', tool: 'read_file', input: { path: source } };
  return { text: `You said "${content}", and I say it back one word at a time. ${SIGN_OFF}` };
}

serve({
  name: 'model',
  version: '1.0.0',

  providers: {
    // The host offers this as plugin/model/demo/parrot.
    'demo/parrot': {
      tools: true,
      async *stream({ messages }, { signal }) {
        const { text, tool, input } = reply(messages);
        for (const word of text.split(/(?<= )/)) {
          await sleep(msPerWord[pace], undefined, { signal });
          yield { type: 'text', text: word };
        }
        if (tool) {
          const call = { id: randomUUID(), name: tool, arguments: JSON.stringify(input) };
          const announced = { ...call, arguments: '' };
          yield { type: 'tool_call_start', toolCall: announced };
          yield { type: 'tool_call_args_delta', toolCall: announced, argChars: call.arguments.length };
          yield { type: 'tool_call', toolCall: call };
        }
        yield { type: 'done' };
      },
    },
  },

  actions: {
    pace: {
      label: 'Choose how fast the model speaks',
      async run(_args, { ui }) {
        pace = (await ui.select('How fast?', Object.keys(msPerWord), { default: pace })) ?? pace;
        await ui.status('pace', { label: `Pace: ${pace}` });
      },
    },
  },
});
