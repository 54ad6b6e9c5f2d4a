import { cpSync, existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { beforeAll, expect, inject, test } from 'vitest';
import { newServer } from '../mcp/remote-servers.js';
import { folderWith } from '../plugins/plugin.js';
import { addPrograms, install, run } from './projects.js';

const outside = inject('outside');
const project = join(outside, 'runtimes');
const [bun, deno, pillion] = ['bun', 'deno', 'pillion'].map((name) =>
  join(project, 'node_modules/.bin', name),
);
const compiled = join(project, 'compiled');
/** Neither is to call its makers. */
const quiet = { DO_NOT_TRACK: '1', DENO_NO_UPDATE_CHECK: '1' };
const withoutNode = { ...quiet, PATH: join(outside, 'nowhere') };
const withNode = { ...quiet, PATH: [dirname(process.execPath), process.env.PATH].join(delimiter) };

beforeAll(async () => {
  await install(project, inject('tarball'), 'bun@1.5.0', 'deno@2.9.6', 'npm@10.8.2');
  addPrograms(project);
  await run(project, pillion, 'init', 'guard');
  for (const [file, name] of [
    ['main-job.mjs', 'compiled'],
    ['plain-host.mjs', 'plain'],
  ])
    await run({ cwd: project, env: quiet }, bun, 'build', '--compile', file, '--outfile', name);
});

/** A copy of a compiled host, far from its project. */
function ship(name, folder) {
  cpSync(join(project, name), join(outside, folder, name));
  return join(outside, folder, name);
}

test.each([
  ['Bun', [bun, 'main-job.mjs']],
  ['Deno', [deno, 'run', '-A', 'main-job.mjs']],
  ['a host that Bun has compiled', [compiled]],
])('%s does the main job, with its sidecars on Node', async (_, command) => {
  const { url } = await newServer();
  expect(await run({ cwd: project, env: withNode }, ...command, project, url)).toBe(`${process.execPath}\n`);
});

test.each([
  ['Bun', [bun]],
  ['Deno', [deno, 'run', '-A']],
])('%s runs a sidecar itself where there is no Node', async (_, command) => {
  expect(await run({ cwd: project, env: withoutNode }, ...command, 'plain-host.mjs', 'shout')).toBe('HI\n');
});

test('a compiled host says that it has found no Node, and takes one that is put beside it', async () => {
  const host = ship('plain', 'shipped plainly');
  const start = () => run({ cwd: project, env: withoutNode }, host, 'shout');
  await expect(start()).rejects.toThrow(/"shout" needs Node 20.19 or later[^]*SPAWN_FAILED/);
  symlinkSync(process.execPath, join(dirname(host), 'node'));
  expect(await start()).toBe('HI\n');
});

test('a compiled host takes no adapter from the folder that it is started in', async () => {
  const host = ship('plain', 'shipped alone');
  await expect(run({ cwd: project, env: withNode }, host, 'bouncer')).rejects.toThrow(
    /the adapter that runs it cannot be found from a bundled or compiled host/,
  );
});

test('compiled hosts without a name keep their state, each apart', async () => {
  const cwd = join(outside, 'counting');
  mkdirSync(cwd);
  const [one, other] = [ship('plain', 'one'), ship('plain', 'other')];
  const neighbour = join(dirname(one), 'neighbour');
  cpSync(one, neighbour);
  const counts = [];
  for (const host of [one, other, neighbour, one])
    counts.push(await run({ cwd, env: withNode }, host, join(project, 'counter')));
  expect(counts.map(Number)).toEqual([1, 1, 1, 2]);
});

test("the npm that comes with Node 20 runs no dependency's prepare script", async () => {
  const ran = join(outside, 'ran');
  const { path } = folderWith({
    'pillion.json': { name: 'a', runtime: { command: 'node', args: ['index.mjs'] } },
    'index.mjs': '',
    'package.json': { dependencies: { lib: 'file:lib' } },
    'lib/package.json': { name: 'lib', version: '1.0.0', scripts: { prepare: `touch '${ran}'` } },
  });
  const place = { cwd: project, env: { PATH: [dirname(pillion), withNode.PATH].join(delimiter) } };
  expect(await run(place, 'npm', '--version')).toBe('10.8.2\n');
  await run(place, pillion, 'install', path, '--yes');
  expect(existsSync(ran)).toBe(false);
});
