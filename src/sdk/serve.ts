import type { HookPoints } from '../contract/hook-point.js';
import type { Kinds } from '../contract/kind.js';
import type { StandardHooks } from '../contract/standard-hooks.js';
import type { StandardKinds } from '../contract/standard-kinds.js';
import { warn } from './failures.js';
import { checkOptions, invalidOptions } from './options.js';
import { Sidecar } from './sidecar.js';
import { claimStdout, launchedAsSidecar } from './stdout.js';
import type { Extension } from './types.js';

// At import, so that what an extension's other imports print as they load stays off the wire too.
if (launchedAsSidecar()) claimStdout();

let sidecar: Sidecar | undefined;

/**
 * Makes this process an extension. It takes over stdin and stdout, and exits the process when the
 * host says so or goes away.
 *
 * @example
 * serve({
 *   name: 'trim',
 *   version: '1.0.0',
 *   intercept: { 'input.receive': ({ text }) => ({ decision: 'replace', patch: { text: text.trim() } }) },
 * });
 */
export function serve<Hooks extends HookPoints = StandardHooks, K extends Kinds = StandardKinds>(
  extension: Extension<Hooks, K>,
): void {
  if (sidecar) {
    throw invalidOptions(
      'it was called twice.',
      'A process is one extension: pass all handlers to one call.',
    );
  }
  const options: unknown = extension;
  checkOptions(options);
  sidecar = new Sidecar(options);
  if (process.stdin.isTTY) {
    warn(`"${options.name}" is an extension, and waits for a host on stdin. Press Ctrl-D to leave.`);
  }
}
