import type { SidecarView } from '../../../ports/connector.js';
import type { HookPoints } from '../../../contract/hook-point.js';
import type { FullClock } from '../../../base/clock.js';
import type { Workspace } from '../../../contract/workspace.js';
import type { Run } from '../options.js';
import type { HostApiOptions } from './operations.js';

/** What the Host API needs of one host. */
export interface Deps {
  readonly options: HostApiOptions;
  readonly run: Pick<Run, 'runId' | 'parentRunId' | 'capabilityToken'>;
  readonly hooks: HookPoints;
  readonly clock: FullClock;
  readonly workspace: Pick<Workspace, 'root' | 'beginRun'>;
  subscribe(sidecar: SidecarView, kinds: readonly string[]): void;
}
