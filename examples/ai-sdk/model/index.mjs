import { randomUUID } from 'node:crypto';
import { serve } from 'pillion/sdk';

const say = (text) => ({ type: 'text', text: `${text.trim()}\n` });
const call = (name, args) => ({
  type: 'tool_call',
  toolCall: { id: randomUUID(), name, arguments: JSON.stringify(args) },
});

serve({
  name: 'model',
  version: '1.0.0',
  providers: {
    'demo/script': {
      tools: true,
      async *stream({ messages }) {
        const { role, content, isError } = messages.at(-1);
        const [verb, a, b] = content.split(/\s+/);
        if (role === 'tool') return yield say(`${isError ? 'That failed' : 'The tool says'}: ${content}`);
        if (verb !== 'run' && verb !== 'add') return yield say('I can only run and add.');
        yield say(`I will ${content}`);
        yield verb === 'run'
          ? call('bash', { command: content.slice('run '.length) })
          : call('math__add', { a: Number(a), b: Number(b) });
      },
    },
  },
});
