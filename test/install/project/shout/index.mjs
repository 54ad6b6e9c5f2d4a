import { serve } from 'pillion/sdk';

serve({
  name: 'shout',
  version: '1.0.0',
  intercept: {
    'input.receive': ({ text }) => ({ decision: 'replace', patch: { text: text.toUpperCase() } }),
  },
});
