import { readdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { FOLDERS_PER_ROOT } from '../../../catalog/candidates.js';
import { asError, readManifest } from '../../../manifest/read-manifest.js';
import type { Import, Imported } from '../../../catalog/settings.js';
import { messageOf } from '../../../base/errors.js';
import type { Dialect } from '../../../ports/dialect.js';
import { isWithin, realPathOf } from '../../../storage/paths.js';
import { hasCode } from '../../../storage/storage-error.js';
import { placesOf, type Place, type ProductizeHomes } from './places.js';
import { enabledInWorkspace, isEnabledForUser, readOrigin } from './records.js';

/** The user's and the workspace's extensions of both applications, as lists for the catalog. */
export function productizeImports(
  workspaceRoot: string,
  homes: ProductizeHomes,
  dialects: readonly Dialect[],
): Import[] {
  const nameOf = rememberingNames(dialects);
  const places = placesOf(homes);

  const ofUser = (place: Place): Import => {
    const path = join(place.home, 'extensions');
    async function read() {
      const found: Imported[] = [];
      for (const folder of await foldersIn(path)) {
        const id = await nameOf(folder);
        if (id === undefined) continue;
        const origin = await readOrigin(place, folder).then(
          (known) => ({ origin: known }),
          (thrown: unknown) => ({ warnings: [`Its origin is not known: ${messageOf(thrown)}`] }),
        );
        found.push({ id, folder, enabled: await isEnabledForUser(place, id), ...origin });
      }
      return found;
    }
    return { path, source: 'user', read };
  };

  const ofWorkspace = (place: Place): Import => {
    const path = join(workspaceRoot, place.dot, 'extensions');
    async function read() {
      const root = await realPathOf(workspaceRoot);
      // Otherwise a repository could point at a folder that was enabled for another.
      const folders = isWithin(await realPathOf(path), root) ? await foldersIn(path) : [];
      if (folders.length === 0) return [];
      const enabled = await enabledInWorkspace(place, root);
      const found: Imported[] = [];
      for (const folder of folders) {
        const id = await nameOf(folder);
        found.push({ id, folder, enabled: id !== undefined && enabled.has(id) });
      }
      return found;
    }
    return { path, source: 'workspace', read };
  };

  return [...places.map(ofUser), ...places.map(ofWorkspace)];
}

/**
 * The records go by the manifest's name. While a manifest is broken or gone, its folder keeps the name that it
 * last had, or goes by its own: it must stay enabled, or a half-saved guard would be taken for a removed one.
 */
function rememberingNames(dialects: readonly Dialect[]) {
  const known = new Map<string, string>();
  return async (folder: string): Promise<string | undefined> => {
    try {
      known.set(folder, (await readManifest(folder, dialects)).descriptor.id);
      return known.get(folder);
    } catch (thrown) {
      const { code, extension } = asError(thrown, folder);
      return known.get(folder) ?? extension ?? (code === 'MANIFEST_NOT_FOUND' ? undefined : basename(folder));
    }
  };
}

/** Links are passed over. */
async function foldersIn(root: string): Promise<string[]> {
  const entries = await readdir(root, { withFileTypes: true }).catch((thrown: unknown) => {
    if (hasCode(thrown, 'ENOENT', 'ENOTDIR')) return [];
    throw thrown;
  });
  if (entries.length > FOLDERS_PER_ROOT) throw new Error(`it has more than ${FOLDERS_PER_ROOT} entries`);
  return entries
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => join(root, name))
    .sort();
}
