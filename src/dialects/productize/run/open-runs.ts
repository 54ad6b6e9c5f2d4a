import { realpathSync } from 'node:fs';
import type { ReviewHost } from '../reviews/bridge.js';

/** The runs that this process has open, by their folders. */
export const openRuns = new Map<string, { readonly workspaceRoot: string; readonly host: ReviewHost }>();

export function hostsOfRunsIn(workspaceRoot: string): ReviewHost[] {
  return [...openRuns.values()]
    .filter((run) => realPath(run.workspaceRoot) === realPath(workspaceRoot))
    .map(({ host }) => host);
}

function realPath(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return path;
  }
}
