import { Subject, type Observable } from 'rxjs';
import type { ReloadReport } from '../contract/reload-report.js';
import type { LeaseState } from '../machines/lease.js';
import type { ReloadState } from '../machines/reload.js';
import type { SidecarPhase, SidecarState } from '../machines/sidecar.js';
import type { LogEntry } from './connector.js';
import type { SandboxOptions } from './run-settings.js';
import type { HookResult } from './peer.js';
import type { ErrorJson, PillionError } from '../base/errors.js';
import type { RewindReport } from '../contract/workspace.js';
import type { Skip } from '../contract/calls.js';
import type { UiEvent } from '../contract/ui-events.js';

/** `join`: a late extension came up, or one changed its offer. `recovery`: one crashed after its files had changed. */
export type ReloadCause = 'start' | 'request' | 'watch' | 'join' | 'recovery';

/** One extension's turn in an intercept. */
export interface StepTrace {
  readonly extension: string;
  readonly phase: 'chain' | 'slot';
  /** It was asked again, about the call's final form. */
  readonly recheck?: true;
  readonly durationMs: number;
  readonly decision?: HookResult['decision'];
  /** Why it was skipped, or failed the call. */
  readonly error?: ErrorJson;
}

interface CallFacts {
  readonly generation: number;
  readonly durationMs: number;
  readonly scope?: string;
  readonly callId?: string;
  readonly error?: ErrorJson;
}

type EventBody =
  | {
      readonly type: 'sidecar.state';
      readonly extension: string;
      /** Tells the sidecars of one extension apart, as in `guard@3`. */
      readonly key: string;
      readonly state: SidecarState;
      readonly phase: SidecarPhase;
      readonly pid?: number;
      /** Given if it is confined: what it may reach besides its own. */
      readonly sandbox?: Required<SandboxOptions>;
      readonly restarts: number;
      readonly error?: ErrorJson;
    }
  | {
      readonly type: 'sidecar.spawned';
      readonly extension: string;
      readonly key: string;
      readonly pid?: number;
      readonly sandbox?: Required<SandboxOptions>;
    }
  | { readonly type: 'reload.state'; readonly state: ReloadState; readonly cause?: ReloadCause }
  | { readonly type: 'reload.finished'; readonly cause: ReloadCause; readonly report: ReloadReport }
  | { readonly type: 'generation.active'; readonly generation: number; readonly sidecars: readonly string[] }
  | { readonly type: 'generation.drained'; readonly generation: number }
  | (CallFacts & {
      readonly type: 'intercept.finished';
      readonly point: string;
      readonly outcome: 'continue' | 'block' | 'allow' | 'deny' | 'failed';
      /** The host's own verdict, at a point that has one. */
      readonly hostVerdict?: boolean;
      readonly steps: readonly StepTrace[];
    })
  | (CallFacts & {
      readonly type: 'stream.finished';
      readonly model: string;
      readonly extension?: string;
      readonly outcome: 'completed' | 'cancelled' | 'failed';
      readonly chunks: number;
    })
  | (CallFacts & {
      readonly type: 'invoke.finished';
      readonly kind: string;
      readonly id: string;
      readonly operation: string;
      readonly extension: string;
      readonly outcome: 'completed' | 'cancelled' | 'failed';
      /** Those that were passed over at any hook point on its way, if any were. */
      readonly skipped?: readonly Skip[];
      /** Of an operation that streams. */
      readonly chunks?: number;
    })
  | (CallFacts & { readonly type: 'service.finished'; readonly extension: string; readonly method: string })
  | { readonly type: 'lease.state'; readonly state: LeaseState }
  | { readonly type: 'lease.waiting'; readonly workspace: string; readonly holderPid?: number }
  | {
      readonly type: 'workspace.changed';
      readonly path: string;
      readonly change: 'created' | 'changed' | 'removed';
      readonly extension?: string;
      readonly scope?: string;
    }
  | { readonly type: 'workspace.rewound'; readonly report: RewindReport; readonly scope?: string }
  | UiEvent
  | (LogEntry & { readonly type: 'log'; readonly extension: string })
  | { readonly type: 'warning'; readonly extension?: string; readonly error: ErrorJson };

/** All that happens in a host, as plain JSON with no hook payloads and no answers. The union is open: ignore a `type` that you do not know. */
export type HostEvent = EventBody & {
  /** Milliseconds since 1970. */
  readonly at: number;
};

export type EventSink = Pick<Events, 'observed' | 'emit' | 'warn'>;

export class Events {
  readonly #subject = new Subject<HostEvent>();
  readonly events$: Observable<HostEvent> = this.#subject.asObservable();

  /** Whether anyone listens. What is costly to report is not even collected otherwise. */
  get observed(): boolean {
    return this.#subject.observed;
  }

  emit(event: EventBody): void {
    // With `at` after the spread, V8 takes a slow path that costs each observed call several microseconds.
    if (this.observed) this.#subject.next({ at: Date.now(), ...event });
  }

  warn(error: PillionError): void {
    const { extension } = error;
    this.emit({ type: 'warning', ...(extension !== undefined && { extension }), error: error.toJSON() });
  }

  complete(): void {
    this.#subject.complete();
  }
}
