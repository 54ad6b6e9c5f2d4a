import { vi } from 'vitest';

// `settle()` sees Node read a module that a host loads by `import()`, but not vitest load it. So a test that uses
// `settle()` gets those modules first. Loading them for every test would come before that test's own mocks.
vi.mock('../../src/testing/settle.js', async (importOriginal) => {
  const { pillion, reasonix } = await import('../../src/dialects/native/dialect.js');
  await Promise.all([
    pillion.connector(),
    reasonix.connector(),
    import('../../src/reload/scanner.js'),
    import('../../src/actors/sidecar/kept-offers.js'),
    import('../../src/features/state/service.js'),
    import('../../src/features/ui/service.js'),
    import('../../src/features/watch/watcher.js'),
    import('../../src/features/workspace/workspace.js'),
    import('@exodus/bytes/encoding-lite.js'),
  ]);
  return importOriginal();
});
