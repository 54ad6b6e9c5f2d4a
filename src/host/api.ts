import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Observable } from 'rxjs';
import type { HookPoint, HookPoints, OutcomeOf, PayloadInputOf, PayloadOf } from '../contract/hook-point.js';
import type { ContributionOf, Kinds, Operation } from '../contract/kind.js';
import type { StandardHooks } from '../contract/standard-hooks.js';
import type { StandardKinds } from '../contract/standard-kinds.js';
import type { ExtensionEntry } from '../generations/member.js';
import type { ListedModel } from '../generations/models.js';
import type { ReloadPlan, ReloadReport } from '../reload/report.js';
import type { SidecarState } from '../machines/sidecar.js';
import type { BusEvent } from '../contract/bus-event.js';
import type { ActionResult } from '../ports/dialect.js';
import type { ErrorJson } from '../base/errors.js';
import type { Progress } from '../contract/schemas/contributions.js';
import type { ModelRequestInput } from '../contract/schemas/provider.js';
import type { ScopedWorkspace, Workspace } from '../contract/workspace.js';
import type { Skip } from '../calls/chain.js';
import type { ModelStream } from '../calls/model-stream.js';
import type { FieldValues, UiEvent } from '../contract/ui-events.js';
import type { HostEvent } from '../ports/events.js';

export type { ActionResult };

export interface CallOptions {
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
  /** Default: the kind's default operation. */
  readonly operation?: Name;
  /** The time for the contribution's answer, or the longest silence of its stream, in place of the operation's. */
  readonly timeoutMs?: number;
}

/** What `invoke` gives for an operation. */
export type Invoked<Op extends Operation> = Op extends { readonly streams: true }
  ? ModelStream<StandardSchemaV1.InferOutput<Op['output']>>
  : Promise<StandardSchemaV1.InferOutput<Op['output']>>;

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

/** What a host and a pin share. */
export interface HostCalls<Hooks extends HookPoints = StandardHooks, K extends Kinds = StandardKinds> {
  /** Runs a hook point's chain. Rejects when a guard or a required extension fails. */
  intercept<Name extends keyof Hooks & string>(
    point: Name,
    payload: PayloadInputOf<Hooks[Name]>,
    options?: InterceptOptions,
  ): Promise<InterceptResult<Hooks[Name]>>;
  /** Tells a hook point's observers, and asks nobody. It never waits for them. */
  emit<Name extends keyof Hooks & string>(
    point: Name,
    payload: PayloadInputOf<Hooks[Name]>,
    options?: Omit<InterceptOptions, 'signal'>,
  ): void;
  /** Puts an event on the bus, for the host's listeners and the extensions that want it. Returns its number, and never waits. */
  publish(kind: string, payload?: unknown, options?: Omit<CallOptions, 'signal'>): number;
  /** Takes its generation when it is first read, and reports every failure by throwing there. */
  stream(model: string, request: ModelRequestInput, options?: StreamOptions): ModelStream;
  list(kind: 'models'): ListedModel[];
  /** The contributions that are in force, in the host's order of extensions. */
  list<Name extends keyof K & string>(kind: Name): ContributionOf<K[Name]>[];
  /** The contribution that `invoke` would reach by this name, if any. Its cost does not grow with their number. */
  find<Name extends keyof K & string>(kind: Name, id: string): ContributionOf<K[Name]> | undefined;
  /** Runs an operation of a contribution. One that streams gives what `stream` gives, and any other a promise. */
  invoke<
    Name extends keyof K & string,
    Op extends keyof K[Name]['operations'] & string = K[Name]['defaultOperation'],
  >(
    kind: Name,
    id: string,
    input: StandardSchemaV1.InferInput<K[Name]['operations'][NoInfer<Op>]['input']>,
    options?: InvokeOptions<Op>,
  ): Invoked<K[Name]['operations'][Op]>;
}

/** One generation, kept for a whole turn. */
export interface Pin<
  Hooks extends HookPoints = StandardHooks,
  K extends Kinds = StandardKinds,
> extends HostCalls<Hooks, K> {
  readonly generation: number;
  /** Aborts when the host stops. */
  readonly signal: AbortSignal;
  /** In the pin's scope. From its first write until its release, the pin keeps the write lease. */
  readonly workspace: ScopedWorkspace;
  /** Calls in flight still end on the pin's generation. Safe to repeat. */
  release(): void;
  [Symbol.dispose](): void;
}

export interface UiAction {
  readonly name: `/${string}:${string}`;
  readonly extension: string;
  readonly action: string;
  readonly label?: string;
}

export interface ActionOptions extends CallOptions {
  readonly args?: Readonly<Record<string, string>>;
}

/** What a front end needs to show the UI of extensions. Their questions go to the `ui.ask` option. */
export interface HostUi {
  /**
   * A reset, then what is shown now, then every change: this scope's own and the unscoped, never
   * another scope's. Completes when the host has stopped.
   */
  events(this: void, scope?: string): Observable<UiEvent>;
  /** Those of the extensions that are serving, sorted by name. */
  actions(this: void): UiAction[];
  /** @param name As in `/guard:status`. */
  invoke(this: void, name: string, options?: ActionOptions): Promise<ActionResult>;
  /** Sends values to the process that showed the form. The form closes if they are accepted. */
  submit(
    this: void,
    key: string,
    values: FieldValues,
    options?: CallOptions,
  ): Promise<{ readonly accepted: boolean }>;
  /** For a scope that is over: removes its surfaces and cancels its questions. */
  dropScope(this: void, scope: string): void;
}

export interface ReloadOptions {
  /** Restarts all extensions, or those with these ids, even if nothing has changed. */
  readonly force?: boolean | readonly string[];
  /** The new list. It replaces the old one only if the reload is not rolled back. */
  readonly extensions?: readonly (string | ExtensionEntry)[];
}

export interface ExtensionSnapshot {
  readonly id: string;
  readonly state: SidecarState;
  readonly pid?: number;
  readonly restarts: number;
  readonly error?: ErrorJson;
}

export interface HostSnapshot {
  readonly hostId: string;
  /** 0 before the start. */
  readonly generation: number;
  readonly extensions: readonly ExtensionSnapshot[];
  /** Why contributions were left out, if any were. */
  readonly diagnostics?: readonly ErrorJson[];
}

export interface Host<
  Hooks extends HookPoints = StandardHooks,
  K extends Kinds = StandardKinds,
> extends HostCalls<Hooks, K> {
  /** Rejects, leaving no process, when a required extension fails or a folder's manifest cannot be read. */
  start(): Promise<ReloadReport>;
  /** Resolves at the cutover or after the rollback. A bad extension never makes it reject. */
  reload(options?: ReloadOptions & { readonly dryRun?: false }): Promise<ReloadReport>;
  /** Says what a reload would do, and does nothing. */
  reload(options: ReloadOptions & { readonly dryRun: true }): Promise<ReloadPlan>;
  pin(options?: Omit<CallOptions, 'signal'>): Pin<Hooks, K>;
  /** Tells the running extensions that these files of the host's have changed. */
  resourcesChanged(paths: readonly string[]): void;
  snapshot(): HostSnapshot;
  readonly ui: HostUi;
  /** The files of `workspaceRoot`, with their write lease and checkpoints. */
  readonly workspace: Workspace;
  /** Completes when the host has stopped. */
  readonly events$: Observable<HostEvent>;
  /**
   * Listens to the bus until what it returns is called. `kinds` takes patterns such as `note.*` and `*`.
   * With a scope, it hears that scope's events and the unscoped; without one, all.
   */
  subscribe(
    kinds: string | readonly string[],
    listener: (event: BusEvent) => unknown,
    options?: Pick<CallOptions, 'scope'>,
  ): () => void;
  /** Resolves when queued observations and events are delivered and services have stopped or started, or after `shutdownMs`. */
  flush(): Promise<void>;
  /** Flushes, aborts staging, calls and pins, and resolves when every process is gone. Safe to repeat. */
  stop(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}
