import type { ZodMiniType } from 'zod/mini';
import type { ServedScopes } from '../actors/sidecar/served-scopes.js';
import type { Sidecar } from '../actors/sidecar/sidecar.js';
import type { ExtensionDescriptor, Subscription } from './descriptor.js';
import type { Decision, HookPoints } from '../contract/hook-point.js';
import type { StopReason } from '../machines/sidecar.js';
import type { ServiceImplementation } from '../calls/service-handlers.js';
import type { Workspace } from '../contract/workspace.js';
import type { EventHeader } from '../contract/bus-event.js';
import type { FullClock } from '../base/clock.js';
import type { Pipes } from '../protocol/rpc/connection.js';
import type { PillionError } from '../base/errors.js';
import type { LazyFormat, ManifestFormat } from './manifest-format.js';
import type { LogLevel } from '../protocol/v2/additions.js';
import type { Announcement } from '../contract/schemas/contributions.js';
import type { Chunk, ModelDescriptor, ModelRequest } from '../contract/schemas/provider.js';
import type { Work } from './work.js';

/** One format of extension: its manifest, and how to talk to its process. The core never names one. */
export interface Dialect extends ManifestFormat {
  /** What it tells every process, and no log may show. */
  readonly secrets?: unknown;
  connect(link: Link): Session;
  /** What its extensions, and no others, may ask of the host. */
  readonly services?: readonly ServiceImplementation[];
  readonly reporter?: Reporter;
  /** Where an author gives a handler more time, as in `raise <timeoutSetting>`. */
  readonly timeoutSetting?: string;
  /** For a format whose manifest lists no hook points. It runs none of the extension's code, and never rejects. */
  presumeGuards?(extension: ExtensionDescriptor, hooks: HookPoints): Promise<PresumedPoints>;
}

/** The points where an extension may be a guard, when no process of it has said. */
export interface PresumedPoints {
  readonly starting: readonly string[];
  readonly failed: readonly string[];
}

/** For a format that has events of its own for what becomes of its sidecars. It must not throw. */
export interface Reporter {
  /** It has entered a phase. */
  changed(sidecar: Sidecar): void;
  /** Its queue had no room for this event. */
  lostEvent(sidecar: Sidecar, event: EventHeader): void;
}

/** In the order in which a folder is tried. */
export type Dialects = readonly (Dialect | LazyFormat<Dialect>)[];

/** A dialect of which a host loads nothing more until a folder has one of its manifests. */
export interface LazyDialect<Options> extends Pick<ManifestFormat, 'manifests'> {
  /** Checks the host's option for it. */
  readonly optionsSchema: ZodMiniType;
  /** Called as the host is created, so that no later change to the caller's object reaches an extension. */
  copyOptions(this: void, given: Options): Options;
  load(host: DialectHost, options: Options): Promise<Dialect>;
}

/** What the runtime gives a dialect for one host. */
export interface DialectHost {
  readonly hostId: string;
  readonly home: string;
  readonly clock: FullClock;
  readonly hooks: HookPoints;
  readonly workspace: Workspace;
  /** Puts an event of the host's on the bus. It never throws. */
  publish(this: void, kind: string, payload: object): void;
}

/** What the runtime gives a dialect for one process. */
export interface Link {
  readonly extension: ExtensionDescriptor;
  readonly config: unknown;
  readonly pipes: Pipes;
  readonly clock: FullClock;
  readonly hostId: string;
  readonly workspaceRoot: string;
  readonly hooks: HookPoints;
  /** The host's time for a shutdown. */
  readonly shutdownMs: number;
  /** The number of the generation that the process is started for. */
  readonly generation: number;
  /** For a wire on which the process cannot name the scope that it acts for. */
  readonly scopes: ServedScopes;
  /** Makes text from this process fit for a log or an error: short, with no escapes and nothing like a secret. */
  clean(text: string): string;
  /** Makes text that it means for a person safe to show. It stays whole, but for the secrets that are known. */
  show(text: string): string;
  /** Takes raw text. It is cleaned, and limited in size and rate. */
  log(entry: LogEntry): void;
  /** Reports a fault that the connection survives. It is limited in rate. */
  warn(error: PillionError): void;
  /** The connection is of no more use. Without an error, the runtime finds the cause from the process's exit. */
  broken(error?: PillionError): void;
  /** Rejects with a `PillionError`. */
  callService(request: ServiceRequest): Promise<unknown>;
}

export interface LogEntry {
  readonly source: 'stderr' | 'stdout' | 'log';
  readonly level: LogLevel;
  readonly message: string;
  readonly hint?: string;
  readonly fields?: Readonly<Record<string, unknown>>;
  readonly scope?: string;
}

export interface ServiceRequest {
  readonly service: string;
  readonly method: string;
  readonly params: unknown;
  readonly scope?: string;
  /** The work on whose behalf it is made. A peer that cannot say which has all of its pending work here. */
  readonly causes: readonly Work[];
  /** Whether the peer could not name the cause. */
  readonly isGuess?: boolean;
  /** Whether the host was still waiting for the process's offer. */
  readonly isDuringSetup?: boolean;
  /** The manifest's capabilities that the process took up in its handshake, if it may take up fewer than all. */
  readonly accepted?: readonly string[];
  /** Aborts when the connection ends. */
  readonly signal: AbortSignal;
}

/** A conversation with one process. Its methods fail with a `PillionError`, at once when their work is abandoned. */
export interface Session {
  /** Checks what the process says of itself against the manifest. */
  handshake(): Promise<Greeting>;
  /** Completes the list of models, if the dialect has a step for that. It never fails, and waits only briefly. */
  loadModels(): Promise<void>;
  readonly models: readonly ModelDescriptor[];
  intercept(point: string, payload: Payload, work: Work, terms: InterceptTerms): Promise<Ruling>;
  /** Resolves when the observation is delivered, as far as the dialect can tell. */
  observe(point: string, payloadJson: string, work: Work): Promise<void>;
  /** Only for what `Greeting.wantsEvent` wants. Resolves when the event is handled. */
  deliverEvent?(header: EventHeader, payloadJson: string | undefined, work: Work): Promise<void>;
  openStream(order: StreamOrder, sink: StreamSink, work: Work): StreamTap;
  /** Asks what the process contributes, once the host is ready for its calls. Left out by a dialect without contributions. */
  loadOffer?(): Promise<Offer | undefined>;
  /** Only for what `loadOffer` announced. Resolves to the unchecked answer. */
  invoke?(order: InvokeOrder, work: Work): Promise<unknown>;
  invokeStream?(order: InvokeOrder, sink: StreamSink<Item>, work: Work): StreamTap;
  /** Only with `Greeting.answersProbes`. Rejects when the process says that it is not well. */
  probe(work: Work): Promise<void>;
  /** Only with `Greeting.migratesState`. */
  migrateState(values: Record<string, unknown>, from: number, work: Work): Promise<Record<string, unknown>>;
  /** Only for one of `Greeting.actions`. */
  invokeAction(
    id: string,
    args: Readonly<Record<string, string>> | undefined,
    work: Work,
  ): Promise<ActionResult>;
  /** Only for a form that this process has published. */
  submitForm(surfaceId: string, values: Record<string, unknown>, work: Work): Promise<{ accepted: boolean }>;
  resourcesChanged(paths: readonly string[]): void;
  shutdown(timeoutMs: number, reason?: StopReason | null): Promise<void>;
  /** Fails all that is pending. */
  close(error: PillionError): void;
}

/** How an extension is asked at a hook point. */
export interface InterceptTerms {
  /** Absent for a slot's owner. */
  readonly subscription?: Subscription;
  /** The call does not pass without its answer. */
  readonly required: boolean;
  /** It has passed an earlier form of this call. */
  readonly recheck: boolean;
}

export interface Greeting {
  readonly stateSchemaVersion: number;
  readonly migratesState: boolean;
  readonly answersProbes: boolean;
  /** In place of the host's, unless that has switched probes off. */
  readonly probeIntervalMs?: number;
  /** In place of the host's. */
  readonly shutdownMs?: number;
  /** It begins to exit only when its stdin closes, so it gets the rest of its shutdown time for that. */
  readonly exitsAtEndOfInput?: boolean;
  /** Its observers may cause hooks, which a stopping host refuses. So the host flushes before it begins to stop. */
  readonly observersCauseHooks?: boolean;
  /** The only points whose observations it wants, if it said. */
  readonly observes?: ReadonlySet<string>;
  /** The only points at which it answers, if it said. At any other it only observes. */
  readonly intercepts?: readonly string[];
  /** Its filter on the bus. Without one, it gets no events. */
  readonly wantsEvent?: (event: EventHeader) => boolean;
  readonly actions?: readonly ActionDescriptor[];
}

/** What a process adds to its manifest. A restart must offer the same, or it comes in as a new generation. */
export interface Offer {
  readonly contributions: readonly Announcement[];
  /** In place of the manifest's. */
  readonly subscriptions?: readonly Subscription[];
  /** In place of the greeting's. */
  readonly observes?: readonly string[];
  /** In place of the greeting's. */
  readonly intercepts?: readonly string[];
}

export interface InvokeOrder {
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

export interface Ruling {
  readonly decision: 'continue' | Decision;
  /** Cleaned. */
  readonly reason?: string;
  readonly replacement?: unknown;
  /** Top-level fields to overwrite, whatever the point's fold. */
  readonly patch?: Readonly<Record<string, unknown>>;
}

export interface StreamOrder {
  readonly model: ModelDescriptor;
  readonly effort?: string;
  readonly request: ModelRequest;
}

/** Takes a stream as it arrives: in any order, with duplicates and gaps. Text in a failure is cleaned. */
export interface StreamSink<T = Chunk> {
  chunk(seq: number, chunk: T, bytes: number): void;
  end(lastSeq: number, failure?: { readonly message: string; readonly interrupted: boolean }): void;
  fail(error: PillionError): void;
}

/** The reader's hold on the source of a stream. */
export interface StreamTap {
  /** The bytes that wait for the reader. The source slows down while there are many. */
  setBacklog(bytes: number): void;
  /** Cancels the stream, unless it has ended. */
  close(): void;
}
