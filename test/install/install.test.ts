import { execFile } from 'node:child_process';
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { terminal } from '../cli/pillion.js';

const repository = resolve(import.meta.dirname, '../..');
const manifest = JSON.parse(readFileSync(join(repository, 'package.json'), 'utf8'));
const programs = ['./openclaw/adapter', './mcp/relay'];
const entries = Object.keys(manifest.exports)
  .filter((entry) => !entry.endsWith('.json') && !programs.includes(entry))
  .map((entry) => `pillion${entry.slice(1)}`);
const tool = (name) => join(repository, 'node_modules/.bin', name);

const outside = realpathSync(mkdtempSync(join(tmpdir(), 'pillion-install-')));
const tarball = join(outside, `pillion-${manifest.version}.tgz`);
const origin = join(outside, 'origin');
afterAll(() => rmSync(outside, { recursive: true, force: true }));

async function run(cwd, command, ...args) {
  const env = { ...process.env, PILLION_HOME: join(outside, 'home') };
  try {
    return (await promisify(execFile)(command, args, { cwd, env })).stdout;
  } catch (cause) {
    throw new Error(`${cause.message}\n${cause.stdout}`, { cause });
  }
}

beforeAll(async () => {
  await run(repository, 'npm', 'pack', '--pack-destination', outside);

  // A repository of the working tree, so that both sources hold the same code, committed or not.
  const files = await run(repository, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\0').filter((it) => it && existsSync(join(repository, it))))
    cpSync(join(repository, file), join(origin, file));
  const git = (...args) =>
    run(origin, 'git', '-c', 'user.name=test', '-c', 'user.email=test@localhost', ...args);
  await git('init');
  await git('add', '.');
  await git('commit', '--no-gpg-sign', '-m', 'The working tree');
});

test('publint and arethetypeswrong have no complaint', async () => {
  expect(await run(repository, tool('publint'), 'run', tarball, '--strict')).toContain('All good');
  expect(await run(repository, tool('attw'), tarball)).toContain('"pillion/sdk"');
});

test('a linked package, whose warnings esbuild does not hide, is bundled as CommonJS without any', async () => {
  const entryPoints = [join(import.meta.dirname, 'project/bundled-host.mjs')];
  const { warnings } = await build({ entryPoints, bundle: true, platform: 'node', write: false });
  expect(warnings).toEqual([]);
});

describe.each([
  ['a tarball', tarball],
  ['a git URL', `git+${pathToFileURL(origin).href}`],
])('installed from %s into an empty project', (name, source) => {
  const project = join(outside, name);
  const node = (...args) => run(project, process.execPath, ...args);
  const flags = '--strict --module nodenext --target es2022 --types node'.split(' ');
  const compile = (...args) => run(project, tool('tsc'), ...flags, ...args);

  beforeAll(async () => {
    mkdirSync(project);
    writeFileSync(join(project, 'package.json'), '{ "private": true, "type": "module" }');
    const types = `@types/node@${manifest.devDependencies['@types/node']}`;
    await run(project, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', source, types);
    cpSync(join(import.meta.dirname, 'project'), project, { recursive: true });
  });

  test('every entry point loads, and has types that compile with the libraries checked too', async () => {
    const imports = entries.map((entry, index) => `export * as entry${index} from '${entry}';\n`).join('');
    writeFileSync(join(project, 'entries.mjs'), imports);
    expect(await node('entries.mjs')).toBe('');

    writeFileSync(join(project, 'entries.ts'), imports);
    expect(await compile('--noEmit', 'entries.ts', 'typed.ts')).toBe('');
  });

  test("a host's own zod, RxJS and XState work with it, and so do their types", async () => {
    expect(await compile('own-libraries.ts')).toBe('');
    expect(await node('own-libraries.js')).toBe('all work\n');
  });

  test('the example agent runs', async () => {
    cpSync(join(repository, 'examples'), join(project, 'examples'), { recursive: true });
    expect(await node('examples/agent/main.mjs')).toMatch(
      /generation 2[^]*rolled back[^]*every process has stopped/,
    );
  });

  test('pillion init, then pillion dev, which reloads an edit and serves the inspector', async () => {
    const command = join(project, 'node_modules/.bin/pillion');
    await run(project, command, 'init', 'guard');
    const { child, until, ended } = terminal(project, command).start(['dev', 'guard']);
    const [url] = await until(/http:\/\/127\.0\.0\.1:\S+/);
    await until(/Watching for edits/);

    const page = await (await fetch(url)).text();
    const [, script] = /<script[^>]* src="([^"]+)"/.exec(page);
    expect((await fetch(new URL(script, url))).headers.get('content-type')).toContain('javascript');

    const entry = join(project, 'guard/index.ts');
    writeFileSync(entry, readFileSync(entry, 'utf8').replace('{ text: text.trim() }', "{ text: 'edited' }"));
    await until(/reloaded guard/);
    child.stdin.write('input.receive {"text": "hi"}\n');
    await until(/"edited"/);
    child.kill('SIGINT');
    expect((await ended).code).toBe(130);
  });

  test('a host without the inspector is bundled as an ES module with no banner', async () => {
    const shipped = join(outside, `${name}, bundled plainly`);
    const entryPoints = [join(project, 'plain-host.mjs')];
    await build({
      entryPoints,
      outfile: join(shipped, 'host.mjs'),
      format: 'esm',
      bundle: true,
      platform: 'node',
    });
    expect(await run(shipped, process.execPath, 'host.mjs', join(project, 'shout'))).toBe('HI\n');
  });

  test.each([
    ['cjs', 'host.cjs', ''],
    [
      'esm',
      'host.mjs',
      "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
    ],
  ])('a host bundled as %s runs far from its project', async (format, file, js) => {
    const shipped = join(outside, `${name}, bundled as ${format}`);
    const entryPoints = [join(project, 'bundled-host.mjs')];
    const outfile = join(shipped, file);
    await build({
      entryPoints,
      outfile,
      format,
      banner: { js },
      bundle: true,
      platform: 'node',
      logLevel: 'error',
    });
    const ship = (from, to) =>
      cpSync(join(project, 'node_modules', from), join(shipped, to), { recursive: true });
    ship('pillion/dist/inspector-page', 'page');
    ship('pillion/dist/adapters/openclaw.mjs', 'openclaw.mjs');
    for (const needed of ['jiti', 'commander']) ship(needed, `node_modules/${needed}`);

    const answer = await run(shipped, process.execPath, file, project);
    expect(JSON.parse(answer)).toEqual({ text: 'HI', outcome: 'block', stdout: 'rm\n', page: 200 });
  });
});
