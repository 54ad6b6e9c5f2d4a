import { spawnSync } from 'node:child_process';

/** Never true in CI, where a missing sandbox fails the tests that need one. */
export const noSandbox =
  process.env.CI !== 'true' &&
  spawnSync('bwrap', ['--unshare-all', '--ro-bind', '/', '/', 'true']).status !== 0;
if (noSandbox) process.stderr.write("The sandbox's tests are skipped. They need Linux and bubblewrap.\n");
