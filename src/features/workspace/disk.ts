import {
  chmodSync,
  linkSync,
  lstatSync,
  mkdirSync,
  renameSync,
  rmdirSync,
  unlinkSync,
  type Stats,
} from 'node:fs';
import { open, readFile, readlink, rm, symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { wrongKind } from '../../contract/file-content.js';
import { patiently, syncFolder } from '../../storage/locked-file.js';
import { randomHex } from '../../storage/owner.js';
import { hasCode } from '../../storage/storage-error.js';
import type { ResolvedPath } from '../../contract/workspace.js';
import { assertUndiverted } from './confine.js';
import { exists, tooLargeToKeep } from './errors.js';
import type { Lease } from './lease.js';
import { workspaceLimits } from './limits.js';
import type { WorkspaceLock } from './lock.js';
import { kindOf, statIfThere } from './reader.js';

/** What is at a path. A link's bytes are its target, and a folder has none. */
export interface Content {
  readonly kind: 'file' | 'link' | 'folder';
  readonly mode: number;
  readonly bytes: Uint8Array;
}

export const NO_BYTES = new Uint8Array();

/** `null` if nothing is there. */
export async function contentAt({ path, realPath }: ResolvedPath): Promise<Content | null> {
  const stats = await statIfThere(realPath);
  if (!stats) return null;
  const kind = kindOf(stats);
  const mode = stats.mode & 0o777;
  if (kind === 'other') throw wrongKind(path, 'is not a file');
  if (kind === 'folder') return { kind, mode, bytes: NO_BYTES };
  if (kind === 'link') return { kind, mode: 0, bytes: await readlink(realPath, 'buffer') };
  if (stats.size > workspaceLimits.keptFileBytes) throw tooLargeToKeep(path, stats.size);
  return { kind, mode, bytes: await readFile(realPath) };
}

export interface PutOptions {
  /** Fails if anything is there. */
  readonly isNew?: boolean;
  /** Runs when the draft is whole, with the mode that it got. A throw leaves the place as it was. */
  readonly beforeRename?: (mode: number) => Promise<unknown>;
}

/** The only code that changes the workspace. Each change is made right after a look at the lease and at the way to it. */
export class Disk {
  constructor(
    private readonly lease: Lease,
    private readonly lock: WorkspaceLock,
  ) {}

  /** Without a mode, a file keeps the one that it has. */
  async putFile(place: ResolvedPath, bytes: Uint8Array, mode: number | undefined, options: PutOptions = {}) {
    const old = await statIfThere(place.realPath);
    await this.#viaDraft(place, options, (draft) =>
      writeDraft(draft, place, bytes, mode, old?.isFile() ? old : undefined),
    );
  }

  /** `check` runs just before a file or a link is replaced. */
  async put(
    place: ResolvedPath,
    { kind, mode, bytes }: Content,
    check: () => Promise<unknown>,
  ): Promise<void> {
    const options = { beforeRename: check };
    if (kind === 'file') return this.putFile(place, bytes, mode, options);
    if (kind === 'link')
      return this.#viaDraft(place, options, (draft) => symlink(Buffer.from(bytes), draft).then(() => 0));
    this.#assertMayChange(place);
    mkdirSync(dirname(place.realPath), { recursive: true });
    mkdirSync(place.realPath);
    chmodSync(place.realPath, mode);
  }

  async remove(place: ResolvedPath): Promise<void> {
    const { realPath } = place;
    await patiently(() => {
      this.#assertMayChange(place);
      (lstatSync(realPath).isDirectory() ? rmdirSync : unlinkSync)(realPath);
    });
    await syncFolder(dirname(realPath));
  }

  async #viaDraft(
    place: ResolvedPath,
    options: PutOptions,
    write: (draft: string) => Promise<number>,
  ): Promise<void> {
    const folder = dirname(place.realPath);
    const draft = join(folder, `.pillion-${randomHex()}.tmp`);
    this.lease.assertHeld();
    await this.lock.noteDraft(draft);
    this.#assertMayChange(place);
    mkdirSync(folder, { recursive: true });
    try {
      const mode = await write(draft);
      await options.beforeRename?.(mode);
      await patiently(() => {
        this.#assertMayChange(place);
        if (options.isNew) claimName(draft, place);
        else renameSync(draft, place.realPath);
      });
    } catch (thrown) {
      // The next holder removes the draft of one that stalled.
      this.lease.assertHeld();
      throw thrown;
    } finally {
      await rm(draft, { force: true }).catch(() => {});
    }
    await syncFolder(folder);
  }

  #assertMayChange(place: ResolvedPath): void {
    this.lease.assertHeld();
    assertUndiverted(place);
  }
}

async function writeDraft(
  draft: string,
  place: ResolvedPath,
  bytes: Uint8Array,
  mode: number | undefined,
  old: Stats | undefined,
) {
  const wanted = mode ?? (old && old.mode & 0o777);
  await using file = await open(draft, 'wx', wanted ?? 0o666);
  assertUndiverted(place);
  // Only some users may give a file away. For the others it becomes their own, as with any editor.
  if (old) await file.chown(old.uid, old.gid).catch(() => {});
  if (wanted !== undefined) await file.chmod(wanted);
  await file.writeFile(bytes);
  await file.sync();
  return (await file.stat()).mode & 0o777;
}

/** A hard link fails if the name is taken, even by a program that knows nothing of the lease. */
function claimName(draft: string, { path, realPath }: ResolvedPath): void {
  try {
    linkSync(draft, realPath);
  } catch (thrown) {
    if (lstatSync(realPath, { throwIfNoEntry: false })) throw exists(path);
    if (!hasCode(thrown, 'EPERM', 'ENOTSUP', 'ENOSYS')) throw thrown;
    renameSync(draft, realPath);
  }
}
