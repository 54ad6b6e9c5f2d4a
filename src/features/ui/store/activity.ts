/** What the embedding application says of its own work. */
export interface RuntimeSnapshot {
  readonly running: boolean;
  readonly pendingPrompt?: boolean;
  /** How many. */
  readonly backgroundJobs?: number;
  readonly cancelRequested?: boolean;
  readonly cancellable?: boolean;
}

/** Something of the application's own that waits for the user. */
export type PromptKind = 'question' | 'approval' | 'retry';

/** Whether there is work that the user is waiting for, as opposed to none or only background jobs. */
export function isForeground(runtime: RuntimeSnapshot): boolean {
  const { running, pendingPrompt, backgroundJobs = 0, cancellable } = runtime;
  return cancellable ?? (backgroundJobs > 0 && !pendingPrompt ? false : running);
}

/** A retry is pending for as long as its turn runs. The others are what `pendingPrompt` stands for. */
export function confirmsPrompt(runtime: RuntimeSnapshot, kind: PromptKind): boolean {
  return kind === 'retry' ? isForeground(runtime) : !!runtime.pendingPrompt;
}
