import { existsSync } from 'node:fs';
import { lstat, mkdir, readdir, readFile, rename, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { attempt } from '../../base/errors.js';
import { isRecord } from '../../base/json.js';
import { decodeText } from '../../base/text.js';
import { ignoreIfGone, removeTree } from '../../storage/paths.js';
import { fetchFailed, refused, type InstallJob } from './job.js';
import { withoutScripts } from './no-scripts.js';
import { recordAt, type Package, type Project } from './package.js';
import { gitEnvironment, runProgram } from './program.js';
import type { Wanted } from './source.js';
import { dependenciesWithScripts } from './undone.js';

const QUIET = ['--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'];
/** As variables, these also reach the npm that npm runs in a git dependency. */
const INHERITED = { npm_config_ignore_scripts: 'true', npm_config_update_notifier: 'false' };

/** Downloads a package with the user's own npm, and so with their registry and credentials. */
export async function packPackage(
  { source, ref = 'latest', registry }: Wanted,
  job: InstallJob,
): Promise<string> {
  const folder = await createProject('packed', {}, job);
  const doing = `The package ${source}@${ref} could not be fetched`;
  // The user's registry for a scope outranks the general one.
  const keys = ['registry', ...(source.startsWith('@') ? [`${source.split('/')[0]}:registry`] : [])];
  const from = registry ? keys.map((key) => `--${key}=${registry}`) : [];
  await npm(['pack', `--pack-destination=${folder}`, ...from, '--', `${source}@${ref}`], folder, doing, job);
  const tarball = (await readdir(folder)).find((name) => name.endsWith('.tgz'));
  if (tarball === undefined) throw fetchFailed(`${doing}: npm wrote no tarball.`, 'Check your npm settings.');
  return join(folder, tarball);
}

/**
 * npm works in a folder of its own. In the extension's, a file could set its options, or choose which npm runs.
 * Resolves to the packages whose install scripts were not run.
 */
export async function installDependencies(
  folder: string,
  reduced: Project,
  { lockfile, provided }: { readonly lockfile: string | undefined; readonly provided: readonly string[] },
  job: InstallJob,
): Promise<string[]> {
  const root = reduced.get('.') ?? {};
  // A dependency may name a provided package too. An empty one takes its place while npm works.
  const standIns: Package = {};
  for (const name of provided)
    standIns[name] = `file:${await createProject(`provided-${name}`, { name, version: '0.0.0' }, job)}`;
  const project = await createProject(
    'dependencies',
    {
      ...root,
      dependencies: { ...recordAt(root, 'dependencies'), ...standIns },
      overrides: { ...recordAt(root, 'overrides'), ...standIns },
    },
    job,
  );
  const workspaces = [...reduced].filter(([path]) => path !== '.');
  for (const [path, manifest] of workspaces) await createProject(join('dependencies', path), manifest, job);
  if (lockfile !== undefined) await writeFile(join(project, 'package-lock.json'), lockfile);
  const [own, npms] = [join(folder, 'node_modules'), join(project, 'node_modules')];
  if ((await lstat(own).catch(ignoreIfGone))?.isDirectory()) await rename(own, npms);
  await dropLinkedPackages(npms);

  const doing = "The extension's dependencies could not be installed";
  // npm runs itself again in a git dependency, whose `.npmrc` could name another program. A variable outranks that.
  const env = { npm_config_git: await npm(['config', 'get', 'git', '--json=false'], project, doing, job) };
  const all = workspaces.length > 0 ? ['--workspaces=true', '--include-workspace-root'] : [];
  await npm(['install', '--omit=dev', '--no-save', '--install-links', ...all], project, doing, job, env);
  for (const name of provided) await removeTree(join(npms, name));

  const withScripts: string[] = [];
  // npm links a workspace by a relative path, which in the extension's folder leads to the real one.
  for (const path of reduced.keys()) {
    const modules = join(folder, path, 'node_modules');
    await removeTree(modules);
    await rename(join(project, path, 'node_modules'), modules).catch(ignoreIfGone);
    withScripts.push(...(await dependenciesWithScripts(modules)));
  }
  return withScripts;
}

/** Its package.json keeps npm from taking a folder above for the project. `--prefix` would also move the global settings. */
async function createProject(name: string, manifest: Package, job: InstallJob): Promise<string> {
  const project = join(job.staging, name);
  await mkdir(project, { recursive: true });
  await writeFile(join(project, 'package.json'), JSON.stringify(manifest));
  return project;
}

/** The versions and hashes that the extension has locked. Which registry has them is the user's setting. */
export async function lockfileOf(folder: string, project: Project) {
  const path = ['npm-shrinkwrap.json', 'package-lock.json']
    .map((name) => join(folder, name))
    .find(existsSync);
  if (path === undefined) return undefined;
  const text = await decodeText(await readFile(path)).catch(() => '');
  const isAddress = (key: string, value: unknown) => key === 'resolved' && /^https?:/i.test(String(value));
  const locked: unknown = attempt(() =>
    JSON.parse(text, (key, value) => (isAddress(key, value) ? undefined : value)),
  );
  if (!isRecord(locked))
    throw refused(`The extension's ${basename(path)} is not JSON.`, 'Correct it, or tell its author.');

  // npm would follow a record of a link into the folder that it points to. Without the record it finds its own way.
  const packages = recordAt(locked, 'packages');
  const kept = Object.keys(packages).filter((place) => {
    const { link, resolved } = recordAt(packages, place);
    const owner = place.replace(/\/?node_modules\/.*/, '') || '.';
    const isOwn = project.has(owner) && !place.split(/[\\/]/).includes('..');
    return isOwn && (link ? project.has(String(resolved)) : !String(resolved).startsWith('file:'));
  });
  const isOld = !('packages' in locked);
  if (isOld && /"file:/.test(JSON.stringify(locked))) return undefined;
  const usable = {
    lockfileVersion: 3,
    packages: Object.fromEntries(kept.map((place) => [place, packages[place]])),
  };
  const withScripts = kept.filter((place) => {
    const { hasInstallScript, dev, optional } = recordAt(packages, place);
    return place.includes('node_modules/') && hasInstallScript && !dev && !optional;
  });
  return {
    text: JSON.stringify(isOld ? locked : usable),
    withScripts: withScripts.map((place) => place.replace(/.*node_modules\//, '')),
  };
}

/** npm would follow a link in `node_modules`, too. */
async function dropLinkedPackages(modules: string, parent = modules): Promise<void> {
  for (const entry of await readdir(parent, { withFileTypes: true }).catch(() => [])) {
    if (entry.isSymbolicLink()) await removeTree(join(parent, entry.name));
    else if (parent === modules && entry.name.startsWith('@'))
      await dropLinkedPackages(modules, join(parent, entry.name));
  }
}

async function npm(
  [verb = '', ...args]: readonly string[],
  project: string,
  doing: string,
  job: InstallJob,
  settings: NodeJS.ProcessEnv = {},
): Promise<string> {
  // These undo what `npm run` passes down, and keep npm from looking above for a monorepo.
  const place = ['--global=false', '--workspaces=false', '--dry-run=false'];
  const env = await withoutScripts({ ...gitEnvironment(), ...INHERITED, ...settings }, job);
  const hint = 'Check the name and the version, and that npm can reach your registry.';
  return runProgram('npm', [verb, ...QUIET, ...place, ...args], { cwd: project, env, doing, hint }, job);
}
