// Notes as a slash command, a memory and a gateway method. The host keeps them, so they outlast a reload.
import { serve } from 'pillion/sdk';

const notesOf = async (ctx) => (await ctx.state.get('notes')) ?? [];

serve({
  name: 'notebook',
  version: '1.0.0',
  commands: {
    remember: {
      description: 'Keeps a note',
      acceptsArgs: true,
      async run({ args }, ctx) {
        await ctx.state.set('notes', [...(await notesOf(ctx)), args]);
        return 'Noted.';
      },
    },
  },
  memory: {
    notebook: {
      async search({ query, limit }, ctx) {
        const found = (await notesOf(ctx)).filter((text) => text.toLowerCase().includes(query.toLowerCase()));
        return found.slice(0, limit).map((text) => ({ text }));
      },
    },
  },
  gatewayMethods: {
    'notes.count': { run: async (_params, ctx) => (await notesOf(ctx)).length },
  },
});
