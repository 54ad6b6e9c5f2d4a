import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test, vi } from 'vitest';
import { onInput, plainExtension, scratch, sdkExtension } from '../support/extensions.js';
import { terminal } from './pillion.js';

vi.setConfig({ testTimeout: 120_000 });

/** It leaves a mark if it is ever run. */
function marked(top = {}) {
  const mark = join(scratch(), 'ran');
  const before = `(await import('node:fs')).writeFileSync(${JSON.stringify(mark)}, '');`;
  return {
    ...plainExtension('guard', '', { runtime: onInput, top, before }),
    hasRun: () => existsSync(mark),
  };
}

test('install previews, needs a yes, and asks again when an update wants more', async () => {
  const guard = marked({ description: 'Guards\u001b[2J things' });
  const { run, json } = terminal();
  const states = async () =>
    ((await json('list')).records as { id: string; state: string }[]).map(
      ({ id, state }) => `${id} ${state}`,
    );

  const dry = await run('install', guard.path, '--dry-run');
  expect(dry).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(
      /Guards things[^]*node index\.mjs[^]*input\.receive[^]*a minimal set[^]*FULL TRUST/,
    ),
  });
  expect(await run('install', guard.path)).toMatchObject({
    code: 3,
    stderr: expect.stringContaining('--yes'),
  });
  expect(await states()).toEqual([]);
  expect(await json('install', guard.path, '--yes')).toMatchObject({ code: 0, status: 'done' });
  expect(await states()).toEqual(['guard enabled']);
  expect(await json('update', 'guard')).toMatchObject({ code: 0, status: 'unchanged' });

  guard.write('notes.txt', 'the same permissions');
  expect(await json('update', 'guard')).toMatchObject({ code: 0, status: 'done' });
  guard.manifest({ ...onInput, inheritEnv: ['DEPLOY_KEY'] });
  expect(await run('update', 'guard')).toMatchObject({
    code: 3,
    stdout: expect.stringMatching(/new .*DEPLOY_KEY/),
  });
  const shown = await run('show', 'Guard');
  expect(shown.stdout).toMatch(/checksum +sha256:/);
  expect(shown.stdout).not.toContain('DEPLOY_KEY');

  expect((await run('disable', 'guard')).code).toBe(0);
  expect((await run('list')).stdout).toMatch(/guard +1\.0\.0 +user +disabled/);
  expect(await json('uninstall', 'guard')).toMatchObject({ code: 0, files: 'removed' });
  expect(await json('show', 'guard')).toMatchObject({ code: 1, error: { code: 'UNKNOWN_EXTENSION' } });
  expect(guard.hasRun()).toBe(false);
});

test("a workspace's extension is off until a person enables it, for one application", async () => {
  const guard = marked();
  const { json, run, cwd } = terminal();
  cpSync(guard.path, join(cwd, '.pillion', 'extensions', 'guard'), { recursive: true });
  expect(await json('list')).toMatchObject({ records: [{ source: 'workspace', state: 'disabled' }] });
  expect((await run('enable', 'guard')).code).toBe(3);
  expect(await json('enable', 'guard', '-y')).toMatchObject({ code: 0, record: { state: 'enabled' } });
  expect(await json('list', '--home', join(cwd, 'other'))).toMatchObject({
    records: [{ state: 'disabled' }],
  });
});

test('doctor finds a slip without running the extension', async () => {
  const guard = marked();
  const { run } = terminal();
  expect((await run('doctor', guard.path)).code).toBe(0);
  guard.manifest({ intercepts: ['input.recieve'], required: true });
  expect(await run('doctor', guard.path)).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/pillion\.json:\d+.*Did you mean "input\.receive"/),
  });
  expect(guard.hasRun()).toBe(false);
});

test('--help and list do not load the runtime', async () => {
  const { start, cwd } = terminal();
  const [log, hooks, register] = ['imports.log', 'hooks.mjs', 'register.mjs'].map((name) => join(cwd, name));
  writeFileSync(
    hooks,
    `import { appendFileSync } from 'node:fs';
     export const load = (url, context, next) => (appendFileSync(${JSON.stringify(log)}, url + '\\n'), next(url, context));`,
  );
  writeFileSync(
    register,
    `import { register } from 'node:module'; register(${JSON.stringify(pathToFileURL(hooks).href)});`,
  );
  async function runtimeImportsOf(...args: string[]) {
    writeFileSync(log, '');
    await start(args, { node: ['--import', pathToFileURL(register).href] }).ended;
    const urls = readFileSync(log, 'utf8').split('\n');
    // A bundle's source map names what is inside it.
    const maps = urls.filter((url) => url.includes('/dist/')).map((url) => new URL(`${url}.map`));
    const bundled = maps.filter(existsSync).flatMap((map) => JSON.parse(readFileSync(map, 'utf8')).sources);
    const libraries = [...urls, ...bundled]
      .join()
      .match(/(?<=node_modules\/)(?:xstate|rxjs|vscode-jsonrpc)/g);
    return [...new Set(libraries)].sort();
  }
  expect(await runtimeImportsOf('--help')).toEqual([]);
  expect(await runtimeImportsOf('list')).toEqual([]);
  expect(await runtimeImportsOf('call', sdkExtension('quiet', '').path, 'input.receive')).toEqual([
    'rxjs',
    'vscode-jsonrpc',
    'xstate',
  ]);
});

test('a preview shows what a variable hides, and no gap pushes the command off the screen', async () => {
  const guard = marked();
  guard.manifest({ env: { HIDDEN: '\u202ex', GAP: `${' '.repeat(300_000)}y` } });
  const { stdout } = await terminal().run('install', guard.path, '--dry-run');
  expect(stdout).toContain(String.raw`HIDDEN="\u202ex" GAP="[300000 spaces]y"`);
});
