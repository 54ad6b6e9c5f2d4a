import { plainExtension } from '../support/extensions.js';

const sleeper =
  process.platform === 'win32'
    ? `process.execPath, ['-e', 'setTimeout(() => {}, 120000)']`
    : `'/bin/sh', ['-c', 'trap "" TERM; exec sleep 120']`;

/** Code that starts a sleeping child which ignores SIGTERM, and writes `child <pid>` to stderr. */
export const leavesAChild = (options = `{ stdio: 'ignore' }`) => `
  import { spawn } from 'node:child_process';
  console.error('child ' + spawn(${sleeper}, ${options}).pid);`;

/** A sidecar that ignores shutdown, EOF and SIGTERM, says so on stderr, and has a child that is no better. */
export function stubborn(name: string) {
  const before = `${leavesAChild()}
    process.on('SIGTERM', () => console.error('SIGTERM'));
    process.stdin.on('end', () => console.error('EOF'));
    process.stderr.on('error', () => {});`;
  return plainExtension(name, `stays: true, on: { 'extension/shutdown': () => console.error('shutdown') }`, {
    before,
  });
}
