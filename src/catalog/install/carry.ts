// Takes what an extension has made in one copy over to the next. Each file is linked, so two processes that overlap
// write to one file, as they would in one folder. What the old one creates, replaces or deletes later is caught up on.
import type { Stats } from 'node:fs';
import { copyFile, link, lstat, mkdir, readlink, rename, rm, symlink, utimes } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { randomHex } from '../../storage/owner.js';
import { ignoreIfGone, isWithin } from '../../storage/paths.js';
import { hasCode } from '../../storage/storage-error.js';
import { isCode } from '../code/files.js';
import { digestOf } from '../../manifest/digests.js';
import { fileSetOf } from '../../manifest/file-set.js';
import { madeIn, UNKNOWN, type Inventory } from './inventory.js';

export interface CopyOnDisk {
  readonly copy: string;
  /** A real path. */
  readonly folder: string;
  readonly inventory: Inventory;
}

/** `take` and `replace` put the old copy's file in the new one. `replace`, `refuse` and `remove` set a file aside. */
type Step = 'skip' | 'take' | 'replace' | 'refuse' | 'delete' | 'remove';

const stampOf = ({ ino, size, mtimeMs }: Stats) => `${ino} ${size} ${mtimeMs}`;
const statOf = (path: string) => lstat(path).catch(ignoreIfGone);
const digestsIn = ({ inventory }: CopyOnDisk) =>
  new Map(inventory.files.map(([path, digest]) => [path, digest]));

/** Changes nothing. */
export async function planCarry(from: CopyOnDisk, to: CopyOnDisk) {
  const { made, tree } = await madeIn(from.folder, from.inventory);
  const received = new Map(to.inventory.received[from.copy]);
  const [shippedBefore, shippedNow] = [digestsIn(from), digestsIn(to)];
  const sources = fileSetOf({ folder: to.folder, files: undefined });

  async function stepFor(path: string, stats: Stats): Promise<Step> {
    if (received.get(path) === stampOf(stats)) return 'skip';
    const [source, target] = [join(from.folder, path), join(to.folder, path)];
    if (await isObstructed(to.folder, path)) return 'refuse';
    const there = await statOf(target);
    if (stats.isDirectory()) return there ? 'skip' : 'take';
    if (there?.ino === stats.ino) return 'skip';
    // With such a link, the new copy would be refused as unsafe.
    if (
      stats.isSymbolicLink() &&
      sources.includes(path) &&
      !isWithin(resolve(dirname(target), await readlink(source)), to.folder)
    )
      return 'refuse';
    const digest = there && (await digestOf(target, there));
    const isSame = there?.size === stats.size && digest === (await digestOf(source, stats));
    // The code is the new version's, even where it has yet to be built.
    const isShipped = shippedBefore.has(path) || shippedNow.has(path);
    if (to.inventory.entries.includes(path) || (isShipped && isCode(path, stats)))
      return isSame ? 'skip' : 'refuse';
    // Once the new process may have the file open, an equal one must not take its place.
    if (isSame) return to.inventory.received[from.copy] ? 'skip' : 'take';
    if (!there || received.get(path) === stampOf(there)) return 'take';
    if (there.isDirectory()) return 'refuse';
    if (digest !== shippedNow.get(path)) return stats.mtimeMs > there.mtimeMs ? 'replace' : 'refuse';
    // A file that the author has left alone, or a database, is only what the extension starts with.
    return [digest, UNKNOWN].includes(shippedBefore.get(path)) || !sources.includes(path) ? 'take' : 'refuse';
  }

  const steps = new Map<string, Step>();
  for (const [path, stats] of made) steps.set(path, await stepFor(path, stats));
  // Such as a database's journal, which would do harm if it outlived its time. A lost folder has deleted nothing.
  for (const [path, stamp] of tree.size > 0 ? received : []) {
    if (tree.has(path) || (await isObstructed(to.folder, path))) continue;
    const there = await statOf(join(to.folder, path));
    if (there?.isFile() && stamp.startsWith(`${there.ino} `))
      steps.set(path, stampOf(there) === stamp ? 'delete' : 'remove');
  }
  return { steps, made };
}

/** Safe to repeat, and leaves the old copy as it is. Resolves to the new copy's inventory, which is then to be saved. */
export async function carry(from: CopyOnDisk, to: CopyOnDisk, aside: string): Promise<Inventory> {
  const { steps, made } = await planCarry(from, to);
  for (const [path, step] of steps) {
    const [source, target] = [join(from.folder, path), join(to.folder, path)];
    if (step === 'refuse') await setAside(source, join(aside, path));
    if (step === 'replace' || step === 'remove') await setAside(target, join(aside, path));
    if (step === 'delete' || step === 'remove') await rm(target, { force: true });
    if (step === 'take' || step === 'replace') await share(source, target);
  }
  const stamps = [...made].map(([path, stats]): [string, string] => [path, stampOf(stats)]);
  return { ...to.inventory, received: { ...to.inventory.received, [from.copy]: stamps } };
}

/** Puts a file at a second path, in one step. One that has vanished is passed over. */
export async function share(source: string, target: string): Promise<void> {
  const stats = await statOf(source);
  if (!stats) return;
  await mkdir(stats.isDirectory() ? target : dirname(target), { recursive: true, mode: 0o755 });
  if (stats.isDirectory()) return;
  const draft = join(dirname(target), `.pillion-${randomHex()}.tmp`);
  try {
    if (stats.isSymbolicLink()) await symlink(await readlink(source), draft);
    else
      await link(source, draft).catch(() =>
        copyFile(source, draft).then(() => utimes(draft, stats.atime, stats.mtime)),
      );
    await rename(draft, target);
  } catch (thrown) {
    if (!hasCode(thrown, 'ENOENT') || (await statOf(source))) throw thrown;
  } finally {
    await rm(draft, { force: true });
  }
}

async function setAside(source: string, target: string): Promise<void> {
  const [stats, there] = await Promise.all([statOf(source), statOf(target)]);
  if (there?.ino !== stats?.ino) await share(source, there ? `${target}.${randomHex()}` : target);
}

/** Whether a link or a file stands where the path needs a folder. */
async function isObstructed(root: string, path: string): Promise<boolean> {
  for (let above = dirname(path); above !== '.'; above = dirname(above))
    if ((await statOf(join(root, above)))?.isDirectory() === false) return true;
  return false;
}
