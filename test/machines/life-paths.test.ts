import { describe, expect, test } from 'vitest';
import { contributionMachine, hostMachine } from '../../src/entries/machines.js';
import { contributionPaths, playContributionPath } from './contribution-paths.js';
import { Coverage } from './coverage.js';
import { shortestOfEach, titled } from './explore.js';
import { hostPaths, playHostPath } from './host-paths.js';
import { nothingLeft } from './stage.js';
import { testStopPaths } from './stop-paths.js';

const coverage = new Coverage();

describe('a host starts and stops as the manual says, and its trace replays, along', () => {
  test.each(titled(shortestOfEach(hostPaths())))('%s', async (_, path) => {
    expect(await playHostPath(path, coverage.inspect)).toEqual(nothingLeft);
  });
});

describe('a contribution starts and stops as the manual says, and its trace replays, along', () => {
  test.each(titled(shortestOfEach(contributionPaths())))('%s', async (_, path) => {
    expect(await playContributionPath(path, coverage.inspect)).toEqual(nothingLeft);
  });
});

describe('with a reader that may call services,', () => {
  testStopPaths(['events.read', 'events.publish'], coverage.inspect);
});

// Last, as it sums up the tests above.
test.each([hostMachine, contributionMachine])(
  'those paths took hosts through every state and transition of $id',
  (machine) => {
    expect(coverage.of(machine).missing).toEqual([]);
  },
);
