import { expect, test, vi } from 'vitest';
import { terminal } from '../cli/pillion.js';
import { sdkExtension } from '../support/extensions.js';

vi.setConfig({ testTimeout: 120_000 });

test('show lists what a folder declares, call invokes it, and check misses what is only declared', async () => {
  const math = sdkExtension(
    'math',
    `tools: { add: { optional: true, run: ({ a, b }) => a + b } },
    intercept: { 'tool.before': (call) => call.arguments === '{}' ? { decision: 'block' } : undefined }`,
    {
      runtime: { intercepts: ['tool.before'] },
      top: {
        contributes: { tools: { add: { description: 'Adds\n\u001b[2Jtwo' }, subtract: {} } },
        configSchema: { properties: { token: {}, digits: {} } },
        uiHints: { token: { label: 'API token', sensitive: true } },
      },
    },
  );
  const { run, json } = terminal();
  const { stdout } = await run('show', math.path);
  for (const row of [
    /contributes +tools\/add, tools\/subtract\n/,
    /config +token \(sensitive\): API token\n +config +digits\n/,
    /tools +add: Adds two\n/,
  ])
    expect(stdout).toMatch(row);

  expect(await json('call', math.path, 'tools/add#run', '{"a":1,"b":2}')).toMatchObject({
    code: 0,
    structuredContent: 3,
  });
  expect(await json('call', math.path, 'tools/add')).toMatchObject({
    code: 3,
    error: { code: 'CALL_BLOCKED' },
  });

  const { checks } = await json('check', math.path);
  expect(checks.filter(({ status }) => status === 'failed')).toMatchObject([
    {
      name: 'contributions',
      error: { message: expect.stringContaining('"subtract" is declared, but is not on offer') },
    },
  ]);
});
