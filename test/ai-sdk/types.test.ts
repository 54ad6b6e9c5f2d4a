import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';

const tsc = join(import.meta.dirname, '../../node_modules/typescript/bin/tsc');

test.each([
  ['ai', 'tsconfig.json'],
  ['ai-7', 'tsconfig.7.json'],
])('the published types fit %s', (name, project) => {
  const args = [tsc, '-p', join(import.meta.dirname, 'types', project), '--listFiles'];
  const { stdout, status } = spawnSync(process.execPath, args, { encoding: 'utf8' });
  expect(stdout.split('\n').filter((line) => line.includes('error TS'))).toEqual([]);
  expect(new Set(stdout.match(/(?<=node_modules\/)ai(?:-7)?(?=\/dist\/)/g))).toEqual(new Set([name]));
  expect(status).toBe(0);
});
