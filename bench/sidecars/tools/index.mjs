import { serve } from 'pillion/sdk';

const echo = {
  input: { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] },
  run: ({ text }) => text,
};
const route = { auth: 'plugin', handle: () => new Response() };

serve({
  name: 'tools',
  version: '1.0.0',
  intercept: { 'input.receive': (payload) => ({ decision: 'replace', replacement: payload }) },
  setup: ({ config: { count } }) => ({
    tools: Object.fromEntries(Array.from({ length: count }, (_, index) => [`echo${index + 1}`, echo])),
    httpRoutes: Object.fromEntries(
      Array.from({ length: count }, (_, index) => [`/echo${index + 1}/*`, route]),
    ),
  }),
});
