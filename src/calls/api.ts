import type { StandardSchemaV1 } from '@standard-schema/spec';
import type {
  CallOptions,
  InterceptOptions,
  InterceptResult,
  InvokeOptions,
  StreamOptions,
} from '../contract/calls.js';
import type { HookPoints, PayloadInputOf } from '../contract/hook-point.js';
import type { ContributionOf, Kinds, Operation } from '../contract/kind.js';
import type { ModelRequestInput } from '../contract/schemas/provider.js';
import type { StandardHooks } from '../contract/standard-hooks.js';
import type { StandardKinds } from '../contract/standard-kinds.js';
import type { ScopedWorkspace } from '../contract/workspace.js';
import type { ListedModel } from '../generations/models.js';
import type { ModelStream } from './model-stream.js';

/** What `invoke` gives for an operation. */
export type Invoked<Op extends Operation> = Op extends { readonly streams: true }
  ? ModelStream<StandardSchemaV1.InferOutput<Op['output']>>
  : Promise<StandardSchemaV1.InferOutput<Op['output']>>;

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
