import { readdir } from 'node:fs/promises';
import { dirname, posix } from 'node:path';
import type { EventSink } from '../../ports/events.js';
import { wrongKind } from '../../contract/file-content.js';
import type { Journal, PendingChange } from './checkpoints/journal.js';
import type { Caller } from '../../ports/feature.js';
import type { ResolvedPath } from '../../contract/workspace.js';
import { confine } from './confine.js';
import { contentAt, NO_BYTES, type Content, type Disk } from './disk.js';
import { exists, failed } from './errors.js';
import type { Lease } from './lease.js';
import type { Protection } from './protection.js';
import { statIfThere } from './reader.js';

/** Writes and removals, for a caller that has the lease and the turn. Each is in the journal before it is on disk. */
export class Writer {
  constructor(
    private readonly realRoot: () => Promise<string>,
    private readonly protection: Protection,
    private readonly lease: Lease,
    private readonly disk: Disk,
    private readonly journal: Journal,
    private readonly events: EventSink,
  ) {}

  async write(path: string, bytes: Uint8Array, mode: number | undefined, isNew: boolean, caller: Caller) {
    try {
      const place = await this.placeTo('write', path, caller);
      const old = await statIfThere(place.realPath);
      if (old && isNew) throw exists(path);
      if (old && !old.isFile()) throw wrongKind(path, 'is not a file');
      const folders = await missingFolders(place);
      const isCovered = await this.journal.covers(caller.scope);
      if (isCovered) await this.journal.record(folders.map((folder) => madeFolder(folder, caller)));
      const record = (given: number) => this.#record(caller, place, { kind: 'file', mode: given, bytes });
      try {
        await this.disk.putFile(place, bytes, mode, { isNew, beforeRename: isCovered ? record : undefined });
      } catch (thrown) {
        for (const folder of folders.toReversed()) await this.disk.remove(folder).catch(() => {});
        throw thrown;
      }
      this.#made(place.path, old ? 'changed' : 'created', caller);
    } catch (thrown) {
      throw failed('write', path, thrown);
    }
  }

  async remove(path: string, caller: Caller): Promise<boolean> {
    try {
      const place = await this.placeTo('remove', path, caller);
      const old = await statIfThere(place.realPath);
      if (!old) return false;
      if (old.isDirectory() && (await readdir(place.realPath)).length > 0)
        throw wrongKind(path, 'is a folder that is not empty');
      if (await this.journal.covers(caller.scope)) await this.#record(caller, place, null);
      await this.disk.remove(place);
      this.#made(place.path, 'removed', caller);
      return true;
    } catch (thrown) {
      throw failed('remove', path, thrown);
    }
  }

  /** A write goes through a link at the end of the path. A removal takes the link itself. */
  async placeTo(doing: 'write' | 'remove', path: string, { sandbox }: Caller): Promise<ResolvedPath> {
    try {
      const place = await confine(await this.realRoot(), path, doing === 'write' ? 'follow' : 'keep');
      if (doing === 'remove' && place.path === '.') throw wrongKind(path, "is the workspace's root");
      await this.protection.assertMayChange(path, place);
      sandbox?.assertMay(doing, place);
      return place;
    } catch (thrown) {
      throw failed(doing, path, thrown);
    }
  }

  async #record({ scope }: Caller, place: ResolvedPath, after: Content | null): Promise<void> {
    const before = await contentAt(place);
    await this.journal.record([{ target: { path: place.path }, before, after, scope }]);
  }

  #made(path: string, change: 'created' | 'changed' | 'removed', { extension, scope }: Caller): void {
    this.lease.keepFor(scope);
    this.events.emit({
      type: 'workspace.changed',
      path,
      change,
      ...(extension !== undefined && { extension }),
      ...(scope !== undefined && { scope }),
    });
  }
}

const madeFolder = ({ path }: ResolvedPath, { scope }: Caller): PendingChange => ({
  target: { path },
  before: null,
  after: { kind: 'folder', mode: 0o755, bytes: NO_BYTES },
  scope,
});

/** Those between the root and the place. */
async function missingFolders(place: ResolvedPath): Promise<ResolvedPath[]> {
  const missing: ResolvedPath[] = [];
  let { path, realPath } = place;
  while ((path = posix.dirname(path)) !== '.') {
    realPath = dirname(realPath);
    const stats = await statIfThere(realPath);
    if (stats?.isDirectory()) break;
    if (stats) throw wrongKind(place.path, 'needs a folder where there is a file');
    missing.unshift({ path, realPath });
  }
  return missing;
}
