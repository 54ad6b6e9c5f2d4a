// What a trace holds of one call. Types only: a browser may import it.
import type { ErrorJson } from '../src/base/errors.js';

export type CallOutcome = 'completed' | 'blocked' | 'failed' | 'cancelled';

/**
 * One use of the host, written when it has ended. Payloads are there only if they are captured. They are redacted,
 * and a long text or list is cut, with a mark that begins with `…` in place of the rest.
 */
export interface RecordedCall {
  readonly method: 'intercept' | 'emit' | 'publish' | 'invoke' | 'stream';
  /** The point, the event's kind, the model or the contribution, as the caller gave it. */
  readonly name: string;
  readonly kind?: string;
  readonly operation?: string;
  /** Whose contribution it was. */
  readonly extension?: string;
  readonly scope?: string;
  readonly callId?: string;
  /** Above 0, it was made within another call. */
  readonly depth: number;
  readonly generation?: number;
  /** The `seq` of the last record before it began. */
  readonly after: number;
  /** Milliseconds since 1970. */
  readonly startedAt: number;
  readonly durationMs: number;
  readonly outcome: CallOutcome;
  /** An intercept's verdict, or how a tool call was refused. */
  readonly decision?: string;
  /** Who decided. Nobody is named for the host's own verdict. */
  readonly by?: string;
  readonly reason?: string;
  readonly error?: ErrorJson;
  /** The tool has answered, with an error as its result. */
  readonly isError?: true;
  /** Of a call that has streamed any. */
  readonly chunks?: number;
  /** In the order in which they began. */
  readonly parts: readonly CallPart[];
  /** How many further parts were left out. */
  readonly omitted?: number;
  readonly input?: unknown;
  readonly output?: unknown;
}

export interface CallPart {
  /**
   * `round`: one pass along a hook point, whose parts are `hook`s. `permit`: the host's own verdict on a tool call.
   * `run`: the contributor's work. `service`: a sidecar's call to the host.
   */
  readonly type: 'wait' | 'round' | 'hook' | 'permit' | 'run' | 'service';
  /** What a wait was for, or the point, the contribution or the service's method. */
  readonly name: string;
  /** The index of the part that it is within. */
  readonly parent?: number;
  readonly extension?: string;
  /** It is about the call's final form. */
  readonly recheck?: true;
  /** The hook is asked as a slot's owner. */
  readonly slot?: true;
  /** Since the call began. */
  readonly startMs: number;
  readonly durationMs: number;
  readonly decision?: string;
  readonly reason?: string;
  readonly error?: ErrorJson;
  /** Of a round in which a hook replaced the payload: what the round began with. */
  readonly input?: unknown;
  /** What a hook's `replace` left. */
  readonly output?: unknown;
}
