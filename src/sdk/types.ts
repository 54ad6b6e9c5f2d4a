import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { DecisionOf, HookPoint, HookPoints, PayloadInputOf, PayloadOf } from '../contract/hook-point.js';
import type { DescriptorInputOf, Kind, Kinds, Operation } from '../contract/kind.js';
import type { Service, ServiceClient } from '../contract/service.js';
import type { StandardHooks } from '../contract/standard-hooks.js';
import type { StandardKinds } from '../contract/standard-kinds.js';
import type { BusEvent } from '../contract/bus-event.js';
import type { LogLevel } from '../protocol/v2/additions.js';
import type { Progress } from '../contract/schemas/contributions.js';
import type { TraceContext } from '../contract/trace-context.js';
import type { Chunk, ModelDescriptor, ModelRequest } from '../contract/schemas/provider.js';
import type { StandardContributions } from './kinds/shapes.js';
import type { State } from './state.js';
import type { Ui } from './ui.js';
import type { Workspace } from './workspace.js';

export type Awaitable<T> = T | PromiseLike<T>;

/** An extension: what `serve` takes. `Hooks` and `K` are its host's contract. */
export interface Extension<
  Hooks extends HookPoints = StandardHooks,
  K extends Kinds = StandardKinds,
> extends StandardContributions {
  /** The extension's name. */
  readonly name: string;
  /** Its version. */
  readonly version: string;
  /** The host's own hook points, in place of the standard ones. */
  readonly hooks?: Hooks;
  /** Asked before the host goes on. Return nothing to continue. */
  readonly intercept?: NoInfer<Interceptors<Hooks>>;
  /** Told the final payload afterwards, one at a time and in order. */
  readonly observe?: NoInfer<Observers<Hooks>>;
  /**
   * Handlers for events of the bus, by kind or by a pattern such as `note.*`. They run one at a time, in order.
   * The manifest needs the capability `events.read`.
   */
  readonly events?: Readonly<Record<string, EventHandler>>;
  /** Models, by `<provider>/<model>`. The host offers each as `plugin/<extension id>/<provider>/<model>`. */
  readonly providers?: Readonly<Record<string, Provider>>;
  /** The host's own kinds. They only give `contributes` its types. */
  readonly kinds?: K;
  /** Contributions of any kind, by kind and id. */
  readonly contributes?: NoInfer<Contributes<K>>;
  /**
   * Finds more contributions and handlers as the process starts, with `ctx.config` at hand. The start waits for it, so
   * it must not await an effect, such as a write to state, which waits for the cutover.
   */
  setup?(ctx: Context): Awaitable<NoInfer<Setup<Hooks, K>> | void>;
  /** Commands that a person runs as `/<extension id>:<action>`. */
  readonly actions?: Readonly<Record<string, ActionHandler | Action>>;
  /** What to do when a form published with `ctx.ui.form` is submitted, by the form's id. */
  readonly forms?: Readonly<Record<string, FormHandler>>;
  /** The version of the stored values, and their migration. */
  readonly state?: StateSchema;
  /** Runs once after the handshake, beside the first calls. If it throws, the process exits with code 1. */
  start?(ctx: Context): unknown;
  /** Asked by the host's probes. Return `false`, or throw, to fail one. */
  health?(): Awaitable<boolean | void>;
  /** Runs once before the process exits, for a bounded time. */
  shutdown?(): unknown;
  /** Called when the host says that files have changed. */
  resourcesChanged?(paths: string[], ctx: Context): unknown;
}

/** What `setup` may add to an extension. */
export interface Setup<
  Hooks extends HookPoints = StandardHooks,
  K extends Kinds = StandardKinds,
> extends StandardContributions {
  readonly contributes?: Contributes<K>;
  readonly intercept?: Interceptors<Hooks>;
  readonly observe?: Observers<Hooks>;
  /** The terms at each of those points, for a format whose manifest cannot list hook points. */
  readonly subscriptions?: {
    readonly [Name in keyof Hooks]?: {
      readonly priority?: number;
      readonly required?: boolean;
      readonly timeoutMillis?: number;
    };
  };
}

export type Contributes<K extends Kinds> = {
  readonly [Name in keyof K]?: Readonly<Record<string, Contributed<K[Name]>>>;
};

/** A contribution in its general form: the fields of its descriptor, and a handler for each operation. */
export type Contributed<K extends Kind> = Partial<DescriptorInputOf<K>> & {
  readonly [Name in keyof K['operations'] as K['operations'][Name] extends Optional ? never : Name]: Handler<
    K['operations'][Name]
  >;
} & {
  readonly [Name in keyof K['operations'] as K['operations'][Name] extends Optional ? Name : never]?: Handler<
    K['operations'][Name]
  >;
};

type Optional = { readonly optional: true };

type Handler<Op extends Operation> = (
  input: StandardSchemaV1.InferOutput<Op['input']>,
  ctx: Context,
) => Op extends { readonly streams: true }
  ? AsyncIterable<StandardSchemaV1.InferInput<Op['output']>>
  : Awaitable<StandardSchemaV1.InferInput<Op['output']>>;

export type Interceptors<Hooks extends HookPoints = StandardHooks> = {
  readonly [Name in keyof Hooks as [DecisionOf<Hooks[Name]>] extends [never] ? never : Name]?: Interceptor<
    Hooks[Name]
  >;
};

export type Observers<Hooks extends HookPoints = StandardHooks> = {
  readonly [Name in keyof Hooks]?: Observer<Hooks[Name]>;
};

export type Interceptor<Point extends HookPoint> = (
  payload: PayloadOf<Point>,
  ctx: Context,
) => Awaitable<Answer<Point> | void>;

export type Observer<Point extends HookPoint> = (payload: PayloadOf<Point>, ctx: Context) => unknown;

export type EventHandler = (event: BusEvent, ctx: Context) => unknown;

/** What an interceptor may return: only the decisions that its point takes. */
export type Answer<Point extends HookPoint> =
  | { readonly decision: 'continue' }
  | Verdict<Exclude<DecisionOf<Point>, 'replace'>>
  | ('replace' extends DecisionOf<Point> ? Replacement<PayloadInputOf<Point>> : never);

type Verdict<Taken> = Taken extends string ? { readonly decision: Taken; readonly reason?: string } : never;

type Replacement<Payload> =
  | { readonly decision: 'replace'; readonly replacement: Payload; readonly patch?: never }
  | { readonly decision: 'replace'; readonly patch: Partial<Payload>; readonly replacement?: never };

export interface Provider extends Omit<ModelDescriptor, 'ref'> {
  stream(request: ModelRequest, ctx: StreamContext): AsyncIterable<Chunk>;
}

/** A string that it returns is the message for the person. */
export type ActionHandler = (args: Record<string, string>, ctx: Context) => Awaitable<string | void>;

export interface Action {
  readonly label?: string;
  readonly run: ActionHandler;
}

/** Return `false` to refuse the values and leave the form open. */
export type FormHandler = (values: Record<string, unknown>, ctx: Context) => Awaitable<boolean | void>;

export interface StateSchema {
  /** Raise it when the shape of the stored values changes. */
  readonly version: number;
  /** Turns all the values stored under version `from` into those of this version. */
  migrate?(values: Record<string, unknown>, from: number): Awaitable<Record<string, unknown>>;
}

export type Log = {
  readonly [Level in LogLevel]: (message: string, fields?: Readonly<Record<string, unknown>>) => void;
};

/** What a handler knows of its call, and its way to the host. It stays usable after the call has ended. */
export interface Context {
  /** Aborts when the host gives up on the call, or the extension shuts down. */
  readonly signal: AbortSignal;
  /** The user session that the call belongs to, in a host that serves several. */
  readonly scope: string | undefined;
  /** Whatever JSON the host passed with the call. */
  readonly meta: unknown;
  /** The host's name for the call, such as the id that a model gave its tool call. */
  readonly callId: string | undefined;
  /** While the host is traced: its span for this call, as a carrier for OpenTelemetry's `propagation.extract`. */
  readonly traceContext: TraceContext | undefined;
  /** The call has changed since this guard passed it, and this is its final form. Only a refusal counts. */
  readonly recheck: boolean;
  /** Tells the caller of an invoke how far it has come, if the caller listens. A string is the `message`. */
  readonly progress: (progress: Progress | string) => void;
  /** The host's configuration for this extension. */
  readonly config: unknown;
  /** The extension's id in this host. */
  readonly id: string;
  readonly workspaceRoot: string;
  /** A folder of the extension's own, which outlasts reloads, updates and the host. It exists. */
  readonly dataDir: string;
  readonly log: Log;
  readonly ui: Ui;
  readonly state: State;
  /** Puts an event on the bus, and resolves to its number. The manifest needs the capability `events.publish`. */
  readonly publish: (kind: string, payload?: unknown) => Promise<number>;
  readonly workspace: Workspace;
  /** A client for one of the host's services. */
  readonly service: <S extends Service>(definition: S) => ServiceClient<S>;
}

export interface StreamContext extends Context {
  readonly model: string | undefined;
  readonly effort: string | undefined;
}
