import { readdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { byCodeUnit } from '../base/collections.js';
import { PillionError, toPillionError } from '../base/errors.js';
import { isWithin, realPathOf, tryStat } from '../storage/paths.js';
import { hasCode } from '../storage/storage-error.js';
import type { Source } from './api.js';
import type { Install, LedgerContent } from './ledger.js';
import type { Import, Imported, Settings } from './settings.js';

/** A folder that may be an extension. */
export interface Found {
  /** The real path. */
  readonly folder: string;
  readonly source: Source;
  /** Of its choice in the ledger. */
  readonly key: string;
  /** What the list that names it calls it. */
  readonly listedId?: string;
  readonly install?: Install;
  /** What the application that installed it says of it. */
  readonly imported?: Imported;
  readonly isOnByDefault?: boolean;
  /** It is a config file, and `folder` is its path. */
  readonly isFile?: boolean;
  /** Why it is not even read. */
  readonly error?: PillionError;
  /** It stands for a whole source that cannot be read, and that may hold something enabled. */
  readonly hidesEnabled?: boolean;
}

export const FOLDERS_PER_ROOT = 10_000;

const isConfigFile = (path: string) => /\.(?:jsonc?|toml)$/i.test(path);

export const installedFolder = (home: string, copy = '') => join(home, 'installed', copy);

export function keyOf({ id, copy, origin }: Install): string {
  return copy === undefined ? origin.source : `installed/${id.toLowerCase()}`;
}

/**
 * Each real folder once. Within a source, the earlier has precedence.
 *
 * @param hosted The folders that a host runs now.
 */
export async function findCandidates(
  settings: Settings,
  ledger: LedgerContent,
  hosted: readonly string[],
): Promise<Found[]> {
  const scanAll = (source: keyof Settings['roots']) =>
    settings.roots[source].map((root) => scan(root, source, settings, ledger, hosted));
  const home = await realPathOf(settings.home);
  const installs = ledger.installs.map((install): Found => ({
    folder: install.copy === undefined ? install.origin.source : installedFolder(home, install.copy),
    source: 'user',
    key: keyOf(install),
    listedId: install.id,
    install,
  }));
  // The workspace comes last, so that a link in a repository cannot change what another folder counts as.
  const lists = await Promise.all([
    Promise.resolve(installs),
    ...scanAll('bundled'),
    ...scanAll('configured'),
    ...scanAll('user'),
    ...settings.imports.map(readImport),
    ...scanAll('workspace'),
  ]);
  const found = new Map<string, Found>();
  for (const each of lists.flat()) if (!found.has(each.folder)) found.set(each.folder, each);
  return [...found.values()];
}

async function scan(
  given: string,
  source: Source,
  settings: Settings,
  ledger: LedgerContent,
  hosted: readonly string[],
): Promise<Found[]> {
  const root = await realPathOf(given);
  const candidate = (folder: string, name: string): Found =>
    source === 'bundled'
      ? { folder, source, key: `bundled/${name}`, isOnByDefault: true }
      : { folder, source, key: folder };
  // Otherwise a repository could point at a folder that was enabled for another, and have it run here.
  const workspace = source === 'workspace' && isWithin(given, settings.workspaceRoot);
  const bounds = workspace ? await realPathOf(settings.workspaceRoot) : undefined;
  const leaves = (real: string) => bounds !== undefined && !isWithin(real, bounds);
  const isBelow = (folder: string) => folder !== root && isWithin(folder, root);
  const holdsEnabled = () =>
    hosted.some(isBelow) ||
    Object.entries(ledger.choices).some(([key, { enabled }]) => enabled && isBelow(key));
  if (leaves(root)) return [{ ...candidate(given, ''), error: linkLeaves(given) }];
  if (isConfigFile(given) && (await tryStat(root))?.isFile())
    return [{ ...candidate(root, basename(given)), isFile: true }];

  try {
    const entries = await readdir(root, { withFileTypes: true });
    const manifests = settings.dialects.flatMap((dialect) => dialect.manifests);
    const isExtension = root in ledger.choices || entries.some(({ name }) => manifests.includes(name));
    if (source === 'configured' && isExtension) return [candidate(root, '')];
    if (entries.length > FOLDERS_PER_ROOT) throw new Error(`it has more than ${FOLDERS_PER_ROOT} entries`);

    const found: Found[] = [];
    for (const entry of entries.sort((a, b) => byCodeUnit(a.name, b.name))) {
      if (entry.name.startsWith('.') || entry.name === 'node_modules') continue;
      const path = join(root, entry.name);
      if (entry.isDirectory()) found.push(candidate(path, entry.name));
      if (!entry.isSymbolicLink() || (await tryStat(path))?.isFile()) continue;
      const target = await realPathOf(path);
      found.push(
        leaves(target)
          ? { ...candidate(path, entry.name), error: linkLeaves(path) }
          : candidate(target, entry.name),
      );
    }
    return found;
  } catch (thrown) {
    // Some tools leave a file where others have a folder, such as `.codex`.
    if (!hasCode(thrown, 'ENOENT') && !(isConfigFile(given) && hasCode(thrown, 'ENOTDIR')))
      return [unreadable(root, source, thrown, source === 'bundled' || holdsEnabled())];
    // A place that the application names does not vanish on purpose: it is being upgraded, or is not mounted.
    if ((source === 'bundled' || source === 'configured') && holdsEnabled())
      return [unreadable(root, source, thrown, true)];
    return source === 'configured' ? [candidate(root, '')] : [];
  }
}

async function readImport(list: Import): Promise<Found[]> {
  const { path, source = 'imported' } = list;
  try {
    return await Promise.all(
      (await list.read()).map(async (imported): Promise<Found> => {
        const folder = await realPathOf(imported.folder);
        return {
          folder,
          source,
          key: folder,
          listedId: imported.id,
          imported,
          isOnByDefault: imported.enabled,
        };
      }),
    );
  } catch (thrown) {
    return [unreadable(path, source, thrown, true)];
  }
}

function unreadable(path: string, source: Source, thrown: unknown, hidesEnabled: boolean): Found {
  const error = toPillionError(thrown, 'FILES_UNREADABLE', {
    doing: `The ${source} extensions in ${path} cannot be listed`,
    hint: 'Check what is at that path, and that the host may read it.',
  });
  return { folder: path, source, key: path, error, hidesEnabled };
}

function linkLeaves(path: string): PillionError {
  return new PillionError('UNSAFE_FILES', {
    message: `${path} leads out of the workspace through a link.`,
    hint: 'To run the folder where it is, install it as a link.',
  });
}
