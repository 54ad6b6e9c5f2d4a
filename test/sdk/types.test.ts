import { spawnSync } from 'node:child_process';
import { mkdir, mkdtemp, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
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

test("the manual's examples compile", async () => {
  const folder = await mkdtemp(join(tmpdir(), 'pillion-manual-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  await mkdir(join(folder, 'node_modules'));
  await symlink(root, join(folder, 'node_modules/pillion'), 'junction');
  for (const name of ['zod', '@types']) {
    await symlink(join(root, 'node_modules', name), join(folder, 'node_modules', name), 'junction');
  }

  const manual = await readFile(join(root, 'docs/extensions.md'), 'utf8');
  const examples = [...manual.matchAll(/^```[jt]s\n(.*?)^```/gms)].map(([, code]) => code);
  expect(examples.length).toBeGreaterThan(4);
  const files = examples.map((_, index) => `example-${index + 1}.mts`);
  await Promise.all(files.map((file, index) => writeFile(join(folder, file), examples[index])));
  await writeFile(join(folder, 'tsconfig.json'), JSON.stringify({ extends: project, files }));
  expect(compile(join(folder, 'tsconfig.json'))).toEqual({ stdout: '', status: 0 });
});
