import type { ErrorCode } from '../base/errors.js';
import type { HookPoint, OutcomeOf, PayloadOf } from './hook-point.js';
import type { Progress } from './schemas/contributions.js';

export interface Skip {
  readonly extension: string;
  readonly code: ErrorCode;
}

export interface CallOptions {
  /** Aborts the call. */
  readonly signal?: AbortSignal;
  /** Names the user session, for a host that serves several. Questions, surfaces and service calls inherit it. */
  readonly scope?: string;
  /** Any JSON, for the SDK's `ctx.meta`. */
  readonly meta?: unknown;
}

export interface InterceptOptions extends CallOptions {
  /** Names the call for hooks, as `ctx.callId`, and for events. For a tool call, pass the id that the model gave it. */
  readonly callId?: string;
}

export interface StreamOptions extends CallOptions {
  /** One of the model's `efforts`. */
  readonly effort?: string;
}

export interface InvokeOptions<Name extends string = string> extends InterceptOptions {
  /** Hears what the contribution reports with `ctx.progress`, until the call ends. */
  readonly onProgress?: (progress: Progress) => void;
  /** Which of the kind's operations to run. Default: the kind's default operation. */
  readonly operation?: Name;
  /** The time for the contribution's answer, or the longest silence of its stream, in place of the operation's. */
  readonly timeoutMs?: number;
}

export interface InterceptResult<Point extends HookPoint = HookPoint> {
  /** The verdict: false for a block, a deny, or a host's deny that no extension overrode. */
  readonly ok: boolean;
  readonly outcome: OutcomeOf<Point>;
  /** After every replacement. */
  readonly payload: PayloadOf<Point>;
  readonly generation: number;
  /** Optional extensions that were passed over: they failed, were down, or had not started. */
  readonly skipped: readonly Skip[];
  readonly reason?: string;
  /** The id of the extension that decided the outcome. */
  readonly by?: string;
}
