import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createCatalog } from '../../src/entries/catalog.js';
import { writeFiles } from '../catalog/catalogs.js';
import { scratch } from '../support/extensions.js';
import { startedHost } from '../support/hosts.js';
import { keeper, kept, keptBy } from './keeper.js';

/** Applications without a name, in one home. `run` starts a host as the process of that script would. */
function setUp() {
  const root = scratch();
  const { argv } = process;
  vi.stubEnv('PILLION_HOME', join(root, 'homes'));
  onTestFinished(() => {
    process.argv = argv;
    vi.unstubAllEnvs();
  });
  const at = (path: string) => join(root, path);
  return {
    at,
    write(this: void, name: string, files = {}) {
      keeper(at(`${name}/notes`));
      writeFiles(at(name), { 'main.js': '', ...files });
    },
    run(this: void, script: string, folder: string | undefined, value?: string, options = {}) {
      process.argv = [argv[0]!, at(script)];
      return kept(folder ? [at(folder)] : [], options, value);
    },
    toAnotherDisk(this: void, from: string, to: string) {
      cpSync(at(from), at(to), { recursive: true });
      rmSync(at(from), { recursive: true });
    },
  };
}

test.each([
  ['no package', {}],
  ['the same package name', { 'package.json': { name: 'app' } }],
])('twins with %s are apart, and each may be moved', async (_, files) => {
  const { at, write, run, toAnotherDisk } = setUp();
  for (const name of ['a', 'b', 'c']) write(name, files);
  await run('a/main.js', 'a/notes', 'A');
  expect(await run('b/main.js', 'a/notes')).toBe(null);
  await run('b/main.js', 'b/notes', 'B');

  renameSync(at('b'), at('renamed'));
  writeFiles(at('renamed'), { 'main.js': '// edited' });
  toAnotherDisk('a', 'disk/moved');
  expect(await run('c/main.js', 'c/notes')).toBe(null);
  expect(await run('renamed/main.js', 'renamed/notes')).toBe('B');
  expect(await run('disk/moved/main.js', 'disk/moved/notes')).toBe('A');
  write('a', files);
  expect(await run('a/main.js', 'a/notes')).toBe(null);
});

test('a package keeps its data when it is moved and edited at once', async () => {
  const { at, write, run, toAnotherDisk } = setUp();
  write('app-1', { 'package.json': { name: 'app' } });
  await run('app-1/main.js', 'app-1/notes', 'A');
  toAnotherDisk('app-1', 'app-2');
  writeFiles(at('app-2'), { 'main.js': '// 2' });
  expect(await run('app-2/main.js', 'app-2/notes')).toBe('A');
});

test('a new twin does not pass for an application that was renamed', async () => {
  const { at, write, run } = setUp();
  write('a');
  await run('a/main.js', 'a/notes', 'A');
  renameSync(at('a'), at('renamed'));
  write('twin');
  expect(await run('twin/main.js', 'twin/notes')).toBe(null);
});

test('a copy is another application, and so is other code after a removal', async () => {
  const { at, write, run } = setUp();
  write('a');
  await run('a/main.js', 'a/notes', 'A');
  cpSync(at('a'), at('copy'), { recursive: true });
  expect(await run('copy/main.js', 'copy/notes')).toBe(null);
  rmSync(at('a'), { recursive: true });
  write('other', { 'main.js': '// other' });
  expect(await run('other/main.js', 'other/notes')).toBe(null);
});

test.each([
  ['a package', { 'package.json': { name: 'app' }, 'dist/package.json': {} }, 'tools/deep/second.js'],
  ['a plain folder', {}, 'bin/second.js'],
])('the scripts of %s are one application, however they are started', async (_, files, second) => {
  const { at, write, run } = setUp();
  write('a', { ...files, [second]: '', 'dist/bundle.js': '' });
  mkdirSync(at('links'));
  symlinkSync(at('a/dist/bundle.js'), at('links/app'));
  await run('a/main', 'a/notes', 'A');
  for (const script of [`a/${second}`, 'links/app']) expect(await run(script, 'a/notes')).toBe('A');
});

test('scripts in one folder are apart if each has its own extension', async () => {
  const { at, write, run } = setUp();
  write('a', { 'second.js': '' });
  keeper(at('a/other'));
  await run('a/main.js', 'a/notes', 'A');
  expect(await run('a/second.js', 'a/other')).toBe(null);
});

test('an upgrade keeps the data, in place or in a folder for each version', async () => {
  const { at, write, run } = setUp();
  const version = (number) => `node_modules/.pnpm/app@${number}/node_modules/app`;
  for (const number of [1, 2])
    write(version(number), { 'package.json': { name: 'app' }, 'main.js': `// ${number}` });
  await run(`${version(1)}/main.js`, `${version(1)}/notes`, 'package');
  rmSync(at(version(1)), { recursive: true });
  expect(await run(`${version(2)}/main.js`, `${version(2)}/notes`)).toBe('package');

  write('a');
  await run('a/main.js', 'a/notes', 'A');
  rmSync(at('a'), { recursive: true });
  write('a', { 'main.js': '// 2' });
  expect(await run('a/main.js', 'a/notes')).toBe('A');
});

test("one does not rewind another's state", async () => {
  const { at, write, run } = setUp();
  for (const name of ['a', 'b']) write(name);
  const options = { workspaceRoot: scratch(), home: undefined };
  const hostOf = async (name: string) => {
    process.argv = [process.execPath, at(`${name}/main.js`)];
    return (await startedHost([at(`${name}/notes`)], options)).host;
  };
  const a = await hostOf('a');
  const checkpoint = await a.workspace.checkpoint();
  await keptBy(a, 'A');
  await a.stop();
  expect((await (await hostOf('b')).workspace.rewind(checkpoint)).state).toEqual([]);
  expect(await run('a/main.js', 'a/notes')).toBe('A');
  expect((await (await hostOf('a')).workspace.rewind(checkpoint)).state).toHaveLength(1);
});

test('real processes are told apart from any current folder', async () => {
  const { at, write } = setUp();
  const main = `import { createHost } from 'pillion';
    const host = createHost({ extensions: [{ path: ${JSON.stringify(keeper(at('notes')))}, required: true }] });
    await host.start();
    console.log((await host.invoke('tools', 'keep', { value: process.argv[2] })).content[0].text);
    await host.stop();`;
  for (const name of ['a', 'b']) write(name, { 'main.js': main, 'package.json': { type: 'module' } });
  const node = (cwd: string, ...args: string[]) =>
    execFileSync(process.execPath, args, { cwd: at(cwd), encoding: 'utf8' }).trim();
  node('a', 'main', 'A');
  expect(node('a', '../b/main.js')).toBe('[null,null]');
  expect(node('b', '../a/main.js')).toBe('["A","A"]');
});

test('they share what is installed, and not what it stores', async () => {
  const { at, write, run } = setUp();
  for (const name of ['a', 'b']) write(name);
  const catalog = createCatalog({ workspaceRoot: at('a') });
  await (await catalog.prepareInstall(keeper(at('source')))).commit();
  await run('a/main.js', undefined, 'A', { catalog });
  expect(await run('b/main.js', undefined, undefined, { catalog })).toBe(null);
  expect(await run('a/main.js', undefined, undefined, { catalog })).toBe('A');
});
