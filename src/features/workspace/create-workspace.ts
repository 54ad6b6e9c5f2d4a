import { leaseLockLogic } from './lease-lock.js';
import { checkOptions } from '../../base/options.js';
import type { StateStore } from '../state/store.js';
import { HostWorkspace } from './workspace.js';
import type { EventSink } from '../../ports/events.js';
import { workspaceCallSchemas } from '../../host/options-schema.js';
import type { Settings } from '../../host/options.js';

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
