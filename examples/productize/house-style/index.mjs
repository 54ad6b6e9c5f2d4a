// A native extension at one of Productize's hook points. Its priority puts it after the planner.
import { serve } from 'pillion/sdk';

serve({
  name: 'house-style',
  version: '1.0.0',
  intercept: {
    'prompt.post_build': (payload) => ({
      decision: 'replace',
      replacement: { ...payload, prompt_text: `${payload.prompt_text} Keep it short.` },
    }),
  },
});
