import { MiB } from '../../base/limits.js';

export const mcpLimits = {
  /** A person may take this long over a question. */
  answerMs: 600_000,
  /** Calls that wait for a client to come back with its answers. */
  parkedCalls: 256,
  subscriptions: 1_000,
  uriLength: 8_192,
  completions: 100,
  bodyBytes: 8 * MiB,
  sessions: 1_000,
  /** For a client that had a stream open, which shows that it is there. */
  reconnectMs: 10_000,
  /** For one that never had. */
  idleMs: 3_600_000,
  /** What a session keeps for a client that resumes a stream. */
  replayEvents: 1_000,
  replayLength: 4 * MiB,
} as const;
