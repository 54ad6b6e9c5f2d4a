import { readdir } from 'node:fs/promises';
import { dirname, posix } from 'node:path';
import type { EventSink } from '../../ports/events.js';
import { wrongKind } from '../../contract/file-content.js';
import type { Journal, PendingChange } from './checkpoints/journal.js';
import type { Caller } from '../../ports/feature.js';
import type { ResolvedPath } from '../../contract/workspace.js';
import { confine } from './confine.js';
import { contentAt, NO_BYTES, type Disk } from './disk.js';
import { exists, failed } from './errors.js';
import type { Lease } from './lease.js';
import type { Protection } from './protection.js';
import { statIfThere } from './reader.js';

export interface FileWrite {
  readonly path: string;
  readonly bytes: Uint8Array;
  readonly mode: number | undefined;
  readonly isNew: boolean;
}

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

  async write({ path, bytes, mode, isNew }: FileWrite, caller: Caller): Promise<void> {
    try {
      const place = await this.placeToWrite(path);
      const old = await statIfThere(place.realPath);
      if (old && isNew) throw exists(path);
      if (old && !old.isFile()) throw wrongKind(path, 'is not a file');
      const folders = await missingFolders(place);
      const isCovered = await this.journal.covers(caller.scope);
      if (isCovered) await this.#record(caller, folders.map(madeFolder));
      const record = async (given: number) => {
        const after = { kind: 'file', mode: given, bytes } as const;
        await this.#record(caller, [{ target: { path: place.path }, before: await contentAt(place), after }]);
      };
      try {
        await this.disk.putFile(place, bytes, mode, { isNew, beforeRename: isCovered ? record : undefined });
      } catch (thrown) {
        for (const folder of folders.toReversed()) await this.disk.remove(folder).catch(() => {});
        throw thrown;
      }
      this.#made(place, old ? 'changed' : 'created', caller);
    } catch (thrown) {
      throw failed('write', path, thrown);
    }
  }

  async remove(path: string, caller: Caller): Promise<boolean> {
    try {
      const place = await this.placeToRemove(path);
      const old = await statIfThere(place.realPath);
      if (!old) return false;
      if (old.isDirectory() && (await readdir(place.realPath)).length > 0)
        throw wrongKind(path, 'is a folder that is not empty');
      if (await this.journal.covers(caller.scope))
        await this.#record(caller, [
          { target: { path: place.path }, before: await contentAt(place), after: null },
        ]);
      await this.disk.remove(place);
      this.#made(place, 'removed', caller);
      return true;
    } catch (thrown) {
      throw failed('remove', path, thrown);
    }
  }

  async placeToWrite(path: string): Promise<ResolvedPath> {
    try {
      const place = await confine(await this.realRoot(), path);
      await this.protection.assertMayChange(path, place);
      return place;
    } catch (thrown) {
      throw failed('write', path, thrown);
    }
  }

  async placeToRemove(path: string): Promise<ResolvedPath> {
    try {
      const place = await confine(await this.realRoot(), path, 'keep');
      if (place.path === '.') throw wrongKind(path, "is the workspace's root");
      await this.protection.assertMayChange(path, place);
      return place;
    } catch (thrown) {
      throw failed('remove', path, thrown);
    }
  }

  #record({ scope }: Caller, changes: readonly PendingChange[]): Promise<void> {
    return this.journal.record(changes.map((change) => ({ ...change, scope })));
  }

  #made(
    { path }: ResolvedPath,
    change: 'created' | 'changed' | 'removed',
    { extension, scope }: Caller,
  ): void {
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

const madeFolder = ({ path }: ResolvedPath): PendingChange => ({
  target: { path },
  before: null,
  after: { kind: 'folder', mode: 0o755, bytes: NO_BYTES },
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
