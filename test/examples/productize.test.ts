import { expect, test } from 'vitest';
import { runExample } from './run.js';

test('a Productize extension creates a task, and shares a chain with a native one', async () => {
  const run = runExample('productize/main.mjs');
  expect([await run.closed, run.output.stderr]).toEqual([0, '']);
  expect(run.words()).toContain('| 01 | Write the documentation | pending | - | - |');
  expect(run.words()).toContain('Prompt: Do task 01. Run the tests first. Keep it short.');
  expect(run.words()).toContain('planner ext→host host.tasks.create: ok');
  expect(run.leftovers()).toEqual([]);
});
