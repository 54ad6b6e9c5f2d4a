import type { Readable, Writable } from 'node:stream';
import type { Observable } from 'rxjs';
import type { FullClock } from '../base/clock.js';
import type { PillionError } from '../base/errors.js';
import type { ThreadBudget } from '../base/thread-budget.js';
import type { EventHeader } from '../contract/bus-event.js';
import type { HookPoints } from '../contract/hook-point.js';
import type { SidecarPhase } from '../machines/sidecar.js';
import type { ExtensionDescriptor } from './descriptor.js';
import type { LaunchContext, LaunchSpec } from './format.js';
import type { Peer, StopStep } from './peer.js';
import type { Confinement } from './sandbox.js';
import type { ServedScopes } from './served-scopes.js';
import type { ServiceImplementation } from './service.js';
import type { Work } from './work.js';

/** The running half of a dialect, for one host: from a unit to a peer. */
export interface Connector {
  /** Called for each start and restart. A throw fails it. */
  open(unit: ExtensionDescriptor, link: Link): Peer;
  /** What it tells every peer, and no log may show. */
  readonly secrets?: unknown;
  /** JSON: what it tells every peer that may change what the peer offers. A kept offer holds only while this is the same. */
  readonly shapesOffers?: unknown;
  /** Reads a kept `EventsFacet.filter`, if that is not a list of the bus's patterns. */
  wantsEvent?(this: void, filter: readonly string[], event: EventHeader): boolean;
  /** What its extensions, and no others, may ask of the host. */
  readonly services?: readonly ServiceImplementation[];
  /** The dot folders of the workspace in which those services keep documents, also for a confined extension. */
  readonly documentFolders?: readonly string[];
  /** Where an author gives a handler more time, as in `raise <timeoutSetting>`. */
  readonly timeoutSetting?: string;
  /** One of its sidecars has entered a phase. It must not throw. */
  onPhase?(sidecar: SidecarView): void;
}

/** A sidecar as a dialect sees it. It is the same object through all restarts. */
export interface SidecarView {
  readonly id: string;
  readonly key: string;
  readonly spec: { readonly extension: ExtensionDescriptor };
  readonly phase: SidecarPhase;
  /** Whoever reads from its peer charges here what the host did not ask for, and rests while it is overdrawn. */
  readonly budget: ThreadBudget;
  readonly error: PillionError | undefined;
  readonly instance: { readonly peer: Peer } | undefined;
}

/** What the core gives a connector for one peer. */
export interface Link extends LaunchContext {
  readonly extension: ExtensionDescriptor;
  readonly sidecar: SidecarView;
  readonly config: unknown;
  /** The extension's lasting folder, if the home can hold one. */
  readonly dataDir: string | undefined;
  /** Given if it is confined. `spawn` sees to its processes; what a dialect does on its behalf must ask here. */
  readonly sandbox?: Confinement;
  readonly clock: FullClock;
  readonly hostId: string;
  readonly hooks: HookPoints;
  /** The host's time for a shutdown. */
  readonly shutdownMs: number;
  /** The number of the generation that the peer is opened for. */
  readonly generation: number;
  /** For a wire on which the peer cannot name the scope that it acts for. */
  readonly scopes: ServedScopes;
  /**
   * Starts a process through the host's launcher and in its sandbox, with its stderr logged and redacted. A peer may do so once, for
   * each call, or never. It stops one whose work is abandoned; no process outlives it.
   */
  spawn(this: void, spec: LaunchSpec): Child;
  /** Makes text from this peer fit for a log or an error: short, with no escapes and nothing like a secret. */
  clean(text: string): string;
  /** Makes text that it means for a person safe to show. It stays whole, but for the secrets that are known. */
  show(text: string): string;
  /** From now on, hides these values in all that is shown of it. */
  conceal(secrets: Set<string>): void;
  /** Takes raw text. It is cleaned, and limited in size and rate. */
  log(entry: LogEntry): void;
  /** Reports a fault that the peer survives. It is limited in rate. */
  warn(error: PillionError): void;
  /** Tells of an answer that no call gets, such as a late one. It shows that the peer is busy, and does not hang. */
  noteProgress(): void;
  /** Rejects with a `PillionError`. */
  callService(request: ServiceRequest): Promise<unknown>;
}

/** A process that a peer has spawned. */
export interface Child extends Pick<Peer, 'pid' | 'isFailing'> {
  readonly stdin: Writable;
  readonly stdout: Readable;
  /** It gives text. */
  readonly stderr: Readable;
  /** Resolves when it, and all that it started, have exited. It never rejects. */
  readonly exited: Promise<ProcessExit>;
  /** Why it ended, with the exit code and the end of stderr. */
  readonly lost$: Observable<PillionError>;
  /** Resolves when its output is read too, and `lost$` has spoken. */
  readonly gone: Promise<void>;
  /** Gives it up. Without an error, `lost$` gets the cause from its exit. */
  fail(error?: PillionError): void;
  /** Closes its stdin, or signals it and all that it started. */
  stop(step: Exclude<StopStep, 'ask'>): void;
}

export interface ProcessExit {
  readonly code?: number | null;
  readonly signal?: string | null;
  /** Why the process could not be created. */
  readonly error?: Error;
}

export interface LogEntry {
  readonly source: 'stderr' | 'stdout' | 'log';
  readonly level: 'debug' | 'info' | 'warn' | 'error';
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
