import { describe, expect, test } from 'vitest';
import { shortestOfEach, shortType, stateOf, titled, type Path, type World } from './explore.js';
import { withRealProcesses } from './real-stage.js';
import { playReloadPath } from './play-reload.js';
import { reloadPaths } from './reload-paths.js';
import { playSidecarPath, sidecarPaths } from './sidecar-paths.js';
import { nothingLeft } from './stage.js';

/** The shortest path to each state and the shortest with each event, but for those that another begins with. */
function shortest<P extends Path<World>>(paths: P[]) {
  const chosen = new Set([
    ...shortestOfEach(paths, ({ steps }) => stateOf(steps.at(-1)!.after)),
    ...shortestOfEach(paths, ({ steps }) => shortType(steps.at(-1)!.event)),
  ]);
  const isPassed = (path: P) =>
    [...chosen].some((other) => other !== path && other.steps.includes(path.steps.at(-1)!));
  return titled([...chosen].filter((path) => !isPassed(path)));
}

const lacksSignals = process.platform === 'win32';
if (lacksSignals) console.warn('Paths are not played with real processes: Windows has no SIGSTOP.');

describe.skipIf(lacksSignals)('real processes follow the shortest paths', () => {
  test.each(shortest(sidecarPaths(false)))('of the sidecar machine: %s', async (_, path) => {
    expect(await playSidecarPath(path, withRealProcesses)).toEqual(nothingLeft);
  });
  test.each(shortest(reloadPaths()))('of the reload machine: %s', async (_, path) => {
    expect(await playReloadPath(path, withRealProcesses)).toEqual(nothingLeft);
  });
});
