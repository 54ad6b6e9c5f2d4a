import { join } from 'node:path';
import type { Sidecar } from '../actors/sidecar/sidecar.js';
import type { CallContext } from '../calls/context.js';
import type { DataClaims } from '../catalog/data/claims.js';
import type { Service } from '../contract/service.js';
import { auditFeature } from '../features/audit/feature.js';
import { stateFeature } from '../features/state/feature.js';
import { uiFeature } from '../features/ui/feature.js';
import { watchFeature } from '../features/watch/feature.js';
import { workspaceFeature } from '../features/workspace/feature.js';
import type { Events } from '../ports/events.js';
import type { Feature } from '../ports/feature.js';
import type { ReloadReport } from '../contract/reload-report.js';
import type { Settings } from './options.js';

export interface FeatureHost {
  readonly hostId: string;
  readonly events: Events;
  readonly calls: CallContext;
  readonly data: DataClaims;
  /** All of the host's, once it is wired. */
  services(this: void): readonly Service[];
  reloadForChange(this: void): Promise<ReloadReport | undefined>;
}

/** A new feature is a folder in `features`, and a line in `all`. */
export function createFeatures(settings: Settings, host: FeatureHost) {
  const { home, clock, timeouts, debounceMs, audit } = settings;
  const { events, data } = host;
  const state = stateFeature({
    folder: join(home, 'state'),
    migrationTimeoutMs: timeouts.startMs,
    report: (error) => events.warn(error),
    keyOf: ({ spec }) => data.keyOf(spec),
    isOwn: (key) => data.isOwn(key),
    beforeWrite: (changes): Promise<void> => workspace.body.use((it) => it.recordState(changes)),
  });
  const workspace = workspaceFeature({
    ...settings.workspace,
    root: settings.workspaceRoot,
    home,
    clock,
    events,
    machines: host.calls.machines,
    shutdownMs: timeouts.shutdownMs,
    stateStore: state.store,
  });
  const ui = uiFeature(host.hostId, host.calls, settings.ask);

  // In the order in which they close.
  const all: Feature<Sidecar>[] = [
    debounceMs === undefined ? {} : watchFeature({ debounceMs, clock, events, reload: host.reloadForChange }),
    workspace.feature,
    state.feature,
    audit ? auditFeature(audit === true ? {} : audit, home, events, host.services) : {},
    ui.feature,
  ];
  return { all, ui: ui.api, surfaces: ui.surfaces, workspace: workspace.api };
}
