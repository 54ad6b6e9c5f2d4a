import { defineConfig } from 'vitest/config';

// These tests need the package registry, so `npm test` leaves them out.
export default defineConfig({
  test: {
    include: ['test/install/*.test.ts'],
    globalSetup: 'test/install/pack.ts',
    maxWorkers: 2,
    testTimeout: 120_000,
    hookTimeout: 300_000,
  },
});
