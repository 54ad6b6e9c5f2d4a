import { serve } from 'pillion/sdk';
import { hooks, notes } from '../contract.mjs';

serve({
  name: 'librarian',
  version: '1.0.0',
  hooks,
  intercept: {
    async 'note.save'({ title, body, tags }, ctx) {
      if (await ctx.service(notes).exists({ title }))
        return { decision: 'block', reason: 'That title is taken.' };
      const found = body.match(/(?<=#)\w+/g) ?? [];
      return { decision: 'replace', patch: { tags: [...new Set([...tags, ...found])] } };
    },
  },
});
