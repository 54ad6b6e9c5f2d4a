import { expect, test } from 'vitest';
import { rejection } from '../support/hosts.js';
import { machine } from './confined.js';

const fill = (folder) =>
  `for (let n = 0; n < 64; n++) fs.writeFileSync('${folder}/' + n, (globalThis.block ??= Buffer.alloc(2 ** 22, 1)))`;

test('a memory limit holds in a sandbox, for what it starts and for the files that it keeps in memory', async () => {
  const { start, probe } = machine();
  const { attempt } = await start([{ path: probe(), sandbox: true, limits: { memoryMb: 96 } }]);
  const hog = `cp.spawn(process.execPath, ['-e', 'globalThis.kept = Buffer.alloc(2 ** 28, 1); setTimeout(() => {}, 60e3)'], { detached: true })`;
  for (const code of [hog, fill('/tmp'), fill('/dev/shm')]) {
    expect(await attempt('6 * 7')).toBe(42);
    expect((await rejection(attempt(`${code}; new Promise(() => {})`))).code).toBe('MEMORY_EXCEEDED');
  }
});
