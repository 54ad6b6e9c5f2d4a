// Importing proper-lockfile changes the whole process: signal-exit takes over SIGINT and SIGTERM, and graceful-fs
// patches `fs`. A library must not do that to its host, and ours needs neither: a dead holder's lock is recovered.
const standIns = {
  'signal-exit': 'module.exports = () => {};',
  // Every lock is given its own `fs`.
  'graceful-fs': 'module.exports = {};',
  // A `require` of a built-in module would fail in an ES module.
  path: "export { resolve } from 'node:path';",
};

/** An esbuild plugin that bundles proper-lockfile, unchanged, without those two. */
export const quietLockfile = {
  name: 'quiet-lockfile',
  setup(build) {
    build.onResolve({ filter: /^(signal-exit|graceful-fs|path)$/ }, ({ path, importer }) =>
      importer.includes('proper-lockfile') ? { path, namespace: 'stand-in' } : undefined,
    );
    build.onLoad({ filter: /./, namespace: 'stand-in' }, ({ path }) => ({ contents: standIns[path] }));
  },
};
