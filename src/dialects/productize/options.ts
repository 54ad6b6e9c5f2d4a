import { homedir } from 'node:os';
import { join } from 'node:path';
import type { ExtensionDescriptor } from '../../ports/descriptor.js';
import { isWithin } from '../../storage/paths.js';
import type { HostApiOptions } from './host-api/operations.js';

export type ExtensionSource = 'bundled' | 'user' | 'workspace';
export type ShutdownReason =
  | 'run_completed'
  | 'run_canceled'
  | 'run_failed'
  | 'manager_error'
  | 'health_failed';

/** One request on the wire, once it has ended. */
export interface CallRecord {
  readonly extension: string;
  readonly direction: 'host→ext' | 'ext→host';
  readonly method: string;
  /** Empty when it needs none. */
  readonly capability: string;
  readonly latencyMs: number;
  readonly error?: string;
}

/** What `createHost({ productize })` takes. */
export interface ProductizeOptions extends HostApiOptions {
  /** Names the run. Each event carries it too. Default: the host's id. */
  readonly runId?: string;
  /** The run's ancestors, the oldest first, joined by commas. Default: the host's own `PRODUCTIZE_PARENT_RUN_ID`. */
  readonly parentRunId?: string;
  /** The command that extensions are told has started the run. Default: `tasks run`. */
  readonly invokingCommand?: string;
  /** For the processes of a daemon's run. */
  readonly capabilityToken?: string;
  /**
   * Where an extension is told that it comes from. Default: `user` for a folder in `~/.productize` or `~/.compozy`,
   * and else `workspace`.
   */
  sourceOf?(this: void, extension: ExtensionDescriptor): ExtensionSource;
  /** Asked as each process is told to stop. Default: `run_completed`. One that is rolled back gets `manager_error`. */
  shutdownReason?(this: void): ShutdownReason;
  /** Called for each request in either direction, with no payload. */
  onCall?(this: void, record: CallRecord): void;
}

/** The options, with their defaults. */
export function runOf(options: ProductizeOptions, hostId: string) {
  const { env } = process;
  let invocations = 0;
  return {
    ...options,
    runId: options.runId ?? hostId,
    parentRunId: options.parentRunId ?? env.PRODUCTIZE_PARENT_RUN_ID ?? env.COMPOZY_PARENT_RUN_ID ?? '',
    invokingCommand: options.invokingCommand ?? 'tasks run',
    nextInvocationId: () => `hook-${String(++invocations).padStart(20, '0')}`,
    sourceOf: options.sourceOf ?? sourceByFolder,
  };
}

export type Run = ReturnType<typeof runOf>;

function sourceByFolder(extension: ExtensionDescriptor): ExtensionSource {
  return isWithin(extension.folder, join(homedir(), `.${extension.dialect}`)) ? 'user' : 'workspace';
}
