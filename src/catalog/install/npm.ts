import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rename, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { isRecord } from '../../protocol/json.js';
import { plainText } from '../../protocol/plain-text.js';
import { isWithin, removeTree } from '../../storage/paths.js';
import { readManifestText } from '../manifest-text.js';
import { fetchFailed, refused, type InstallJob } from './job.js';
import { runProgram } from './program.js';
import type { Wanted } from './source.js';

const QUIET = ['--ignore-scripts', '--no-audit', '--no-fund', '--no-update-notifier', '--loglevel=error'];
/**
 * npm 10 runs `prepare` of a git or `file:` dependency in spite of the flag. As its shell, `true` runs
 * nothing. The path is whole, since a script's PATH begins with the package's own programs.
 */
const NO_SHELL =
  process.platform === 'win32'
    ? {}
    : { npm_config_script_shell: existsSync('/usr/bin/true') ? '/usr/bin/true' : '/bin/true' };
const DEPENDENCY_FIELDS = ['peerDependencies', 'dependencies', 'optionalDependencies'];

export type Package = Record<string, unknown>;

/** Downloads a package with the user's own npm, and so with their registry and credentials. */
export async function packPackage({ source, ref = 'latest' }: Wanted, job: InstallJob): Promise<string> {
  const folder = join(job.staging, 'packed');
  await mkdir(folder);
  const doing = `The package ${source}@${ref} could not be fetched`;
  await npm(['pack', `--pack-destination=${folder}`, '--', `${source}@${ref}`], folder, doing, job);
  const tarball = (await readdir(folder)).find((name) => name.endsWith('.tgz'));
  if (tarball === undefined) throw fetchFailed(`${doing}: npm wrote no tarball.`, 'Check your npm settings.');
  return join(folder, tarball);
}

export async function readPackage(folder: string): Promise<Package> {
  const path = join(folder, 'package.json');
  if (!existsSync(path)) return {};
  const text = await readManifestText(path);
  try {
    const value: unknown = JSON.parse(text);
    if (isRecord(value)) return value;
  } catch {
    // Refused below.
  }
  throw refused("The extension's package.json is not a JSON object.", 'Correct it, or tell its author.');
}

/** Its production dependencies as `name@range`, or none when it has brought them along. */
export function missingDependencies(folder: string, manifest: Package): string[] {
  const peers = recordAt(manifest, 'peerDependenciesMeta');
  const optional = recordAt(manifest, 'optionalDependencies');
  const all = Object.entries(
    Object.assign({}, ...DEPENDENCY_FIELDS.map((field) => recordAt(manifest, field))) as Package,
  ).filter(([name]) => name in recordAt(manifest, 'dependencies') || !recordAt(peers, name).optional);
  const isThere = ([name]: [string, unknown]) =>
    existsSync(join(folder, 'node_modules', name in optional ? '' : name));
  return all.every(isThere) ? [] : all.map(([name, range]) => plainText(`${name}@${String(range)}`));
}

/** The path that a dependency's range names, if that lies outside the folder. */
function outsidePath(range: unknown, folder: string): string | undefined {
  const path = typeof range === 'string' ? /^(?:file:|(?=\.\.?\/))(.*)/.exec(range)?.[1] : undefined;
  return path === undefined || isWithin(resolve(folder, path), folder) ? undefined : path;
}

/** Without its dependency on the SDK, if that is a path on its author's machine, as `pillion init` writes it. */
export function withoutAuthorsSdk(
  folder: string,
  manifest: Package,
  origin: string | undefined,
): Package | undefined {
  const { pillion, ...dependencies } = recordAt(manifest, 'dependencies');
  const path = outsidePath(pillion, folder);
  if (path === undefined || (origin !== undefined && existsSync(resolve(origin, path)))) return undefined;
  return { ...manifest, dependencies };
}

/**
 * The package.json that npm gets to see, with the production dependencies alone.
 *
 * @param origin The folder that this one is a copy of, from which its `file:` dependencies are meant.
 */
export function reducePackage(folder: string, manifest: Package, origin: string | undefined): Package {
  const rebase = (range: unknown) => {
    const path = outsidePath(range, folder);
    if (path === undefined) return range;
    if (origin !== undefined) return `file:${resolve(origin, path)}`;
    throw refused(
      `The dependency ${path} lies outside the extension.`,
      'Its author has to publish or bundle it.',
    );
  };
  const reduced: Package = {
    overrides: manifest.overrides,
    peerDependenciesMeta: manifest.peerDependenciesMeta,
  };
  for (const field of DEPENDENCY_FIELDS) {
    const ranges = Object.entries(recordAt(manifest, field)).map(([name, range]) => [name, rebase(range)]);
    reduced[field] = Object.fromEntries(ranges);
  }
  return reduced;
}

/** npm does not see the extension's `.npmrc`, which could name a program for it to run. */
export async function installDependencies(folder: string, reduced: Package, job: InstallJob): Promise<void> {
  const [path, original] = [join(folder, 'package.json'), join(job.staging, 'package.json.original')];
  await rename(path, original);
  await writeFile(path, JSON.stringify(reduced));
  await removeTree(join(folder, '.npmrc'));
  await dropLinkedPackages(folder);
  const args = ['install', '--omit=dev', '--no-save', '--install-links'];
  await npm(args, folder, "The extension's dependencies could not be installed", job);
  await rename(original, path);
}

/** npm would follow a link in `node_modules`, and a lockfile's record of one, into the folder that it points to. */
async function dropLinkedPackages(folder: string): Promise<void> {
  const lockfile = join(folder, 'package-lock.json');
  if (/"link":\s*true|"file:/.test(await readFile(lockfile, 'utf8').catch(() => '')))
    await removeTree(lockfile);
  const modules = join(folder, 'node_modules');
  const prune = async (parent: string) => {
    for (const entry of await readdir(parent, { withFileTypes: true }).catch(() => [])) {
      if (entry.isSymbolicLink()) await removeTree(join(parent, entry.name));
      else if (parent === modules && entry.name.startsWith('@')) await prune(join(parent, entry.name));
    }
  };
  await prune(modules);
}

function npm(
  [verb = '', ...args]: readonly string[],
  cwd: string,
  doing: string,
  job: InstallJob,
): Promise<string> {
  // The prefix keeps npm from taking a folder above for the project. The others undo what `npm run` passes down.
  const place = [`--prefix=${cwd}`, '--global=false', '--workspaces=false', '--dry-run=false'];
  const env = { ...process.env, npm_config_ignore_scripts: 'true', ...NO_SHELL };
  const hint = 'Check the name and the version, and that npm can reach your registry.';
  return runProgram('npm', [verb, ...QUIET, ...place, ...args], { cwd, env, doing, hint }, job);
}

function recordAt(record: Package, field: string): Package {
  const value = record[field];
  return isRecord(value) ? value : {};
}
