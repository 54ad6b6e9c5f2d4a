import type { AnyActorRef, AnyEventObject } from 'xstate';
import type { InvokeRequest } from '../ports/peer.js';
import type { Work } from '../ports/work.js';
import type { Sidecar } from './sidecar/sidecar.js';

/** Where a debugger or an injected fault gets into a host. A host has none unless one is in use. */
export interface Tap {
  /** Asked before a machine takes an event. If it says true, the event is the tap's to send again. */
  keeps?(actor: AnyActorRef, event: AnyEventObject): boolean;
  /** Resolves when the machine has taken all that was kept from it. Nothing, if there is none. */
  whenTaken?(actor: AnyActorRef): Promise<void> | undefined;
  /** A throw fails the start. */
  beforeLaunch?(sidecar: Sidecar): void;
  /** The sidecar has a new instance. */
  opened?(sidecar: Sidecar): void;
  /** One of the host's own tools waits for what this returns. */
  beforeHostTool?(request: InvokeRequest, work: Work): Promise<void> | undefined;
  /** It must let go of all that it holds, and leave. */
  hostStops(): void;
}
