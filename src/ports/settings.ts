export interface Timeouts {
  /** The budget of one start or reload. */
  readonly startMs: number;
  /** How long those wait for an optional extension that is not serving yet. */
  readonly graceMs: number;
  /** From a cutover until replaced processes are stopped, whatever still holds them. */
  readonly drainMs: number;
  /** How long a process gets to answer the request to stop. */
  readonly shutdownMs: number;
  /** How long a stream may stay silent while its reader waits. */
  readonly streamIdleMs: number;
  /** How long a UI action or a submit may take, not counting the time that a person is being asked. */
  readonly actionMs: number;
}

export interface HealthOptions {
  /** 0 switches probes off. */
  readonly intervalMs: number;
  readonly timeoutMs: number;
}
