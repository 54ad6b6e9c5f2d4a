// What an extension has made in its folder outlives that folder:
//
//   kept/<copy>/         what it had made when it was uninstalled, until the same source is installed again
//   kept/<copy>.aside/   files that gave way to others of the same name, for a person to look at
import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { namesIn, removeTree } from '../../storage/paths.js';
import { installedFolder } from '../candidates.js';
import { sourceOfOrigin } from '../data/source.js';
import type { ExtensionDescriptor } from '../../ports/descriptor.js';
import type { Install, Ledger, LedgerContent } from '../ledger.js';
import { sameId } from '../settings.js';
import { carry, planCarry, share, type CopyOnDisk } from './carry.js';
import {
  inferInventory,
  inventoryPath,
  madeIn,
  readInventory,
  withInventories,
  type Inventory,
  type SaveInventory,
} from './inventory.js';

const ASIDE = '.aside';

export const keptFolder = (home: string, copy = '') => join(home, 'kept', copy);
const asideFolder = (home: string, copy: string) => keptFolder(home, copy + ASIDE);
const idOf = (copy: string) => copy.slice(0, copy.lastIndexOf('-'));

export async function foldersSetAside(home: string): Promise<string[]> {
  const names = await namesIn(keptFolder(home));
  return names.filter((name) => name.endsWith(ASIDE)).map((name) => keptFolder(home, name));
}

/** An installed copy, as the catalog has read it. */
export interface Installed {
  readonly install: Install;
  readonly descriptor?: ExtensionDescriptor;
}

async function copyOfInstall(
  home: string,
  { install, descriptor }: Installed,
): Promise<CopyOnDisk | undefined> {
  const { copy } = install;
  if (copy === undefined) return undefined;
  const folder = installedFolder(home, copy);
  return {
    copy,
    folder,
    inventory: (await readInventory(home, copy)) ?? (await inferInventory(folder, install, descriptor)),
  };
}

async function readCopy(home: string, copy: string): Promise<CopyOnDisk | undefined> {
  const inventory = await readInventory(home, copy);
  const folder = inventory?.state === 'kept' ? keptFolder(home, copy) : installedFolder(home, copy);
  return inventory && { copy, folder, inventory };
}

const isSameExtension = (one: Pick<Inventory, 'id' | 'source'>, other: Inventory) =>
  sameId(one.id, other.id) && one.source === other.source;

/** The copies of this source that were replaced or uninstalled, and may have something to hand on. */
async function earlierCopies(
  home: string,
  { retired }: LedgerContent,
  successor: Pick<Inventory, 'id' | 'source'>,
) {
  const copies = new Set([...retired, ...(await namesIn(keptFolder(home)))]);
  const onDisk = await Promise.all(
    [...copies].filter((it) => sameId(idOf(it), successor.id)).map((it) => readCopy(home, it)),
  );
  return onDisk.filter(
    (found): found is CopyOnDisk =>
      !!found && found.inventory.state !== 'done' && isSameExtension(successor, found.inventory),
  );
}

async function carryAll(home: string, earlier: readonly CopyOnDisk[], to: CopyOnDisk, save: SaveInventory) {
  let { inventory } = to;
  for (const from of earlier)
    inventory = await carry(from, { ...to, inventory }, asideFolder(home, from.copy));
  await save(to.copy, inventory);
}

/** Gives a copy that has no inventory one. Call it before the copy is retired: only its record says whose it is. */
async function recorded(home: string, installed: Installed | undefined, save: SaveInventory) {
  const found = installed && (await copyOfInstall(home, installed));
  if (found && !(await readInventory(home, found.copy))) await save(found.copy, found.inventory);
  return found;
}

export function beforeRetiring(home: string, installed: Installed): Promise<unknown> {
  return withInventories(home, (save) => recorded(home, installed, save));
}

/** Fills a new copy, which is not in the ledger yet, with what its predecessors have made. */
export function takeOver(
  home: string,
  ledger: Ledger,
  to: CopyOnDisk,
  previous: Installed | undefined,
): Promise<void> {
  return withInventories(home, async (save) => {
    const current = await recorded(home, previous, save);
    const earlier = await earlierCopies(home, await ledger.read(), to.inventory);
    const isSuccessor = current && isSameExtension(to.inventory, current.inventory);
    await carryAll(home, isSuccessor ? [current, ...earlier] : earlier, to, save);
  });
}

/** For a preview: what becomes of the files that the installed copy has made, where they do not simply stay. */
export async function keptWarnings(
  home: string,
  previous: Installed | undefined,
  to: () => Promise<CopyOnDisk | undefined>,
) {
  const from = previous && (await copyOfInstall(home, previous));
  if (!from || (await madeIn(from.folder, from.inventory)).made.size === 0) return [];
  const successor = await to();
  if (!successor || !isSameExtension(successor.inventory, from.inventory))
    return [
      `What the installed version has made in its folder is not handed on. It is kept in ${keptFolder(home, from.copy)}.`,
    ];
  const refused = [...(await planCarry(from, successor)).steps].filter(([, step]) => step === 'refuse');
  if (refused.length === 0) return [];
  const names = `${refused[0]?.[0]}${refused.length > 1 ? ` and ${refused.length - 1} more` : ''}`;
  return [
    `Files that were changed in its folder give way to the new version's: ${names}. They are kept in ${asideFolder(home, from.copy)}.`,
  ];
}

/** Brings the installed copies up to date with what the processes of retired ones have written since. */
export async function catchUp(home: string, ledger: Ledger): Promise<void> {
  if ((await ledger.read()).retired.length === 0) return;
  await withInventories(home, async (save) => {
    const content = await ledger.read();
    for (const copy of content.retired) {
      const from = await readCopy(home, copy);
      const to = from && !from.inventory.state && (await successorOf(home, content, from));
      if (to) await carryAll(home, [from], to, save);
    }
  });
}

/** Deletes retired copies that nothing runs, after saving what was made in them. */
export async function removeCopies(home: string, ledger: Ledger, unused: readonly string[]): Promise<void> {
  await withInventories(home, async (save) => {
    const content = await ledger.read();
    for (const copy of unused) {
      const [from, folder] = [await readCopy(home, copy), installedFolder(home, copy)];
      if (!from) await keepMade(folder, { files: [] }, asideFolder(home, copy));
      else if (!from.inventory.state) await settle(home, content, from, save);
      await removeTree(folder);
      if ((await readInventory(home, copy))?.state !== 'kept')
        await rm(inventoryPath(home, copy), { force: true });
    }
    for (const copy of await namesIn(keptFolder(home))) {
      const from = await readCopy(home, copy);
      if (
        !from?.inventory.state ||
        (from.inventory.state === 'kept' && !(await settle(home, content, from, save)))
      )
        continue;
      await removeTree(keptFolder(home, copy));
      if (!content.retired.includes(copy) || unused.includes(copy))
        await rm(inventoryPath(home, copy), { force: true });
    }
  });
}

/** Deletes what this source has made, in every copy. What a process that still runs goes on to write is not kept. */
export function discardMade(home: string, ledger: Ledger, installed: Installed): Promise<void> {
  return withInventories(home, async (save) => {
    const { id, origin } = installed.install;
    const current = await recorded(home, installed, save);
    const earlier = await earlierCopies(home, await ledger.read(), { id, source: sourceOfOrigin(origin) });
    for (const { copy, inventory } of [...earlier, ...(current ? [current] : [])])
      await save(copy, { ...inventory, state: 'done' });
    for (const folder of await foldersSetAside(home))
      if (sameId(idOf(basename(folder)), id)) await removeTree(folder);
  });
}

/** Resolves to whether nothing is left to save. Its state is written before any of its files is deleted. */
async function settle(
  home: string,
  content: LedgerContent,
  from: CopyOnDisk,
  save: SaveInventory,
): Promise<boolean> {
  const { copy, folder, inventory } = from;
  const to = await successorOf(home, content, from);
  if (to) await carryAll(home, [from], to, save);
  else if (inventory.state === 'kept') return false;
  const isKept = !to && (await keepMade(folder, inventory, keptFolder(home, copy)));
  await save(copy, { ...inventory, state: isKept ? 'kept' : 'done' });
  return !isKept;
}

async function keepMade(
  folder: string,
  inventory: Pick<Inventory, 'files'>,
  place: string,
): Promise<boolean> {
  const { made } = await madeIn(folder, inventory);
  for (const path of made.keys()) await share(join(folder, path), join(place, path));
  return made.size > 0;
}

async function successorOf(
  home: string,
  { installs }: LedgerContent,
  from: CopyOnDisk,
): Promise<CopyOnDisk | undefined> {
  const copy = installs.find(({ id }) => sameId(id, from.inventory.id))?.copy;
  const to = copy === undefined ? undefined : await readCopy(home, copy);
  return to && !to.inventory.state && existsSync(to.folder) && isSameExtension(to.inventory, from.inventory)
    ? to
    : undefined;
}
