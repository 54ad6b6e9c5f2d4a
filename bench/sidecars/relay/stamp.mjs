import { serve } from 'pillion/sdk';

/** Adds its pid and the time to each input. Processes share this clock, so two stamps give the hop between them. */
export function serveStamps(name) {
  serve({
    name,
    version: '1.0.0',
    intercept: {
      'input.receive': ({ text }) => ({
        decision: 'replace',
        replacement: { text: `${text} <${process.pid} ${process.hrtime.bigint()}>` },
      }),
    },
    providers: {
      'fake/last': {
        async *stream({ messages }) {
          yield { type: 'text', text: messages.findLast(({ role }) => role === 'user').content };
        },
      },
    },
  });
}
