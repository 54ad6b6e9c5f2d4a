import type { HostUi } from '../features/ui/api.js';
import type { HostCalls, Pin } from '../calls/api.js';
import type { CallOptions } from '../contract/calls.js';
import type { Observable } from 'rxjs';
import type { HookPoints } from '../contract/hook-point.js';
import type { Kinds } from '../contract/kind.js';
import type { StandardHooks } from '../contract/standard-hooks.js';
import type { StandardKinds } from '../contract/standard-kinds.js';
import type { DialectEntry } from '../dialects/dialects.js';
import type { ExtensionEntry } from '../generations/member.js';
import type { ReloadPlan } from '../reload/report.js';
import type { ReloadReport } from '../contract/reload-report.js';
import type { SidecarState } from '../machines/sidecar.js';
import type { BusEvent } from '../contract/bus-event.js';
import type { ActionResult } from '../ports/peer.js';
import type { ErrorJson } from '../base/errors.js';
import type { Workspace } from '../contract/workspace.js';
import type { ProcessUsage, SandboxOptions } from '../ports/run-settings.js';
import type { HostEvent } from '../ports/events.js';

export type { ActionResult };

export interface ReloadOptions {
  /** Restarts all extensions, or those with these ids, even if nothing has changed. */
  readonly force?: boolean | readonly string[];
  /** The new list. It replaces the old one only if the reload is not rolled back. */
  readonly extensions?: readonly (string | ExtensionEntry | DialectEntry)[];
}

export interface SnapshotOptions {
  /** Also measures each extension's memory and CPU time, which differ from moment to moment. Default: `false`. */
  readonly usage?: boolean;
}

export interface ExtensionSnapshot {
  readonly id: string;
  readonly state: SidecarState;
  /** Only of one that runs on demand, while it is not awake. Its `state` is then `draining`, `loaded` or `initializing`. */
  readonly phase?: 'fallingAsleep' | 'asleep' | 'waking' | 'resting';
  readonly pid?: number;
  /** Given if it is confined: what it may reach besides its own. */
  readonly sandbox?: Required<SandboxOptions>;
  readonly restarts: number;
  /** Only if it was asked for. Absent while it has no process, and on Windows. */
  readonly usage?: ProcessUsage;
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
  snapshot(options?: SnapshotOptions): HostSnapshot;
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
