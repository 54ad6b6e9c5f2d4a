import { hash } from 'node:crypto';
import { basename, dirname, join, sep } from 'node:path';
import { PillionError, reworded } from '../../base/errors.js';
import type { Origin } from '../api.js';
import type { ExtensionDescriptor } from '../../ports/descriptor.js';
import { lint } from '../lint.js';
import { readManifest } from '../../manifest/read-manifest.js';
import { warningsFor } from '../records.js';
import type { Settings } from '../settings.js';
import { denial, validateExtension } from '../validate.js';
import { planNodeDependencies } from './dependencies.js';
import { fetchSource, type Fetched } from './fetch.js';
import { printable, type InstallJob } from './job.js';
import {
  findPlugin,
  holdsMarketplace,
  pluginsIn,
  type Marketplace,
  type MarketplaceEntry,
} from './marketplace.js';
import { completeManifest, dropOthersSkills } from './plugin-manifest.js';
import { needsEnvironment } from './python.js';
import { requirementsOf, shownRequirement, type Requirements } from './requirements.js';
import { needsPlugin, type Wanted } from './source.js';
import { copyTree } from './tree.js';
import { unmetDependencies } from './undone.js';

/** The folder of a staged copy. An extension that is read as having this id takes its id from its folder. */
const COPY = 'pillion-staged-copy';

/** An extension that is ready to be agreed to. */
export interface Staged {
  readonly descriptor: ExtensionDescriptor;
  readonly origin: Origin;
  readonly dependencies: readonly string[];
  /** Fetches npm's, if there are any. Resolves to what that left undone. */
  readonly installDependencies?: () => Promise<string[]>;
  /** For its Python environment, if it needs one. */
  readonly requirements?: Requirements;
  readonly warnings: readonly string[];
  /** What the install leaves out or does not do, a sentence each. */
  readonly undone: readonly string[];
  /** Those of them that could not be fetched. */
  readonly leftOut: readonly string[];
}

/** Fetches, copies and checks. It leaves dependencies for after the consent. */
export async function stage(
  from: Wanted | Marketplace,
  home: string,
  settings: Settings,
  job: InstallJob,
): Promise<Staged> {
  const { wanted, entry } =
    'plugin' in from ? await findPlugin(from, job) : { wanted: from, entry: undefined };
  const fetched = await fetchSource(wanted, job);
  const { workspaceRoot } = settings;
  const files = join(job.staging, COPY);
  const isRemote = wanted.type !== 'folder' && wanted.type !== 'link';
  const shown = isRemote ? fetched.origin.source : fetched.folder;
  job.report('check', 'Checking the files');
  try {
    // Read first where it lies, so that a folder which is no extension is never copied.
    const inPlace = entry
      ? undefined
      : await readManifest(fetched.folder, settings.dialects, { workspaceRoot });
    const staged: Staged =
      inPlace && wanted.type === 'link'
        ? await link(inPlace.descriptor, fetched.origin)
        : await copy({ ...fetched, entry, inPlace: inPlace?.descriptor }, files, home, settings, job);
    const denied = denial(staged.descriptor.id, settings);
    if (denied) throw denied;
    await validateExtension(staged.descriptor, settings);
    const warnings = [
      ...staged.warnings,
      ...staged.undone,
      ...warningsFor(staged.descriptor, staged.origin, settings),
      ...(await lint(staged.descriptor, settings, staged.dependencies, !!staged.requirements)),
    ];
    return { ...staged, warnings: warnings.map((warning) => withoutStaging(warning, files)) };
  } catch (thrown) {
    if (!(thrown instanceof PillionError)) throw thrown;
    if (!entry && thrown.code === 'MANIFEST_NOT_FOUND' && holdsMarketplace(fetched.folder))
      throw needsPlugin(shown, await pluginsIn(fetched.folder));
    // The staging place is gone by the time that anyone reads this.
    const rename = (text: string) =>
      text.replaceAll(files, () => shown).replaceAll(fetched.folder, () => shown);
    const isDeeper = isRemote && thrown.code === 'MANIFEST_NOT_FOUND';
    throw reworded(thrown, {
      message: rename(thrown.message),
      hint: isDeeper ? 'If the extension lies deeper, name its subfolder.' : rename(thrown.hint),
    });
  }
}

export function withoutStaging(text: string, files: string): string {
  return text.replaceAll(files + sep, '');
}

async function link(descriptor: ExtensionDescriptor, origin: Origin): Promise<Staged> {
  const warnings = await unmetDependencies(descriptor);
  return { descriptor, origin, dependencies: [], warnings, undone: [], leftOut: [] };
}

async function copy(
  fetched: Fetched & { readonly entry: MarketplaceEntry | undefined; readonly inPlace?: ExtensionDescriptor },
  files: string,
  home: string,
  settings: Settings,
  job: InstallJob,
): Promise<Staged> {
  const { folder, root, entry, inPlace } = fetched;
  const { workspaceRoot } = settings;
  const copiedFrom = fetched.origin.type === 'folder' ? folder : undefined;
  const copied = await copyTree(
    folder,
    files,
    { isLocal: copiedFrom !== undefined, root, except: home },
    job,
  );
  const read = async () => (await readManifest(files, settings.dialects, { workspaceRoot })).descriptor;
  const hasNoManifest = inPlace?.manifestPath === folder;
  const takesName = inPlace && (hasNoManifest || (await read()).id === COPY);
  const named = takesName
    ? { name: nameOf(fetched, inPlace.id), ...(hasNoManifest && { pillion: { folder: basename(folder) } }) }
    : entry;
  if (entry && holdsMarketplace(files)) await dropOthersSkills(files, entry);
  const completed = named && (await completeManifest(files, named));
  const checksum = completed?.text
    ? `sha256:${hash('sha256', copied.checksum + completed.text)}`
    : copied.checksum;
  const descriptor = await read();

  const node = await planNodeDependencies(descriptor, fetched.origin, copiedFrom, job);
  const python = await requirementsOf(descriptor, copiedFrom);
  const undone = [
    ...fetched.leftOut,
    ...copied.undone,
    ...(completed?.undone ?? []),
    ...node.undone,
    ...python.undone,
  ];
  return {
    descriptor,
    origin: { ...fetched.origin, checksum },
    dependencies: [...node.packages, ...python.packages.map(shownRequirement)],
    installDependencies: node.install,
    requirements: needsEnvironment(descriptor, python) ? python : undefined,
    // npm puts packages of its own in the place of linked ones.
    warnings: [...(node.install ? [] : copied.warnings), ...node.warnings],
    undone: undone.map((sentence) => printable(withoutStaging(sentence, files))),
    leftOut: fetched.leftOut,
  };
}

/** The id that it would have, had a person fetched the source into a folder of the source's name. */
function nameOf({ root, folder, origin }: Fetched, id: string): string {
  const top = basename(root);
  if (
    origin.type === 'folder' ||
    (folder !== root && (dirname(folder) !== root || !id.startsWith(`${top}-`)))
  )
    return id;
  const name = basename(origin.source.replace(/.*:/, '')).replace(
    /\.git$|(?:-v?\d[\d.]*)?\.(?:tgz|tar\.gz|tar)$/i,
    '',
  );
  return folder === root ? name : name + id.slice(top.length);
}
