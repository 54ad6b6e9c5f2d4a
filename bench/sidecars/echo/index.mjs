import { serve } from 'pillion/sdk';

serve({
  name: 'echo',
  version: '1.0.0',
  // The payload travels both ways, as it does at the floor.
  intercept: { 'input.receive': (payload) => ({ decision: 'replace', replacement: payload }) },
  providers: {
    'fake/count': {
      async *stream({ maxTokens }) {
        for (let sent = 0; sent < maxTokens; sent++) yield { type: 'text', text: 'token ' };
      },
    },
  },
});
