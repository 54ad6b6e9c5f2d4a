import { realpathSync } from 'node:fs';
import { attempt } from '../../../base/errors.js';
import { ancestorsIn } from '../run-id.js';

interface OpenRun {
  readonly id: string;
  readonly workspaceRoot: string;
  /** Only the integration that opened the run looks into it. */
  readonly host: object;
  /** From now on it holds the workspace's lease only while it writes. */
  shareLease(): void;
}

/** The runs that this process has open, by their folders. */
export const openRuns = new Map<string, OpenRun>();

export function runsIn(workspaceRoot: string): OpenRun[] {
  return [...openRuns.values()].filter((run) => realPath(run.workspaceRoot) === realPath(workspaceRoot));
}

/** A run that keeps the lease may wait for its child, which would wait for the lease. */
export function makeRoomForChild(parentRunId: string, workspaceRoot: string): void {
  const ancestors = ancestorsIn(parentRunId);
  for (const run of runsIn(workspaceRoot)) if (ancestors.includes(run.id)) run.shareLease();
}

const realPath = (path: string) => attempt(() => realpathSync.native(path)) ?? path;
