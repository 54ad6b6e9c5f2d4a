import { existsSync } from 'node:fs';
import { mkdir, symlink } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { mainFile } from '../../base/executable.js';
import type { ExtensionDescriptor } from '../../ports/descriptor.js';
import { isWithin, realPathOf, removeTree, resolveFrom } from '../../storage/paths.js';
import type { Origin } from '../api.js';
import { missesSdk } from '../lint.js';
import type { InstallJob } from './job.js';
import { installDependencies, lockfileOf } from './npm.js';
import {
  dependenciesOf,
  missingDependencies,
  namesAuthorsSdk,
  pathIn,
  readPackage,
  readProject,
  reduceProject,
  without,
  type Project,
} from './package.js';
import { copyTree, linkWarning } from './tree.js';
import { scriptsNotRun, undoneIn, unusedByNpm } from './undone.js';

/** What is to become of the npm dependencies of a staged copy. */
export interface NodePlan {
  /** As `name@range`. */
  readonly packages: readonly string[];
  readonly warnings: readonly string[];
  readonly undone: readonly string[];
  /** Fetches the packages, if there are any. Resolves to what that left undone. */
  readonly install?: () => Promise<string[]>;
}

/** @param copiedFrom The user's own folder, if that is the source. */
export async function planNodeDependencies(
  extension: ExtensionDescriptor,
  origin: Origin,
  copiedFrom: string | undefined,
  job: InstallJob,
): Promise<NodePlan> {
  const { folder, providedPackages: provided = [] } = extension;
  const written = without(await readProject(folder), provided);
  const manifest = written.get('.') ?? {};
  const isComplete =
    missingDependencies(folder, written).length === 0 || (await copyVendored(folder, written, job));
  const ownSdk =
    !isComplete && namesAuthorsSdk(folder, manifest, copiedFrom)
      ? sdkSeenFrom(await realPathOf(resolve(mainFile() ?? 'index.js')))
      : undefined;
  const project = ownSdk ? without(written, ['pillion']) : written;
  const packages = missingDependencies(folder, project);

  // A folder that found the SDK in the project around it would stop working once it is copied out of that.
  const isStranded = copiedFrom && packages.length === 0 && (await missesSdk(extension));
  const sdk = ownSdk ?? (isStranded ? sdkSeenFrom(join(copiedFrom, 'index.js')) : undefined);
  const linkSdk = async () => {
    if (sdk === undefined) return;
    const link = join(folder, 'node_modules', 'pillion');
    await mkdir(dirname(link), { recursive: true, mode: 0o755 });
    await removeTree(link);
    await symlink(sdk, link, 'junction');
  };
  const warnings = sdk === undefined ? [] : [linkWarning('node_modules/pillion', sdk)];
  const undone = await undoneIn(folder, project, origin);
  if (packages.length === 0) {
    await linkSdk();
    return { packages, warnings, undone };
  }

  const reduced = reduceProject(folder, project, copiedFrom);
  const lockfile = await lockfileOf(folder, project);
  undone.push(
    ...unusedByNpm(folder, manifest, !!lockfile),
    ...(lockfile?.withScripts ?? []).map(scriptsNotRun),
  );
  const install = async () => {
    const withScripts = await installDependencies(
      folder,
      reduced,
      { lockfile: lockfile?.text, provided },
      job,
    );
    await linkSdk();
    return withScripts.map(scriptsNotRun);
  };
  return { packages, warnings, undone, install };
}

/**
 * If every dependency is a folder of the extension's that needs nothing itself, copies those to `node_modules`. So
 * what `pillion init` writes needs neither npm nor a link.
 */
async function copyVendored(folder: string, project: Project, job: InstallJob): Promise<boolean> {
  if (project.size > 1) return false;
  const modules = join(folder, 'node_modules');
  const copies: [from: string, to: string][] = [];
  for (const [name, range] of dependenciesOf(project.get('.') ?? {})) {
    const [from, to] = [
      await realPathOf(resolve(folder, pathIn(range) ?? '.')),
      await realPathOf(join(modules, name)),
    ];
    const isPlain =
      isWithin(from, folder) && from !== folder && !isWithin(from, modules) && isWithin(to, modules);
    if (!isPlain || to === modules || !existsSync(join(from, 'package.json'))) return false;
    const vendored = await readPackage(from);
    if (dependenciesOf(vendored).length > 0 || 'scripts' in vendored || 'bin' in vendored) return false;
    // So the copies come to no more than the source.
    if (copies.some(([other]) => isWithin(from, other) || isWithin(other, from))) return false;
    if (!existsSync(to)) copies.push([from, to]);
  }
  for (const [from, to] of copies) {
    await mkdir(dirname(to), { recursive: true, mode: 0o755 });
    await copyTree(from, to, { isLocal: false, root: folder }, job);
  }
  return true;
}

function sdkSeenFrom(file: string): string | undefined {
  const found = resolveFrom(file, 'pillion/package.json');
  return found && dirname(found);
}
