import type { Stats } from 'node:fs';
import { mkdir, readFile } from 'node:fs/promises';
import { join, relative, resolve, sep } from 'node:path';
import * as z from 'zod/mini';
import { Semaphore } from '../../base/semaphore.js';
import { mapInSlices } from '../../base/slices.js';
import { decodeText } from '../../base/text.js';
import { lockFile } from '../../storage/file-lock.js';
import { LockedFile, syncFolder } from '../../storage/locked-file.js';
import { ignoreIfGone } from '../../storage/paths.js';
import { StorageError, unlessMissing } from '../../storage/storage-error.js';
import { decodeVersioned, parserOf } from '../../storage/versioned-file.js';
import { isCode } from '../code/files.js';
import { sourceOfOrigin } from '../data/source.js';
import type { ExtensionDescriptor } from '../../ports/descriptor.js';
import { digestOf, listTree, OPEN_FILES } from '../../manifest/digests.js';
import { entryFiles, fileSetOf } from '../../manifest/file-set.js';
import { Fingerprinter } from '../../manifest/fingerprint.js';
import type { Install } from '../ledger.js';

const FORMAT_VERSION = 1;

/** For a digest: the file was installed, but its content from then is lost. */
export const UNKNOWN = 'unknown';

/** By path. These are lists, since a file may be called `__proto__`. */
const stamps = z.array(z.tuple([z.string(), z.string()]));

const schema = z.object({
  id: z.string(),
  source: z.string(),
  /** What the install put there: each path, its digest, and its size and time. */
  files: z.array(z.tuple([z.string(), z.string(), z.string()])),
  /** Its manifest, and the files that its command line names. */
  entries: z.array(z.string()),
  /** By earlier copy, the files that it has taken over from that, each as it was then. */
  received: z.record(z.string(), stamps),
  /** `kept`: what the extension made lies in `kept`, for a later install. `done`: nothing is left to save. */
  state: z.optional(z.enum(['kept', 'done'])),
});

const parse = parserOf(schema, 'inventory');

/** Tells what an install put in a folder from what the extension has made there. */
export type Inventory = z.output<typeof schema>;

export const inventoryPath = (home: string, copy: string) => join(home, 'inventories', `${copy}.json`);

/** `undefined` if there is none. A corrupt one counts as none, by which every file is kept. */
export async function readInventory(home: string, copy: string): Promise<Inventory | undefined> {
  const path = inventoryPath(home, copy);
  const bytes = await readFile(path).catch(unlessMissing);
  try {
    return bytes && parse(decodeVersioned(path, await decodeText(bytes), FORMAT_VERSION).fields);
  } catch (thrown) {
    if (thrown instanceof StorageError) throw thrown;
    return undefined;
  }
}

export type SaveInventory = (copy: string, inventory: Inventory) => Promise<void>;

/** One process at a time moves files between the copies of a home. */
export async function withInventories<T>(
  home: string,
  work: (save: SaveInventory) => Promise<T>,
): Promise<T> {
  const folder = join(home, 'inventories');
  await using locked = new LockedFile(folder, await lockFile(folder));
  return await work(async (copy, inventory) => {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    const text = JSON.stringify({ formatVersion: FORMAT_VERSION, ...inventory });
    await locked.putBeside(inventoryPath(home, copy), Buffer.from(text));
    await syncFolder(folder);
  });
}

const listCopy = (folder: string) => listTree(folder, (name) => name === '__pycache__');

const sizeAndTime = ({ size, mtimeMs }: Stats) => `${size} ${mtimeMs}`;

/** @param isShipped Default: all that the folder holds. */
export async function takeInventory(
  folder: string,
  { id, origin }: Install,
  extension: ExtensionDescriptor | undefined,
  isShipped: (path: string, stats: Stats) => boolean = () => true,
): Promise<Inventory> {
  const reads = new Semaphore(OPEN_FILES);
  const shipped = [...(await listCopy(folder))].filter(([path, stats]) => isShipped(path, stats));
  const files = await mapInSlices(shipped, async ([path, stats]): Promise<Inventory['files'][number]> => [
    path,
    await reads.run(() => digestOf(join(folder, path), stats)),
    sizeAndTime(stats),
  ]);
  const entries = extension ? entriesOf(extension) : [];
  return { id, source: sourceOfOrigin(origin), files, entries, received: {} };
}

/** For a copy that has none: what is no newer than the install came with it. In doubt, a file is the extension's. */
export async function inferInventory(
  folder: string,
  install: Install,
  extension: ExtensionDescriptor | undefined,
) {
  const installedAt = Date.parse(install.origin.installedAt ?? '');
  const tree = await listCopy(folder);
  const entries = extension ? entriesOf(extension) : [];
  const older = [...tree.values()].filter(({ mtimeMs }) => mtimeMs <= installedAt + 1);
  if (older.length > 0) {
    // A file that was unpacked or copied there later may bear an old date.
    const hasBirths = older.some(({ birthtimeMs }) => birthtimeMs <= installedAt + 1);
    const isOlder = ({ mtimeMs, birthtimeMs }: Stats) =>
      Math.max(mtimeMs, hasBirths ? birthtimeMs : 0) <= installedAt + 1;
    const inventory = await takeInventory(folder, install, extension, (_, stats) => isOlder(stats));
    const rewritten = [...tree].filter(
      ([, stats]) =>
        !isOlder(stats) && stats.isFile() && stats.birthtimeMs > 0 && stats.birthtimeMs <= installedAt,
    );
    for (const [path] of rewritten) inventory.files.push([path, UNKNOWN, '']);
    return inventory;
  }
  // The home was copied, and its times are lost.
  const now = extension && (await new Fingerprinter().files(extension).catch(() => undefined));
  const unchanged =
    extension && now !== undefined && now === install.fingerprint ? fileSetOf(extension) : undefined;
  const isShipped = (path: string, stats: Stats) =>
    entries.includes(path) || isCode(path, stats) || !!unchanged?.includes(path);
  return takeInventory(folder, install, extension, isShipped);
}

/** What a folder holds that its install did not put there, or not with that content. */
export async function madeIn(folder: string, { files }: Pick<Inventory, 'files'>) {
  const tree = await listCopy(folder);
  const made = new Map(tree);
  for (const [path, digest, stamp] of files) {
    const stats = tree.get(path);
    if (!stats) continue;
    if (
      sizeAndTime(stats) === stamp ||
      (await digestOf(join(folder, path), stats).catch(ignoreIfGone)) === digest
    )
      made.delete(path);
  }
  return { made, tree };
}

/** Whether a file that was installed is missing, or is code and has changed. What the extension stores is no change. */
export async function isDamaged(
  home: string,
  install: Install,
  extension: ExtensionDescriptor,
): Promise<boolean> {
  const inventory = install.copy === undefined ? undefined : await readInventory(home, install.copy);
  if (!inventory) {
    const now = install.fingerprint && (await new Fingerprinter().files(extension).catch(() => undefined));
    return now !== install.fingerprint;
  }
  const { made, tree } = await madeIn(extension.folder, inventory);
  return inventory.files.some(([path, digest]) => {
    const stats = made.get(path);
    if (stats) return inventory.entries.includes(path) || isCode(path, stats);
    return !tree.has(path) && digest !== 'folder';
  });
}

function entriesOf(extension: ExtensionDescriptor): string[] {
  const { folder, manifestPath } = extension;
  return [manifestPath, ...entryFiles(extension)].map((path) =>
    relative(folder, resolve(folder, path)).replaceAll(sep, '/'),
  );
}
