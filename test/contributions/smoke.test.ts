import { expect, test } from 'vitest';
import { sdkExtension } from '../support/extensions.js';
import { rejection, startedHost } from '../support/hosts.js';

test('a tool is listed and invoked', async () => {
  const math = sdkExtension(
    'math',
    `tools: { add: { description: 'Adds', input: { type: 'object', required: ['a', 'b'] }, run: ({ a, b }) => a + b } }`,
    { top: { contributes: { tools: ['add'] } }, runtime: { required: true } },
  );
  const { host } = await startedHost([math]);
  expect(host.list('tools')).toMatchObject([{ id: 'add', name: 'add', extension: 'math' }]);
  expect((await host.invoke('tools', 'add', { a: 1, b: 2 })).structuredContent).toBe(3);
  expect((await rejection(host.invoke('tools', 'add', { a: 1 }))).message).toContain('input.b: Missing.');
});
