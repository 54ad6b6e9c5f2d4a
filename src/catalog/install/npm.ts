import { existsSync } from 'node:fs';
import { lstat, mkdir, readdir, readFile, rename, writeFile } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { attempt } from '../../base/errors.js';
import { isRecord } from '../../base/json.js';
import { plainText } from '../../base/plain-text.js';
import { decodeText } from '../../base/text.js';
import { ignoreIfGone, isWithin, removeTree } from '../../storage/paths.js';
import { readManifestText } from '../../manifest/manifest-text.js';
import { gitEnvironment } from './git.js';
import { fetchFailed, refused, type InstallJob } from './job.js';
import { runProgram } from './program.js';
import type { Wanted } from './source.js';

const QUIET = ['--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'];
/** As variables, these also reach the npm that npm runs in a git dependency. */
const INHERITED = { npm_config_ignore_scripts: 'true', npm_config_update_notifier: 'false' };
/**
 * npm 10 runs `prepare` of a git or `file:` dependency in spite of the flag. As its shell, `true` runs
 * nothing. The path is whole, since a script's PATH begins with the package's own programs.
 */
const NO_SHELL =
  process.platform === 'win32'
    ? {}
    : { npm_config_script_shell: existsSync('/usr/bin/true') ? '/usr/bin/true' : '/bin/true' };
const PATH_RANGE = /^(?:file:|(?=\.\.?\/|\w[^:]*\.(?:tgz|tar\.gz|tar)$))(.*)/;
const DEPENDENCY_FIELDS = ['peerDependencies', 'dependencies', 'optionalDependencies'];

export type Package = Record<string, unknown>;

/** Downloads a package with the user's own npm, and so with their registry and credentials. */
export async function packPackage({ source, ref = 'latest' }: Wanted, job: InstallJob): Promise<string> {
  const folder = await createProject('packed', {}, job);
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
  const value = attempt((): unknown => JSON.parse(text));
  if (isRecord(value)) return value;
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

/** The path that a dependency's range names, if it names one. */
function pathIn(range: unknown): string | undefined {
  return typeof range === 'string' ? PATH_RANGE.exec(range)?.[1] : undefined;
}

/** The same, if that lies outside the folder. */
function outsidePath(range: unknown, folder: string): string | undefined {
  const path = pathIn(range);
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
  const rebase = (range: unknown): unknown => {
    if (isRecord(range))
      return Object.fromEntries(Object.entries(range).map(([name, it]) => [name, rebase(it)]));
    const path = pathIn(range);
    if (path === undefined) return range;
    if (isWithin(resolve(folder, path), folder)) return `file:${resolve(folder, path)}`;
    if (origin !== undefined) return `file:${resolve(origin, path)}`;
    throw refused(
      `The dependency ${path} lies outside the extension.`,
      'Its author has to publish or bundle it.',
    );
  };
  const reduced: Package = {
    overrides: rebase(manifest.overrides),
    peerDependenciesMeta: manifest.peerDependenciesMeta,
  };
  for (const field of DEPENDENCY_FIELDS) reduced[field] = rebase(recordAt(manifest, field));
  return reduced;
}

/** npm works in a folder of its own. In the extension's, a file could set its options, or choose which npm runs. */
export async function installDependencies(folder: string, reduced: Package, job: InstallJob): Promise<void> {
  const project = await createProject('dependencies', reduced, job);
  const lockfile = await lockfileOf(folder);
  if (lockfile !== undefined) await writeFile(join(project, 'package-lock.json'), lockfile);
  const [own, npms] = [join(folder, 'node_modules'), join(project, 'node_modules')];
  if ((await lstat(own).catch(ignoreIfGone))?.isDirectory()) await rename(own, npms);
  await dropLinkedPackages(npms);

  const doing = "The extension's dependencies could not be installed";
  // npm runs itself again in a git dependency, whose `.npmrc` could name another program. A variable outranks that.
  const env = { npm_config_git: await npm(['config', 'get', 'git', '--json=false'], project, doing, job) };
  await npm(['install', '--omit=dev', '--no-save', '--install-links'], project, doing, job, env);
  await removeTree(own);
  await rename(npms, own).catch(ignoreIfGone);
}

/** Its package.json keeps npm from taking a folder above for the project. `--prefix` would also move the global settings. */
async function createProject(name: string, manifest: Package, job: InstallJob): Promise<string> {
  const project = join(job.staging, name);
  await mkdir(project);
  await writeFile(join(project, 'package.json'), JSON.stringify(manifest));
  return project;
}

/** The versions and hashes that the extension has locked. Which registry has them is the user's setting. */
async function lockfileOf(folder: string): Promise<string | undefined> {
  const path = ['npm-shrinkwrap.json', 'package-lock.json']
    .map((name) => join(folder, name))
    .find(existsSync);
  if (path === undefined) return undefined;
  const text = await decodeText(await readFile(path)).catch(() => '');
  // npm would follow a record of a link into the folder that it points to.
  if (/"link":\s*true|"file:/.test(text)) return undefined;
  const isAddress = (key: string, value: unknown) => key === 'resolved' && /^https?:/i.test(String(value));
  const locked: unknown = attempt(() =>
    JSON.parse(text, (key, value) => (isAddress(key, value) ? undefined : value)),
  );
  if (locked !== undefined) return JSON.stringify(locked);
  throw refused(`The extension's ${basename(path)} is not JSON.`, 'Correct it, or tell its author.');
}

/** npm would follow a link in `node_modules`, too. */
async function dropLinkedPackages(modules: string, parent = modules): Promise<void> {
  for (const entry of await readdir(parent, { withFileTypes: true }).catch(() => [])) {
    if (entry.isSymbolicLink()) await removeTree(join(parent, entry.name));
    else if (parent === modules && entry.name.startsWith('@'))
      await dropLinkedPackages(modules, join(parent, entry.name));
  }
}

function npm(
  [verb = '', ...args]: readonly string[],
  project: string,
  doing: string,
  job: InstallJob,
  settings: NodeJS.ProcessEnv = {},
): Promise<string> {
  // These undo what `npm run` passes down, and keep npm from looking above for a monorepo.
  const place = ['--global=false', '--workspaces=false', '--dry-run=false'];
  const env = { ...gitEnvironment(), ...INHERITED, ...NO_SHELL, ...settings };
  const hint = 'Check the name and the version, and that npm can reach your registry.';
  return runProgram('npm', [verb, ...QUIET, ...place, ...args], { cwd: project, env, doing, hint }, job);
}

function recordAt(record: Package, field: string): Package {
  const value = record[field];
  return isRecord(value) ? value : {};
}
