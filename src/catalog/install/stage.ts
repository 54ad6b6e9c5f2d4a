import { mkdir, symlink } from 'node:fs/promises';
import { dirname, join, sep } from 'node:path';
import { PillionError } from '../../protocol/errors.js';
import type { Origin } from '../api.js';
import type { ExtensionDescriptor } from '../descriptor.js';
import { lint, missesSdk, resolveFrom } from '../lint.js';
import { readManifest } from '../read-manifest.js';
import { warningsFor } from '../records.js';
import type { Settings } from '../settings.js';
import { denial, validateExtension } from '../validate.js';
import { fetchSource, type Fetched } from './fetch.js';
import type { Job } from './job.js';
import { missingDependencies, readPackage } from './npm.js';
import type { Wanted } from './source.js';
import { copyTree, linkWarning } from './tree.js';

/** An extension that is ready to be agreed to. */
export interface Staged {
  readonly descriptor: ExtensionDescriptor;
  readonly origin: Origin;
  /** The local folder that it is a copy of. */
  readonly copiedFrom?: string;
  readonly dependencies: readonly string[];
  readonly warnings: readonly string[];
}

/** Fetches, copies and checks. It leaves dependencies for after the consent. */
export async function stage(wanted: Wanted, home: string, settings: Settings, job: Job): Promise<Staged> {
  const fetched = await fetchSource(wanted, job);
  const files = join(job.staging, 'files');
  const isRemote = wanted.type !== 'folder' && wanted.type !== 'link';
  job.report('check', 'Checking the files');
  try {
    // Read first where it lies, so that a folder which is no extension is never copied.
    const { descriptor } = await readManifest(fetched.folder, settings.formats);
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
  job: Job,
): Promise<Staged> {
  const copiedFrom = fetched.origin.type === 'folder' ? fetched.folder : undefined;
  const rules = { keepsLinkedPackages: copiedFrom !== undefined, except: home };
  const { checksum, warnings } = await copyTree(fetched.folder, files, rules, job);
  const { descriptor } = await readManifest(files, settings.formats);
  const dependencies = missingDependencies(files, await readPackage(files));
  const staged = { descriptor, origin: { ...fetched.origin, checksum }, copiedFrom, dependencies };
  // npm puts packages of its own in the place of linked ones.
  if (dependencies.length > 0) return { ...staged, warnings: [] };

  // A folder that found the SDK in the project around it would stop working once it is copied out of that.
  const around = copiedFrom && resolveFrom(join(copiedFrom, 'index.js'), 'pillion/package.json');
  if (!around || !(await missesSdk(descriptor))) return { ...staged, warnings };
  const sdk = dirname(around);
  await mkdir(join(files, 'node_modules'), { recursive: true, mode: 0o755 });
  await symlink(sdk, join(files, 'node_modules', 'pillion'), 'junction');
  return { ...staged, warnings: [...warnings, linkWarning('node_modules/pillion', sdk)] };
}
