import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { ServiceImplementation } from '../ports/service.js';
import type { Work } from '../ports/work.js';
import type { Sidecar } from '../actors/sidecar/sidecar.js';
import type { HookPoints } from '../contract/hook-point.js';
import type { Service } from '../contract/service.js';
import type { StandardHooks } from '../contract/standard-hooks.js';
import type { HostCalls } from './api.js';
import { checkOptionNames } from '../base/option-names.js';
import type { ScopedWorkspace } from '../contract/workspace.js';

/** Who calls a service, and on whose behalf. */
export interface ServiceContext<Hooks extends HookPoints = StandardHooks> {
  /** The id of the caller. It comes from the connection, so it cannot be forged. */
  readonly extension: string;
  /** The generation that is active as the call is accepted. */
  readonly generation: number;
  /** Inherited from the call that the extension is serving. */
  readonly scope?: string;
  readonly meta?: unknown;
  readonly callId?: string;
  /** Aborts when that call is given up, or the process is gone. */
  readonly signal: AbortSignal;
  /** For firing hooks in turn: on that call's generation and in its scope, within the nesting limit. */
  readonly host: HostCalls<Hooks>;
  /** The workspace's files, in that call's scope. Its deadline stands still while a change waits for the lease. */
  readonly workspace: ScopedWorkspace;
  /** Stops that call's deadline, as while a person is asked, until what it returns is called or the method ends. */
  pauseDeadline(this: void): () => void;
  /** Publishes an event in the caller's name, where `host.publish` does so in the host's. Returns its number. */
  publishAsCaller(this: void, kind: string, payload?: unknown): number;
  /** @internal As `pauseDeadline`, for all of the sidecar's calls: the SDK may have queued others behind this one. */
  waiting(this: void): () => void;
  /** @internal */
  readonly sidecar: Sidecar;
  /** @internal */
  readonly causes: readonly Work[];
}

export type ServiceHandlers<S extends Service, Hooks extends HookPoints = StandardHooks> = {
  readonly [M in keyof S['methods']]: (
    params: StandardSchemaV1.InferOutput<S['methods'][M]['params']>,
    context: ServiceContext<Hooks>,
  ) =>
    | StandardSchemaV1.InferInput<S['methods'][M]['result']>
    | Promise<StandardSchemaV1.InferInput<S['methods'][M]['result']>>;
};

export type { ServiceImplementation };

/**
 * Gives a service its handlers. To type `context.host` for a host's own hook points, pass them as `hooks`.
 *
 * @example
 * createHost({ extensions, services: [implementService(notes, { count: ({ tag }) => db.count(tag) })] });
 */
export function implementService<S extends Service, Hooks extends HookPoints = StandardHooks>(
  service: S,
  handlers: ServiceHandlers<S, NoInfer<Hooks>>,
  options: { readonly hooks?: Hooks } & Pick<ServiceImplementation, 'duringShutdown' | 'actors'> = {},
): ServiceImplementation {
  checkOptionNames('implementService', options, ['hooks', 'duringShutdown', 'actors']);
  return { service, handlers, duringShutdown: options.duringShutdown, actors: options.actors };
}
