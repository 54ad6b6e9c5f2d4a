import type { ExtensionDescriptor } from './descriptor.js';
import type { Peer } from './peer.js';
import type { Confinement } from './sandbox.js';
import type { ServiceImplementation } from './service.js';

/** On whose behalf a pin, a service's handler or a tool of the host's acts. */
export interface Caller {
  readonly scope?: string;
  readonly extension?: string;
  /** That extension's, if it is confined. */
  readonly sandbox?: Confinement;
  readonly signals: readonly AbortSignal[];
  /** Call it before a wait that should not count against the caller's deadline, and what it returns after. */
  readonly waiting?: () => () => void;
}

/** Gives the caller at each use, and throws once it may no longer act. */
export type Binding = () => Caller;

/** A folder that a reload has read. */
export interface ScannedFolder {
  /** Tells it from the others, since units may share a folder. */
  readonly key: string;
  readonly id: string;
  readonly path: string;
  /** Absent if it has no readable manifest. */
  readonly descriptor?: ExtensionDescriptor | undefined;
  /** Given if only the files of these names count. */
  readonly only?: readonly string[];
  /** Any code beside those counts too: a new file may be what one of them imports. */
  readonly withCode?: boolean;
  /** Only what lies directly in it counts, as where extensions come and go. The path may also be a file's. */
  readonly isShallow?: boolean;
}

export interface FolderObserver {
  /** Resolves to true if a change since the scan may have been missed, so that the folder is read again. */
  follow(folder: ScannedFolder): Promise<boolean>;
  /** A reload has ended, and only these are still listed. */
  retain(keys: readonly string[]): void;
}

/** Something optional that a host offers. The core calls these members, and names no feature. */
export interface Feature<Sidecar = never> {
  readonly services?: readonly ServiceImplementation[];
  /** By name: what it adds to a pin, and to the context of a service's handler or of a host's tool. */
  readonly members?: Readonly<Record<string, (binding: Binding) => unknown>>;
  readonly folders?: FolderObserver;
  /** After each handshake. A rejection fails the launch. */
  prepare?(sidecar: Sidecar, peer: Peer, signal: AbortSignal): Promise<unknown> | undefined;
  /**
   * A stop-first reload waits for calls to end: let go of whatever these staged sidecars hold that a call may need.
   * What it returns takes that up again, and never rejects.
   */
  quiesce?(sidecars: readonly Sidecar[]): (() => Promise<unknown>) | undefined;
  /** Whether something that it holds for this sidecar would be lost with its process. */
  keepsAwake?(sidecar: Sidecar): boolean;
  /** What it returns is called at the release, perhaps more than once. */
  onPin?(scope: string | undefined): () => void;
  /** The application has asked for a reload. */
  onReload?(): void;
  /** The host runs nothing, and may be started again. */
  onFailedStart?(): Promise<void>;
  /** The last process has gone. */
  close?(): Promise<void> | void;
}

/** A host's features, as the core calls them. */
export class Features<Sidecar = never> {
  readonly services: readonly ServiceImplementation[];
  readonly folders: readonly FolderObserver[];
  readonly #members: [string, (binding: Binding) => unknown][];

  /** @param all In the order in which they close. */
  constructor(private readonly all: readonly Feature<Sidecar>[]) {
    this.services = all.flatMap(({ services = [] }) => services);
    this.folders = all.flatMap(({ folders }) => folders ?? []);
    this.#members = all.flatMap(({ members = {} }) => Object.entries(members));
  }

  /** Adds their members, as getters. The public type `T` names those that every host has. */
  extend<T>(target: Partial<T>, binding: Binding): T {
    for (const [name, create] of this.#members)
      Object.defineProperty(target, name, {
        get: () => create(binding),
        enumerable: true,
        configurable: true,
      });
    return target as T;
  }

  async prepare(sidecar: Sidecar, peer: Peer, signal: AbortSignal): Promise<void> {
    await Promise.all(this.all.flatMap((feature) => feature.prepare?.(sidecar, peer, signal) ?? []));
  }

  quiesce(sidecars: readonly Sidecar[]): (() => Promise<unknown>) | undefined {
    const resumes = this.all.flatMap((feature) => feature.quiesce?.(sidecars) ?? []);
    return resumes.length > 0 ? () => Promise.all(resumes.map((resume) => resume())) : undefined;
  }

  keepsAwake(sidecar: Sidecar): boolean {
    return this.all.some((feature) => feature.keepsAwake?.(sidecar));
  }

  onPin(scope: string | undefined): () => void {
    const releases = this.all.flatMap((feature) => feature.onPin?.(scope) ?? []);
    return () => releases.forEach((release) => release());
  }

  onReload(): void {
    for (const feature of this.all) feature.onReload?.();
  }

  async onFailedStart(): Promise<void> {
    await Promise.all(this.all.flatMap((feature) => feature.onFailedStart?.() ?? []));
  }

  /** One that fails keeps no other open. */
  close(): Promise<void> {
    return this.all.reduce((before, feature) => before.finally(() => feature.close?.()), Promise.resolve());
  }
}
