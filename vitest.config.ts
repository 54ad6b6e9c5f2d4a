import { resolve } from 'node:path';
import { defineConfig } from 'vitest/config';
import { findPublicTests } from './scripts/public-tests.mjs';

const needRegistry = 'test/install/**';
const publicTests = await findPublicTests();

// A test that needs only the entries runs the build, as users do. One that needs more runs the source alone, so that
// no test holds two copies of a module.
export default defineConfig({
  test: {
    // Bounds for a hung test, far above what any takes: speed is measured by the benchmark.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    maxWorkers: 2,
    projects: [
      {
        extends: true,
        test: {
          name: 'build',
          include: publicTests,
          exclude: [needRegistry],
          alias: [
            { find: /^(\.\.\/)+src\/entries/, replacement: resolve(import.meta.dirname, 'dist/entries') },
          ],
          server: { deps: { external: [/\/dist\/(entries|chunks)\//] } },
        },
      },
      {
        extends: true,
        test: {
          name: 'source',
          include: ['test/**/*.test.ts'],
          exclude: [needRegistry, ...publicTests],
          setupFiles: 'test/support/preload.ts',
        },
      },
    ],
  },
});
