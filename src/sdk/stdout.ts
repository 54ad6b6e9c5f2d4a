import { FEATURES_VARIABLE } from '../protocol/v2/features.js';
import type { FrameSink } from '../protocol/rpc/frame-writer.js';

/** Holds the extension's id. Pillion and Reasonix both set it. */
export const ID_VARIABLE = 'REASONIX_PLUGIN_NAME';

/** The real stdout, which carries frames and nothing else. */
export interface Wire extends FrameSink {
  onError(listener: () => void): void;
}

// Kept on the process, because a dependency may bring a second copy of the SDK.
const WIRE = Symbol.for('pillion.sdk.wire');

export function launchedAsSidecar(): boolean {
  return ID_VARIABLE in process.env || FEATURES_VARIABLE in process.env;
}

/** Sends all that is printed from now on to stderr, and returns the only way to stdout. Safe to repeat. */
export function claimStdout(): Wire {
  return ((process as { [WIRE]?: Wire })[WIRE] ??= divertStdout());
}

export function stderrDrained(): Promise<unknown> {
  return new Promise((resolve) => process.stderr.write('', resolve));
}

function divertStdout(): Wire {
  const { stdout, stderr } = process;
  const wire: Wire = {
    write: stdout.write.bind(stdout),
    onError: (listener) => stdout.on('error', listener),
  };
  Object.defineProperty(process, 'stdout', { configurable: true, enumerable: true, get: () => stderr });
  // For those who took the stream earlier. They are never told to wait: its `drain` would not come.
  stdout.write = (...args: unknown[]) => {
    stderr.write(...(args as [string]));
    return true;
  };
  // Once the host is gone there is nobody to tell.
  stderr.on('error', () => {});
  return wire;
}
