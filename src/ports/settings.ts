export interface Timeouts {
  /** The budget of one start or reload. Default: 30 s. */
  readonly startMs: number;
  /** How long a start or a reload waits for optional extensions that are not serving yet. Default: 2 s. */
  readonly graceMs: number;
  /** From a cutover until replaced processes are stopped, whatever still holds them. Default: 1 hour. */
  readonly drainMs: number;
  /** How long a process gets to answer the request to stop. Default: 5 s. */
  readonly shutdownMs: number;
  /** How long a stream may stay silent while its reader waits. Default: 5 minutes. */
  readonly streamIdleMs: number;
  /** How long a UI action or a submit may take, not counting the time that a person is being asked. Default: 30 s. */
  readonly actionMs: number;
}

export interface HealthOptions {
  /** The time between probes. 0 switches them off. Default: 10 s. */
  readonly intervalMs: number;
  /** How long a sidecar has to answer one. Default: 5 s. */
  readonly timeoutMs: number;
}
