import { basename, dirname, join } from 'node:path';
import type { workspaceService } from '../../contract/workspace-service.js';
import { PillionError } from '../../base/errors.js';
import { quoted } from '../../contract/file-content.js';
import { digestOf } from './checkpoints/versions.js';
import type { ServiceHandlers } from '../../calls/service-handlers.js';

type Handlers = ServiceHandlers<typeof workspaceService>;
type Context = Parameters<Handlers['read']>[1];

const decoded = (base64: string) => Buffer.from(base64, 'base64');

/** The workspace as a service. All that it does, it does through the handle that any service's handler has. */
const unchecked: Handlers = {
  read: async ({ path }, { workspace, sidecar }) => {
    const bytes = await workspace.read(path);
    await sidecar.budget.takeTurn();
    return { base64: Buffer.from(bytes).toString('base64'), digest: digestOf(bytes) };
  },
  stat: async ({ path }, { workspace }) => ({ info: await workspace.stat(path) }),
  list: ({ path }, { workspace }) => workspace.list(path),
  write: async ({ path, base64, mode }, { workspace }) => {
    await workspace.write(path, decoded(base64), { mode });
    return {};
  },
  create: async ({ path, base64, mode }, { workspace }) => {
    await workspace.create(path, decoded(base64), { mode });
    return {};
  },
  swap: ({ path, base64, expected }, { workspace }) =>
    workspace.exclusive(async (files) => {
      const digest = (await files.stat(path)) ? digestOf(await files.read(path)) : null;
      const swapped = digest === expected;
      if (swapped) await files.write(path, decoded(base64));
      return { swapped };
    }),
  remove: async ({ path }, { workspace }) => ({ removed: await workspace.remove(path) }),
};

export const handlers: Handlers = {
  read: confined('read', unchecked.read),
  stat: confined('read', unchecked.stat),
  list: confined('read', unchecked.list),
  write: confined('write', unchecked.write),
  create: confined('write', unchecked.create),
  swap: confined('write', unchecked.swap),
  remove: confined('remove', unchecked.remove),
};

/** A confined extension gets from the host nothing that its sandbox hides, and cannot have it change an extension. */
function confined<Params extends { readonly path: string }, Result>(
  action: 'read' | 'write' | 'remove',
  handler: (params: Params, context: Context) => Result | Promise<Result>,
) {
  return (params: Params, context: Context) => {
    const { extension, workspace, sidecar } = context;
    const { sandbox } = sidecar.instance ?? {};
    if (!sandbox) return handler(params, context);
    // A link is removed itself, wherever it leads.
    const [way, name] =
      action === 'remove' ? [dirname(params.path), basename(params.path)] : [params.path, ''];
    return workspace.resolve(way).then(({ realPath }) => {
      if (sandbox.allows(action === 'read' ? action : 'write', join(realPath, name)))
        return handler(params, context);
      throw new PillionError('SANDBOX_DENIED', {
        extension,
        message: `"${extension}" is confined, and may not ${action} ${quoted(params.path)}.`,
        hint: "Its sandbox hides the user's home, and keeps the code of extensions as it is. The host can grant it that path.",
        details: { path: params.path },
      });
    });
  };
}
