// The folders of a home that belong to installs:
//
//   installed/<id>-<tag>/   one version of one extension
//   inventories/<copy>.json what the install put there
//   staging/<owner>/        an install in progress; the owner's name ends in the tag
//   leases/<owner>@<copy>   an empty file: a running host uses this copy
import { mkdir, stat, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { newOwnerName, ownerIsElsewhere, ownerIsGone } from '../../storage/owner.js';
import { ignoreIfGone, namesIn, removeTree } from '../../storage/paths.js';
import { hasCode } from '../../storage/storage-error.js';
import { installedFolder } from '../candidates.js';
import type { Ledger, LedgerContent } from '../ledger.js';
import { inventoryPath } from './inventory.js';
import { keptFolder, removeCopies } from './kept.js';

/** For an owner on another machine or in another container, whose process cannot be asked. */
const ABANDONED_MS = 30 * 24 * 3_600_000;

const tagOf = (name: string) => name.slice(name.lastIndexOf('-') + 1);

/** The place where one install works. While it exists, its copy counts as unfinished unless the ledger has it. */
export async function createStaging(home: string) {
  const owner = newOwnerName();
  const folder = join(home, 'staging', owner);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  await mkdir(installedFolder(home), { recursive: true, mode: 0o700 });
  return { folder, copyName: (id: string) => `${id}-${tagOf(owner)}` };
}

/** Removes a staging place, after the copy that it made and did not get into the ledger. */
export async function clearStaging(home: string, ledger: Ledger, staging: string): Promise<void> {
  const copy = (await namesIn(installedFolder(home))).find(
    (name) => tagOf(name) === tagOf(basename(staging)),
  );
  if (copy !== undefined && !copiesIn(await ledger.read()).has(copy)) {
    await removeTree(inventoryPath(home, copy));
    await removeTree(installedFolder(home, copy));
  }
  await removeTree(staging);
}

/** Deletes the retired copies that no host uses, and what dead installs left. What fails is tried the next time. */
export async function collect(home: string, ledger: Ledger): Promise<void> {
  try {
    for (const name of await namesIn(join(home, 'staging'))) {
      const staging = join(home, 'staging', name);
      if (await isAbandoned(staging, name)) await clearStaging(home, ledger, staging);
    }
    const { retired } = await ledger.read();
    const leased = await leasedCopies(home);
    const unused = retired.filter((copy) => !leased.has(copy));
    if (unused.length > 0 || (await namesIn(keptFolder(home))).length > 0)
      await removeCopies(home, ledger, unused);
    if (unused.length === 0) return;
    await ledger.update((draft) => void (draft.retired = draft.retired.filter((it) => !unused.includes(it))));
  } catch {
    // The change that came before has succeeded, and must not be reported as failed.
  }
}

/** Copies that nothing accounts for, as after the loss of the ledger. They are never collected. */
export async function strayCopies(home: string, content: LedgerContent): Promise<string[]> {
  const known = copiesIn(content);
  const unfinished = new Set((await namesIn(join(home, 'staging'))).map(tagOf));
  const copies = await namesIn(installedFolder(home));
  return copies.filter((copy) => !copy.startsWith('.') && !known.has(copy) && !unfinished.has(tagOf(copy)));
}

/** The copies that one host uses. */
export class HeldCopies {
  readonly #owner = newOwnerName();
  readonly #copies = new Set<string>();
  readonly #folder: string;

  constructor(home: string) {
    this.#folder = join(home, 'leases');
  }

  /** Resolves to whether any was new. */
  async add(copies: readonly string[]): Promise<boolean> {
    const added = copies.filter((copy) => !this.#copies.has(copy));
    for (const copy of added) {
      try {
        await mkdir(this.#folder, { recursive: true, mode: 0o700 });
        await writeFile(this.#file(copy), '');
      } catch (thrown) {
        // A host may run from a home that it can only read.
        if (!hasCode(thrown, 'EROFS', 'EACCES', 'EPERM')) throw thrown;
      }
      this.#copies.add(copy);
    }
    return added.length > 0;
  }

  /** Takes copies or their folders. Resolves to whether it let go of any. */
  async keepOnly(inUse: readonly string[]): Promise<boolean> {
    const kept = new Set(inUse.map((folder) => basename(folder)));
    const dropped = [...this.#copies].filter((copy) => !kept.has(copy));
    for (const copy of dropped) {
      this.#copies.delete(copy);
      await removeTree(this.#file(copy));
    }
    return dropped.length > 0;
  }

  #file(copy: string): string {
    return join(this.#folder, `${this.#owner}@${copy}`);
  }
}

async function leasedCopies(home: string): Promise<Set<string>> {
  const leased = new Set<string>();
  for (const name of await namesIn(join(home, 'leases'))) {
    const [owner = '', copy = ''] = name.split('@');
    const file = join(home, 'leases', name);
    if (await isAbandoned(file, owner)) await removeTree(file);
    else leased.add(copy);
  }
  return leased;
}

async function isAbandoned(path: string, owner: string): Promise<boolean> {
  if (!ownerIsElsewhere(owner)) return ownerIsGone(owner);
  const stats = await stat(path).catch(ignoreIfGone);
  return !stats || Date.now() - stats.mtimeMs > ABANDONED_MS;
}

function copiesIn({ installs, retired }: LedgerContent): Set<string> {
  return new Set([...installs.flatMap(({ copy }) => copy ?? []), ...retired]);
}
