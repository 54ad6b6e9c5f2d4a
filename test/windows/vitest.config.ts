import { defineConfig } from 'vitest/config';

const processes = [
  'test/actors/{host-process,processes,restart,watch}.test.ts',
  'test/cli/{develop,manage}.test.ts',
  'test/host/main-job.test.ts',
  'test/mcp/{peer,reload}.test.ts',
  'test/reloads/watch.test.ts',
  'test/services/state-{in-host,processes,store}.test.ts',
  'test/storage/*.test.ts',
  'test/windows/*.test.ts',
  'test/workspace/{checkpoints,files,lease,two-hosts}.test.ts',
];

export default defineConfig({
  test: {
    setupFiles: ['test/windows/setup.ts'],
    maxWorkers: 1,
    testTimeout: 60_000,
    hookTimeout: 600_000,
    projects: [
      {
        extends: true,
        test: {
          name: 'processes',
          include: processes,
          setupFiles: ['test/support/preload.ts'],
          // See `resetTemp` in wine.mjs.
          env: { TEMP: 'C:\\scratch', TMP: 'C:\\scratch' },
        },
      },
      {
        extends: true,
        test: {
          name: 'install',
          include: ['test/install/install.test.ts'],
          globalSetup: 'test/install/pack.ts',
          testTimeout: 300_000,
        },
      },
    ],
  },
});
