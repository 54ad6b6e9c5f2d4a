import { serve } from 'pillion/sdk';

// Each hook point here is also listed in pillion.json. Return nothing to let a call go on unchanged.
serve({
  name: 'my-extension',
  version: '0.1.0',
  intercept: {
    'input.receive': ({ text }) => {
      if (text.trim() !== '') return { decision: 'replace', patch: { text: text.trim() } };
    },
    'tool.before': (call, ctx) => {
      if (!isDangerous(call.arguments)) return;
      ctx.log.warn('blocked a tool call', { tool: call.name });
      return { decision: 'block', reason: 'That would delete files for good.' };
    },
  },
});

function isDangerous(args: string): boolean {
  return args.includes('rm -rf');
}
