// What a clone and a plain `npm install` would have done, and an install does not. Each gives a sentence.
import { existsSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { join, posix } from 'node:path';
import { listTree } from '../../manifest/digests.js';
import { quote } from '../../manifest/manifest-error.js';
import { environmentOf } from '../../manifest/python-environment.js';
import type { ExtensionDescriptor } from '../../ports/descriptor.js';
import { ignoreIfGone, namesIn } from '../../storage/paths.js';
import type { Origin } from '../api.js';
import { dependenciesOf, pathIn, readPackage, recordAt, type Package, type Project } from './package.js';
import { requirementsOf, shownRequirement } from './requirements.js';

const INSTALL_SCRIPTS = ['preinstall', 'install', 'postinstall'];
const FOREIGN_LOCKFILES = ['yarn.lock', 'pnpm-lock.yaml', 'bun.lock', 'bun.lockb'];
/** The lists of other package managers. Each keeps what it has fetched in `vendor`, if in the folder at all. */
const FOREIGN_LISTS = ['Gemfile', 'composer.json'];
/** Folders whose own lists of packages are not for running the extension. */
const BESIDE_THE_POINT =
  /^(?:\.|(?:node_modules|site-packages|vendor|docs?|examples?|tests?|fixtures|templates?)$)/;
const NAMED = 10;

export function listOf(names: readonly string[]): string {
  const more = names.length > NAMED ? ` and ${names.length - NAMED} more` : '';
  return names.slice(0, NAMED).map(quote).join(', ') + more;
}

export async function undoneIn(folder: string, project: Project, { type }: Origin): Promise<string[]> {
  // A published package was prepared before it was packed.
  const events = type === 'npm' ? INSTALL_SCRIPTS : [...INSTALL_SCRIPTS, 'prepare'];
  const scripts = [...project].flatMap(([path, manifest]) => {
    const names = scriptsOf(join(folder, path), manifest, events);
    const file = path === '.' ? 'package.json' : `${path}/package.json`;
    return names.length > 0 ? [`These scripts of ${quote(file)} are not run: ${listOf(names)}.`] : [];
  });
  const has = (name: string) => existsSync(join(folder, name));
  const lists = [...(has('vendor') ? [] : FOREIGN_LISTS.filter(has)), ...(await innerLists(folder, project))];
  return [
    ...scripts,
    ...(type === 'git' ? [] : await emptySubmodules(folder)),
    ...(lists.length > 0 ? [`The packages that these files list are not installed: ${listOf(lists)}.`] : []),
  ];
}

/** What decides the versions for another package manager, and not for npm. */
export function unusedByNpm(folder: string, manifest: Package, hasLockfile: boolean): string[] {
  const lockfiles = hasLockfile ? [] : ['npm-shrinkwrap.json', 'package-lock.json', ...FOREIGN_LOCKFILES];
  return [
    ...lockfiles
      .filter((name) => existsSync(join(folder, name)))
      .map((name) => `${quote(name)} is not used, so its dependencies may get other versions than those.`),
    ...['resolutions', 'pnpm', 'patchedDependencies']
      .filter((field) => field in manifest)
      .map((field) => `The field ${quote(field)} of "package.json" is not used: npm does not know it.`),
  ];
}

export function scriptsNotRun(dependency: string): string {
  return `The install script of the dependency ${quote(dependency)} is not run.`;
}

/** Of the packages in a `node_modules`, at any depth. */
export async function dependenciesWithScripts(modules: string): Promise<string[]> {
  const found: string[] = [];
  for (const entry of (await readdir(modules, { withFileTypes: true }).catch(ignoreIfGone)) ?? []) {
    if (!entry.isDirectory() || entry.name.startsWith('.')) continue;
    const folder = join(modules, entry.name);
    const isScope = entry.name.startsWith('@');
    const manifest = isScope ? {} : await readPackage(folder).catch((): Package => ({}));
    if (scriptsOf(folder, manifest, INSTALL_SCRIPTS).length > 0)
      found.push(typeof manifest.name === 'string' ? manifest.name : entry.name);
    found.push(...(await dependenciesWithScripts(isScope ? folder : join(folder, 'node_modules'))));
  }
  return found;
}

/** What a folder lists and lacks, as it is now. Nothing installs it in one that is linked or was put there by hand. */
export async function unmetDependencies(extension: ExtensionDescriptor): Promise<string[]> {
  const { folder, isFile, providedPackages = [] } = extension;
  if (isFile) return [];
  const manifest = await readPackage(folder).catch((): Package => ({}));
  const places = createRequire(join(folder, 'index.js')).resolve.paths('a') ?? [];
  const modules = Object.keys(recordAt(manifest, 'dependencies')).filter(
    (name) => !providedPackages.includes(name) && !places.some((it) => existsSync(join(it, name))),
  );
  const { packages } = existsSync(environmentOf(extension).python)
    ? { packages: [] }
    : await requirementsOf(extension, folder);
  return [
    ...(modules.length > 0 ? [`Its npm dependencies are not installed: ${listOf(modules)}.`] : []),
    ...(packages.length > 0
      ? [
          `It has no ".venv", so it finds these Python packages only if this machine has them: ${listOf(packages.map(shownRequirement))}.`,
        ]
      : []),
  ];
}

function scriptsOf(folder: string, manifest: Package, events: readonly string[]): string[] {
  const names = events.filter((event) => event in recordAt(manifest, 'scripts'));
  // npm builds such a package unasked, unless it has a script of its own for that.
  const isBuilt = existsSync(join(folder, 'binding.gyp')) && !names.includes('install');
  return isBuilt ? [...names, 'node-gyp rebuild'] : names;
}

/** Lists of packages below the top, such as a skill's or a server's own. */
async function innerLists(folder: string, project: Project): Promise<string[]> {
  const local = [...project].flatMap(([path, manifest]) => [
    path,
    ...dependenciesOf(manifest).map(([, range]) =>
      posix.join(path, pathIn(range) ?? '', '.').replace(/\/$/, ''),
    ),
  ]);
  const found: string[] = [];
  for (const path of (await listTree(folder, (name) => BESIDE_THE_POINT.test(name))).keys()) {
    const { dir, base } = posix.parse(path);
    if (dir === '') continue;
    if (base === 'requirements.txt' || base === 'pyproject.toml') found.push(path);
    if (base !== 'package.json' || local.includes(dir)) continue;
    const manifest = await readPackage(join(folder, dir)).catch((): Package => ({}));
    if (
      !existsSync(join(folder, dir, 'node_modules')) &&
      Object.keys(recordAt(manifest, 'dependencies')).length > 0
    )
      found.push(path);
  }
  return found;
}

/** A tarball of a repository has none of its submodules, and neither has a plain clone. */
async function emptySubmodules(folder: string): Promise<string[]> {
  const text = (await readFile(join(folder, '.gitmodules'), 'utf8').catch(ignoreIfGone)) ?? '';
  const empty: string[] = [];
  for (const [, path = ''] of text.matchAll(/^[ \t]*path[ \t]*=[ \t]*"?([^"\r\n]*[^"\s])/gm))
    if ((await namesIn(join(folder, path))).length === 0)
      empty.push(`The submodule ${quote(path)} is left out: the source does not hold its files.`);
  return empty;
}
