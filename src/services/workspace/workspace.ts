import { link, mkdir, open, rename, rm, rmdir, unlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { randomHex } from '../../storage/file-lock.js';
import type { ScopedWorkspace, Workspace, WorkspaceFiles, WriteOptions } from './api.js';
import { confine } from './confine.js';
import { exists, failed, tooLarge, wrongKind } from './errors.js';
import { workspaceLimits } from './limits.js';
import { createReading, statIfThere } from './reading.js';

/** The files of one workspace, changed one at a time. */
export function createWorkspace(root: string): Workspace {
  let last: Promise<unknown> = Promise.resolve();
  const put = async (path: string, content: string | Uint8Array, isNew: boolean, options?: WriteOptions) => {
    const { realPath } = await confine(root, path);
    const bytes = Buffer.byteLength(content);
    if (bytes > workspaceLimits.fileBytes) throw tooLarge(path, bytes);
    const before = await statIfThere(realPath);
    if (before && isNew) throw exists(path);
    if (before && !before.isFile()) throw wrongKind(path, 'is not a file');
    const draft = join(dirname(realPath), `.pillion-${randomHex()}.tmp`);
    try {
      await mkdir(dirname(realPath), { recursive: true });
      const file = await open(draft, 'wx');
      try {
        const mode = options?.mode ?? before?.mode;
        if (mode !== undefined) await file.chmod(mode & 0o777);
        await file.writeFile(content);
        await file.sync();
      } finally {
        await file.close();
      }
      await (isNew ? link : rename)(draft, realPath);
    } catch (thrown) {
      throw failed('write', path, thrown);
    } finally {
      await rm(draft, { force: true }).catch(() => {});
    }
  };
  const files: WorkspaceFiles = {
    ...createReading(root),
    write: (path, content, options) => put(path, content, false, options),
    create: (path, content, options) => put(path, content, true, options),
    async remove(path) {
      const place = await confine(root, path, 'keep');
      if (place.path === '.') throw wrongKind(path, "is the workspace's root");
      const before = await statIfThere(place.realPath);
      if (!before) return false;
      await (before.isDirectory() ? rmdir : unlink)(place.realPath).catch((thrown: unknown) => {
        throw failed('remove', path, thrown);
      });
      return true;
    },
  };
  const exclusive: ScopedWorkspace['exclusive'] = (work) => {
    const turn = last.then(() => work(files));
    last = turn.catch(() => {});
    return turn;
  };
  return {
    ...files,
    root,
    exclusive,
    write: (...given) => exclusive(() => files.write(...given)),
    create: (...given) => exclusive(() => files.create(...given)),
    remove: (...given) => exclusive(() => files.remove(...given)),
    beginRun: () => ({ end() {}, [Symbol.dispose]() {} }),
  };
}
