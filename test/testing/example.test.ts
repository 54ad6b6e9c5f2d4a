import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

test.each(['extension', 'host'])("the example's %s tests pass under Node's own runner", async (name) => {
  const file = join(import.meta.dirname, `../../examples/testing/${name}.test.mjs`);
  const env = { ...process.env, PILLION_MODEL_RUNS: '' };
  const { stdout } = await promisify(execFile)(process.execPath, ['--test-reporter=tap', file], { env });
  expect(stdout).toMatch(/# pass 2\n# fail 0/);
});
