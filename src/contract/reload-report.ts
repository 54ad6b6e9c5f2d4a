import type { ErrorJson } from '../base/errors.js';

export interface Failure {
  readonly id: string;
  readonly error: ErrorJson;
}

export interface ReloadReport {
  readonly status: 'committed' | 'unchanged' | 'rolled-back';
  /** The active one: after a rollback, the same as before. */
  readonly generation: number;
  /** The ids that have a new process in this generation. */
  readonly started: readonly string[];
  /** The ids whose old process has stopped, or will when its work has drained. */
  readonly stopped: readonly string[];
  /** After a rollback, its cause comes first. */
  readonly failed: readonly Failure[];
  /** Why contributions were left out of the active generation, if any were. */
  readonly diagnostics?: readonly ErrorJson[];
}
