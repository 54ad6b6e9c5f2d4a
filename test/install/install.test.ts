import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import { beforeAll, describe, expect, inject, test } from 'vitest';
import { terminal } from '../cli/pillion.js';
import { newServer } from '../mcp/remote-servers.js';
import { addPrograms, install, manifest, repository, run } from './projects.js';

const programs = ['./openclaw/adapter', './mcp/relay'];
const withPeers = ['./ai-sdk', './otel'];
const entries = Object.keys(manifest.exports)
  .filter((entry) => !entry.endsWith('.json') && ![...programs, ...withPeers].includes(entry))
  .map((entry) => `pillion${entry.slice(1)}`);
const tool = (name) => join(repository, 'node_modules/.bin', name);
const flags = '--strict --module nodenext --target es2022 --types node'.split(' ');
const tsc = (project, ...args) =>
  run(project, process.execPath, join(repository, 'node_modules/typescript/bin/tsc'), ...flags, ...args);

const outside = inject('outside');
const tarball = inject('tarball');

/** A repository of the working tree, so that both sources hold the same code, committed or not. */
async function gitUrl() {
  const origin = join(outside, 'origin');
  const files = await run(repository, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\0').filter((it) => it && existsSync(join(repository, it))))
    cpSync(join(repository, file), join(origin, file));
  const git = (...args) =>
    run(origin, 'git', '-c', 'user.name=test', '-c', 'user.email=test@localhost', ...args);
  await git('init');
  await git('add', '.');
  await git('commit', '--no-gpg-sign', '-m', 'The working tree');
  return `git+${pathToFileURL(origin).href}`;
}

test('publint and arethetypeswrong have no complaint', async () => {
  expect(await run(repository, tool('publint'), 'run', tarball, '--strict')).toContain('All good');
  expect(await run(repository, tool('attw'), tarball)).toContain('"pillion/sdk"');
});

test('a linked package, whose warnings esbuild does not hide, is bundled as CommonJS without any', async () => {
  const entryPoints = [join(import.meta.dirname, 'project/bundled-host.mjs')];
  const { warnings } = await build({ entryPoints, bundle: true, platform: 'node', write: false });
  expect(warnings).toEqual([]);
});

test('the entries that need an optional peer load beside it, with their types', async () => {
  const project = join(outside, 'with peers');
  const peers = ['ai', '@opentelemetry/api', '@types/node'].map(
    (it) => `${it}@${manifest.devDependencies[it]}`,
  );
  await install(project, tarball, ...peers);
  const imports = `import { toTools } from 'pillion/ai-sdk'; import { instrument } from 'pillion/otel';`;
  writeFileSync(join(project, 'peers.ts'), `${imports} console.log(typeof toTools, typeof instrument);`);
  expect(await tsc(project, '--skipLibCheck', 'peers.ts')).toBe('');
  expect(await run(project, process.execPath, 'peers.js')).toBe('function function\n');
});

// Under Wine there is no git.
const sources = process.env.WINELOADER ? ['a tarball'] : ['a tarball', 'a git URL'];

describe.each(sources)('installed from %s into an empty project', (name) => {
  const project = join(outside, name);
  const node = (...args) => run(project, process.execPath, ...args);
  const script = join(project, 'node_modules/pillion', manifest.bin.pillion);
  // Wine's cmd runs no launcher that npm has written.
  const command = process.env.WINELOADER
    ? [process.execPath, script]
    : [join(project, 'node_modules/.bin/pillion')];
  const compile = (...args) => tsc(project, ...args);

  beforeAll(async () => {
    await install(
      project,
      name === 'a tarball' ? tarball : await gitUrl(),
      `@types/node@${manifest.devDependencies['@types/node']}`,
    );
    addPrograms(project);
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

  test('a host does the main job with extensions of every format', async () => {
    await run(project, ...command, 'init', 'guard');
    expect(await node('main-job.mjs', project, (await newServer()).url)).toBe(`${process.execPath}\n`);
  });

  test('pillion init, then pillion dev, which reloads an edit and serves the inspector', async () => {
    await run(project, ...command, 'init', 'edited');
    const { child, until, ended } = terminal(project, script).start(['dev', 'edited']);
    const [url] = await until(/http:\/\/127\.0\.0\.1:\S+/);
    await until(/Watching for edits/);

    const page = await (await fetch(url)).text();
    const [, src] = /<script[^>]* src="([^"]+)"/.exec(page);
    expect((await fetch(new URL(src, url))).headers.get('content-type')).toContain('javascript');

    const entry = join(project, 'edited/index.ts');
    writeFileSync(entry, readFileSync(entry, 'utf8').replace('{ text: text.trim() }', "{ text: 'anew' }"));
    await until(/reloaded edited/);
    child.stdin.write('input.receive {"text": "hi"}\n');
    await until(/"anew"/);
    child.kill('SIGINT');
    // On Windows that ends the process outright.
    expect((await ended).code).toBe(process.platform === 'win32' ? null : 130);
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
