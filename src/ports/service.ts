import type { AnyActorRef } from 'xstate';
import type { Service } from '../contract/service.js';

/** A service with its handlers, as `createHost({ services })` takes it. */
export interface ServiceImplementation {
  readonly service: Service;
  readonly handlers: Readonly<Record<string, (params: never, context: never) => unknown>>;
  /** Whether an extension that is shutting down may still call it. */
  readonly duringShutdown?: boolean;
  /** @internal Whether a sidecar that serves no call has work of its own to finish with this service. */
  isFinishing?(this: void, sidecar: object): boolean;
  /** @internal Loads its handlers. */
  load?(): Promise<unknown>;
  /** The XState actors behind it, for the inspector to show. The service starts and stops them. */
  readonly actors?: readonly AnyActorRef[];
}
