import type { Observable } from 'rxjs';
import type { PillionError } from '../base/errors.js';
import type { EventHeader } from '../contract/bus-event.js';
import type { Decision } from '../contract/hook-point.js';
import type { Announcement } from '../contract/schemas/contributions.js';
import type { Chunk, ModelDescriptor, ModelRequest } from '../contract/schemas/provider.js';
import type { StopReason } from '../machines/sidecar.js';
import type { Subscription } from './descriptor.js';
import type { Work } from './work.js';

/**
 * A running unit, as the core talks to it. It has a facet for each thing that it can do, from its greeting on.
 * Its methods fail with a `PillionError`, at once when their work is abandoned.
 */
export interface Peer {
  /** Checks what it says of itself against the manifest. */
  greet(): Promise<Greeting>;
  /**
   * Subscribed to once, when the host is ready for its calls. The start waits for the first offer, its end or its failure.
   * A later, different offer queues a cutover that restarts nothing.
   */
  readonly offer$: Observable<Offer>;
  /** Says why it is of no more use. */
  readonly lost$: Observable<PillionError>;
  /** The steps come in their order, some left out, until it is gone. That of `ask` is over when it has answered. */
  stop(step: StopStep, request: StopRequest): Promise<void> | void;
  /** Resolves when it has stopped. Whatever it has spawned and left running is killed then. */
  readonly gone: Promise<void>;
  /** Of the process that it lives in, while it has one. */
  readonly pid?: number;
  /** True from the first sign of trouble, before `lost$` knows the cause, so that no new call is sent. */
  readonly isFailing?: boolean;

  readonly hooks?: HooksFacet;
  readonly contributions?: ContributionsFacet;
  readonly models?: ModelsFacet;
  readonly events?: EventsFacet;
  readonly state?: StateFacet;
  readonly ui?: UiFacet;
  readonly health?: HealthFacet;
  resourcesChanged?(paths: readonly string[]): void;
}

export type StopStep = 'ask' | 'close' | 'terminate' | 'kill';

export interface StopRequest {
  /** Its time for the whole shutdown. */
  readonly timeoutMs: number;
  readonly reason: StopReason | null;
}

export interface HooksFacet {
  intercept(point: string, payload: Payload, work: Work, request: HookRequest): Promise<HookResult>;
  /** Resolves when the observation is delivered, as far as the dialect can tell. */
  observe?(point: string, payloadJson: string, work: Work): Promise<void>;
}

export interface ContributionsFacet {
  /** Only for what it has offered, though a pinned call may name what a later offer lacks. The answer is unchecked. */
  invoke(request: InvokeRequest, work: Work): Promise<unknown>;
  invokeStream?(request: InvokeRequest, sink: StreamSink<Item>, work: Work): StreamHandle;
}

export interface ModelsFacet {
  readonly catalog: readonly ModelDescriptor[];
  /** Completes the catalog. It never fails, and waits only briefly. */
  loadModels?(): Promise<void>;
  openStream(request: StreamRequest, sink: StreamSink, work: Work): StreamHandle;
}

export interface EventsFacet {
  /** What `Greeting.wantsEvent` goes by now, as data that is kept with its offer. */
  readonly filter?: readonly string[];
  /** Only for what `Greeting.wantsEvent` wants. Resolves when the event is handled. */
  deliverEvent(header: EventHeader, payloadJson: string | undefined, work: Work): Promise<void>;
  /** Its queue had no room for this one. It must not throw. */
  missedEvent?(header: EventHeader): void;
}

export interface StateFacet {
  migrateState(values: Record<string, unknown>, from: number, work: Work): Promise<Record<string, unknown>>;
}

export interface UiFacet {
  /** Only for one of `Greeting.actions`. */
  invokeAction(
    id: string,
    args: Readonly<Record<string, string>> | undefined,
    work: Work,
  ): Promise<ActionResult>;
  /** Only for a form that it has published. */
  submitForm(surfaceId: string, values: Record<string, unknown>, work: Work): Promise<{ accepted: boolean }>;
}

export interface HealthFacet {
  /** Rejects when it says that it is not well. */
  probe(work: Work): Promise<void>;
}

/** How an extension is asked at a hook point. */
export interface HookRequest {
  /** Absent for a slot's owner. */
  readonly subscription?: Subscription;
  /** The call does not pass without its answer. */
  readonly required: boolean;
  /** It has passed an earlier form of this call. */
  readonly recheck: boolean;
  /** The payload as the host passed it. */
  readonly original: Payload;
}

/** What a peer says of itself. It still holds while its sidecar restarts. */
export interface Greeting {
  /** Default: 0. */
  readonly stateSchemaVersion?: number;
  /** In place of the host's, unless that has switched probes off. */
  readonly probeIntervalMs?: number;
  /** In place of the host's. It gets all of this time before it is terminated, however soon it answers. */
  readonly shutdownMs?: number;
  /** The only points whose observations it wants, if it said. */
  readonly observes?: readonly string[];
  /** The only points at which it answers, if it said. At any other it only observes. */
  readonly intercepts?: readonly string[];
  /** Its filter on the bus. Without one, it gets no events. */
  readonly wantsEvent?: (event: EventHeader) => boolean;
  readonly actions?: readonly ActionDescriptor[];
}

/** What a peer adds to its manifest. A restart must offer the same, or it comes in as a new sidecar. */
export interface Offer {
  readonly contributions: readonly Announcement[];
  /** In place of the manifest's. */
  readonly subscriptions?: readonly Subscription[];
  /** In place of the greeting's. */
  readonly observes?: readonly string[];
  /** In place of the greeting's. */
  readonly intercepts?: readonly string[];
}

export interface InvokeRequest {
  readonly kind: string;
  readonly id: string;
  readonly operation: string;
  readonly inputJson: string | undefined;
  /** As in `"notes" failed at <what>`. */
  readonly what: string;
}

/** One chunk of an operation's stream. */
export interface Item {
  readonly value?: unknown;
}

export interface ActionDescriptor {
  readonly id: string;
  /** Cleaned. */
  readonly label?: string;
}

export interface ActionResult {
  readonly accepted: boolean;
  /** For the user. It is free of secrets and terminal escapes. */
  readonly message?: string;
}

export interface Payload {
  readonly value: unknown;
  /** Serialized at most once, however many sidecars get it. */
  readonly json: string;
}

export interface HookResult {
  readonly decision: 'continue' | Decision;
  /** Cleaned. */
  readonly reason?: string;
  readonly replacement?: unknown;
  /** Top-level fields to overwrite, whatever the point's fold. */
  readonly patch?: Readonly<Record<string, unknown>>;
  /** The form that it has judged, if not the one that it was given. Its approval holds for that alone. */
  readonly shown?: Payload;
}

export interface StreamRequest {
  readonly model: ModelDescriptor;
  readonly effort?: string;
  readonly request: ModelRequest;
}

/** What a provider says of a stream that it could not finish. */
export interface StreamFailure {
  readonly message: string;
  readonly interrupted: boolean;
  readonly retryAfterMs?: number;
}

/** Takes a stream as it arrives: in any order, with duplicates and gaps. Text in a failure is cleaned. */
export interface StreamSink<T = Chunk> {
  chunk(seq: number, chunk: T, bytes: number): void;
  /** A chunk of the host's own, which has no number. */
  insert(chunk: T): void;
  end(lastSeq: number, failure?: StreamFailure): void;
  fail(error: PillionError): void;
}

/** The reader's hold on the source of a stream. */
export interface StreamHandle {
  /** The bytes that wait for the reader. The source slows down while there are many. */
  setBacklog(bytes: number): void;
  /** Cancels the stream, unless it has ended. */
  close(): void;
}
