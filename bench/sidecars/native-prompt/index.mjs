import { serve } from 'pillion/sdk';

serve({
  name: 'native-prompt',
  version: '1.0.0',
  intercept: { 'prompt.post_build': ({ prompt_text }) => ({ decision: 'replace', patch: { prompt_text } }) },
});
