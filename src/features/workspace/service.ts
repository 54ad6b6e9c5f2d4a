import type { workspaceService } from '../../contract/workspace-service.js';
import { digestOf } from './checkpoints/versions.js';
import type { ServiceHandlers } from '../../calls/service-handlers.js';

type Handlers = ServiceHandlers<typeof workspaceService>;

const decoded = (base64: string) => Buffer.from(base64, 'base64');

/** The workspace as a service. All that it does, it does through the handle that any service's handler has. */
export const handlers: Handlers = {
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
