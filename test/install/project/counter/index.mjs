import { serve } from 'pillion/sdk';

serve({
  name: 'counter',
  version: '1.0.0',
  intercept: {
    async 'input.receive'(_, { state }) {
      const count = ((await state.get('count')) ?? 0) + 1;
      await state.set('count', count);
      return { decision: 'replace', patch: { text: `${count}` } };
    },
  },
  providers: {
    'own/runtime': {
      async *stream() {
        for (const text of process.execPath) yield { type: 'text', text };
      },
    },
  },
});
