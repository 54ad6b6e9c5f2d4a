import { leaseLockLogic } from '../actors/lease-lock.js';
import { checkOptions } from '../protocol/options.js';
import type { StateStore } from '../services/state-store.js';
import { HostWorkspace } from '../services/workspace/workspace.js';
import type { EventSink } from './events.js';
import { workspaceCallSchemas } from './options-schema.js';
import type { Settings } from './options.js';

export function createWorkspace(
  settings: Settings,
  events: EventSink,
  stateStore: StateStore,
): HostWorkspace {
  const { workspaceRoot: root, home, clock, timeouts, workspace } = settings;
  return new HostWorkspace({
    ...workspace,
    root,
    home,
    clock,
    events,
    stateStore,
    shutdownMs: timeouts.shutdownMs,
    lockLogic: leaseLockLogic,
    checkOptions(method, given) {
      if (given !== undefined) checkOptions(workspaceCallSchemas[method], given, `workspace.${method}`);
    },
  });
}
