import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { root } from './scripted-host.js';

const project = join(root, 'test/sdk/types/tsconfig.json');

function compile(tsconfig) {
  const tsc = join(root, 'node_modules/typescript/bin/tsc');
  const { stdout, status } = spawnSync(process.execPath, [tsc, '-p', tsconfig], { encoding: 'utf8' });
  return { stdout, status };
}

test("the published types take what is right, and refuse each of an author's mistakes", () => {
  expect(compile(project)).toEqual({ stdout: '', status: 0 });
});
