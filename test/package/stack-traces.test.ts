import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';

const repository = resolve(import.meta.dirname, '../..');
const MISUSE = `import { createHost } from 'pillion';
try { createHost({ extensions: 1 }); } catch (error) { console.log(error); }`;

const printedError = (...flags: string[]) =>
  execFileSync(process.execPath, [...flags, '--input-type=module', '-e', MISUSE], {
    cwd: repository,
    encoding: 'utf8',
  });

test('without a flag, a frame has its real name, and a readable line below the name of its source file', () => {
  const printed = printedError();
  expect(printed).toMatch(/^PillionError: /);
  const [, url, line] = /at createHost \((file:.+):(\d+):\d+\)/.exec(printed)!;
  const above = readFileSync(fileURLToPath(url), 'utf8').split('\n').slice(0, Number(line));
  expect(above.findLast((text) => text.startsWith('// src/'))).toBe('// src/host/create-host.ts');
  expect(above.at(-1)!.length).toBeLessThan(200);
});

test('with source maps, a frame has its line in the source', () => {
  const [, line] = /at createHost \(.+create-host\.ts:(\d+):\d+\)/.exec(
    printedError('--enable-source-maps'),
  )!;
  const source = readFileSync(resolve(repository, 'src/host/create-host.ts'), 'utf8').split('\n');
  expect(source[Number(line) - 1]).toContain('options');
});
