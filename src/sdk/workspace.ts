import type { ServiceClient } from '../contract/service.js';
import type { workspaceService } from '../contract/workspace-service.js';
import type { PillionError } from '../base/errors.js';
import { bytesOf, quoted, textOf } from '../contract/file-content.js';
import { checkOptionNames } from '../base/option-names.js';
import type { WorkspaceFiles } from '../contract/workspace.js';
import type { Call } from './call.js';
import { callService } from './services.js';
import { update } from './updates.js';

type Content = string | Uint8Array;

/**
 * The workspace's files, through the host. Paths start at its root and cannot leave it. Changes are atomic, and the
 * host can rewind them. It needs the capability `workspace`.
 */
export interface Workspace extends Pick<WorkspaceFiles, 'read' | 'readText' | 'stat' | 'list'> {
  /** Replaces or creates a file, with the folders above it. Without a mode, a file keeps its own. */
  write(this: void, path: string, content: Content, options?: { readonly mode?: number }): Promise<void>;
  /** As `write`, but rejects with `FILE_EXISTS` if anything is there. */
  create(this: void, path: string, content: Content, options?: { readonly mode?: number }): Promise<void>;
  /** Removes a file, a link or an empty folder. False if nothing was there. */
  remove(this: void, path: string): Promise<boolean>;
  /**
   * Writes what `change` makes of the file's text, and returns it. No concurrent write is lost:
   * after one, `change` is called again, so it must have no effects.
   */
  update(this: void, path: string, change: (current: string | undefined) => string): Promise<string>;
}

type Client = ServiceClient<typeof workspaceService>;

const READS = new Set<keyof Client>(['read', 'stat', 'list']);

export function createWorkspace(call: Call): Workspace {
  // A change may wait for the lease, and must not hold up reads meanwhile.
  const ask = <M extends keyof Client>(method: M, params: Parameters<Client[M]>[0]) =>
    callService(call, READS.has(method) ? 'quick' : 'service', 'workspace', method, params) as ReturnType<
      Client[M]
    >;
  const encoded = (path: string, content: Content) => ({
    path,
    base64: bytesOf(path, content).toString('base64'),
  });
  const read = async (path: string) => Buffer.from((await ask('read', { path })).base64, 'base64');

  const put =
    (method: 'write' | 'create'): Workspace['write'] =>
    async (path, content, options) => {
      checkOptionNames(`workspace.${method}`, options, ['mode']);
      await ask(method, { ...encoded(path, content), mode: options?.mode });
    };

  return {
    read,
    readText: async (path) => textOf(path, await read(path)),
    stat: async (path) => (await ask('stat', { path })).info,
    list: (path = '.') => ask('list', { path }),
    write: put('write'),
    create: put('create'),
    remove: async (path) => (await ask('remove', { path })).removed,
    update: async (path, change) =>
      update('file', quoted(String(path)), async () => {
        const found = await ask('read', { path }).catch((error: PillionError) => {
          if (error.code !== 'FILE_NOT_FOUND') throw error;
        });
        const text = change(found ? textOf(path, Buffer.from(found.base64, 'base64')) : undefined);
        const { swapped } = await ask('swap', { ...encoded(path, text), expected: found?.digest ?? null });
        return swapped ? text : undefined;
      }),
  };
}
