// Windows' Node under Wine, with a copy of the working tree, in a cache folder. Each part is made once.
import { execFileSync, spawnSync } from 'node:child_process';
import { hash } from 'node:crypto';
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

const PROGRAMS = {
  wine: 'apt-get install wine wine64',
  wineserver: 'apt-get install wine',
  ld: 'apt-get install binutils',
  micromamba: 'see https://mamba.readthedocs.io',
};

const repository = resolve(import.meta.dirname, '../..');
export const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'pillion', 'windows');
const prefix = join(cache, 'prefix');
const drive = join(prefix, 'drive_c');
const nodeFolder = join(drive, 'nodejs');
export const tree = join(drive, 'pillion');
export const node = join(nodeFolder, 'node.exe');

export const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(?:npm_|NODE$|INIT_CWD$)/.test(name)),
  ),
  WINEPREFIX: prefix,
  WINEPATH: 'C:\\nodejs',
  WINEDEBUG: '-all',
  NODE_OPTIONS: '--require C:/pillion/test/windows/no-keep-alive.cjs',
  // Wine would offer to download Mono and Gecko, and add entries to the desktop's menu.
  WINEDLLOVERRIDES: 'mscoree,mshtml,winemenubuilder.exe=',
};

/** A line for each that is not there, with how to get it. */
export const missingPrograms = () =>
  Object.entries(PROGRAMS).flatMap(([name, remedy]) =>
    spawnSync(name, ['--version']).error ? `${name} is missing: ${remedy}` : [],
  );

export function setUp() {
  once('wine', '1', () => {
    run('wine', ['winecfg', '-v', 'win10']);
    addProcessPrng();
  });
  once('node', '20', () => {
    const from = ['--override-channels', '-c', 'conda-forge', '--platform', 'win-64'];
    run('micromamba', ['create', '-y', '-q', '-p', nodeFolder, ...from, 'nodejs=20']);
  });
  copyTree();
  once('packages', hash('sha256', readFileSync(join(tree, 'package-lock.json'))), () =>
    run('npm', ['ci', '--os=win32', '--cpu=x64', '--ignore-scripts', '--loglevel=error'], tree),
  );
  resetTemp();
}

/** Ends every process of this prefix, and no other. */
export const stopWine = () => spawnSync('wineserver', ['-k'], { env });

const run = (program, args, cwd = cache) =>
  execFileSync(program, args, { cwd, env: { ...env, NODE_OPTIONS: '' }, stdio: 'inherit' });

function once(part, version, make) {
  const mark = join(cache, `${part}.done`);
  if (existsSync(mark) && readFileSync(mark, 'utf8') === version) return;
  console.log(`Setting up ${part} in ${cache}`);
  mkdirSync(cache, { recursive: true });
  rmSync(mark, { force: true });
  make();
  writeFileSync(mark, version);
}

/** Programs in Rust and Go, such as Rolldown and esbuild, need a function that Wine 8 has only under an older name. */
function addProcessPrng() {
  const library = join(drive, 'windows/system32/bcryptprimitives.dll');
  if (existsSync(library)) return;
  writeFileSync(join(cache, 'prng.def'), 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n');
  run('ld', ['-m', 'i386pep', '--shared', '-e', '0', '-o', library, 'prng.def']);
}

function copyTree() {
  mkdirSync(tree, { recursive: true });
  for (const name of readdirSync(tree).filter((it) => it !== 'node_modules'))
    rmSync(join(tree, name), { recursive: true });
  const listing = ['ls-files', '-z', '--cached', '--others', '--exclude-standard'];
  const files = execFileSync('git', listing, { cwd: repository, encoding: 'utf8' }).split('\0');
  for (const file of [...files, 'dist'].filter((it) => it && existsSync(join(repository, it))))
    cpSync(join(repository, file), join(tree, file), { recursive: true });
}

/** Wine follows links, but makes none. So the tests' folders find the package through one that is made here. */
function resetTemp() {
  const temp = join(drive, 'scratch');
  rmSync(temp, { recursive: true, force: true });
  mkdirSync(join(temp, 'node_modules'), { recursive: true });
  symlinkSync(tree, join(temp, 'node_modules', 'pillion'));
}
