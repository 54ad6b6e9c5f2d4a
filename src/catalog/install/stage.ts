import { mkdir, symlink } from 'node:fs/promises';
import { dirname, join, resolve, sep } from 'node:path';
import { PillionError } from '../../base/errors.js';
import { resolveFrom, realPathOf, removeTree } from '../../storage/paths.js';
import type { Origin } from '../api.js';
import type { ExtensionDescriptor } from '../../ports/descriptor.js';
import { lint, missesSdk } from '../lint.js';
import { readManifest } from '../../manifest/read-manifest.js';
import { warningsFor } from '../records.js';
import type { Settings } from '../settings.js';
import { denial, validateExtension } from '../validate.js';
import { fetchSource, type Fetched } from './fetch.js';
import type { InstallJob } from './job.js';
import {
  installDependencies,
  missingDependencies,
  readPackage,
  reducePackage,
  withoutAuthorsSdk,
} from './npm.js';
import type { Wanted } from './source.js';
import { copyTree, linkWarning } from './tree.js';

/** An extension that is ready to be agreed to. */
export interface Staged {
  readonly descriptor: ExtensionDescriptor;
  readonly origin: Origin;
  readonly dependencies: readonly string[];
  /** Fetches those, if there are any. */
  readonly installDependencies?: () => Promise<void>;
  readonly warnings: readonly string[];
}

/** Fetches, copies and checks. It leaves dependencies for after the consent. */
export async function stage(
  wanted: Wanted,
  home: string,
  settings: Settings,
  job: InstallJob,
): Promise<Staged> {
  const fetched = await fetchSource(wanted, job);
  const files = join(job.staging, 'files');
  const isRemote = wanted.type !== 'folder' && wanted.type !== 'link';
  job.report('check', 'Checking the files');
  try {
    // Read first where it lies, so that a folder which is no extension is never copied.
    const { descriptor } = await readManifest(fetched.folder, settings.dialects);
    const denied = denial(descriptor.id, settings);
    if (denied) throw denied;
    const staged =
      wanted.type === 'link'
        ? { descriptor, origin: fetched.origin, dependencies: [], warnings: [] }
        : await copy(fetched, files, home, settings, job);
    await validateExtension(staged.descriptor, settings);
    const warnings = [
      ...staged.warnings,
      ...warningsFor(staged.descriptor, staged.origin, settings),
      ...(await lint(staged.descriptor, settings, staged.dependencies)),
    ];
    return { ...staged, warnings: warnings.map((warning) => withoutStaging(warning, files)) };
  } catch (thrown) {
    if (!(thrown instanceof PillionError)) throw thrown;
    // The staging place is gone by the time that anyone reads this.
    const shown = isRemote ? fetched.origin.source : fetched.folder;
    const rename = (text: string) =>
      text.replaceAll(files, () => shown).replaceAll(fetched.folder, () => shown);
    const isDeeper = isRemote && thrown.code === 'MANIFEST_NOT_FOUND';
    throw new PillionError(thrown.code, {
      ...thrown.toJSON(),
      message: rename(thrown.message),
      hint: isDeeper ? 'If the extension lies deeper, name its subfolder.' : rename(thrown.hint),
      cause: thrown.cause,
    });
  }
}

export function withoutStaging(text: string, files: string): string {
  return text.replaceAll(files + sep, '');
}

async function copy(
  fetched: Fetched,
  files: string,
  home: string,
  settings: Settings,
  job: InstallJob,
): Promise<Staged> {
  const copiedFrom = fetched.origin.type === 'folder' ? fetched.folder : undefined;
  const rules = { keepsLinkedPackages: copiedFrom !== undefined, except: home };
  const { checksum, warnings } = await copyTree(fetched.folder, files, rules, job);
  const { descriptor } = await readManifest(files, settings.dialects);
  const written = await readPackage(files);
  const isComplete = missingDependencies(files, written).length === 0;
  const withoutSdk = isComplete ? undefined : withoutAuthorsSdk(files, written, copiedFrom);
  const ownSdk = withoutSdk && sdkSeenFrom(await realPathOf(resolve(process.argv[1] ?? 'index.js')));
  const manifest = withoutSdk && ownSdk ? withoutSdk : written;
  const dependencies = missingDependencies(files, manifest);

  // A folder that found the SDK in the project around it would stop working once it is copied out of that.
  const isStranded = copiedFrom && dependencies.length === 0 && (await missesSdk(descriptor));
  const sdk = ownSdk ?? (isStranded ? sdkSeenFrom(join(copiedFrom, 'index.js')) : undefined);
  const linkSdk = async () => {
    if (sdk === undefined) return;
    const link = join(files, 'node_modules', 'pillion');
    await mkdir(dirname(link), { recursive: true, mode: 0o755 });
    await removeTree(link);
    await symlink(sdk, link, 'junction');
  };
  const sdkWarnings = sdk === undefined ? [] : [linkWarning('node_modules/pillion', sdk)];
  const staged = { descriptor, origin: { ...fetched.origin, checksum }, dependencies };
  if (dependencies.length === 0) {
    await linkSdk();
    return { ...staged, warnings: [...warnings, ...sdkWarnings] };
  }

  const reduced = reducePackage(files, manifest, copiedFrom);
  return {
    ...staged,
    // npm puts packages of its own in the place of linked ones.
    warnings: sdkWarnings,
    installDependencies: () => installDependencies(files, reduced, job).then(linkSdk),
  };
}

function sdkSeenFrom(file: string): string | undefined {
  const found = resolveFrom(file, 'pillion/package.json');
  return found && dirname(found);
}
