import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';

test('a short soak breaks no promise', { timeout: 180_000 }, () => {
  const script = join(import.meta.dirname, '../../bench/soak/run.mjs');
  const args = ['--expose-gc', script, '--reloads', '60', '--seed', '1'];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, {
    encoding: 'utf8',
    timeout: 170_000,
  });
  expect(stdout).toContain('problems   0');
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  expect(stdout).toMatch(/[1-9]\d* of them with a migration; [1-9]\d* rolled back/);
  expect(stdout).toMatch(/[1-9]\d* bursts, [1-9]\d* stalls, [1-9]\d* of \d+ processes killed/);
});
