import type { ErrorJson, PillionError } from '../base/errors.js';
import type { ExtensionDescriptor } from './descriptor.js';
import type { RunSettings } from './run-settings.js';

/** Under this key a catalog has its side for hosts: a function from a `HostView` to a `CatalogLink`. */
export const linkToHost = Symbol.for('pillion.catalog.link');

export interface Linkable {
  [linkToHost](host: HostView): CatalogLink;
}

/** One host's use of a catalog. */
export interface CatalogLink {
  /** The folder and the name of the file that changes with every install and choice. */
  readonly ledger: { readonly folder: string; readonly file: string; createFolder(): Promise<unknown> };
  /** Where an extension may come or go, as of the last selection: folders, and other applications' lists. */
  places(): readonly string[];
  /**
   * What is meant to run now. Rejects when that cannot be known. Unless it is a dry run, their files are held.
   *
   * @param kept Of an earlier selection: those that stay, with a refusal, if they are enabled and their folder is gone.
   */
  select(isDryRun: boolean, kept?: readonly Selected[]): Promise<readonly Selected[]>;
  /** Lets go of the files that the host no longer uses. Never rejects. */
  tidy(): Promise<void>;
  /** Lets go of all. Never rejects. */
  close(): Promise<void>;
}

export interface Selected {
  readonly id: string;
  readonly path: string;
  /** Its units have ids of their own. */
  readonly hasUnits?: boolean;
  /** Whose state and data it gets. */
  readonly source: string;
  readonly config?: unknown;
  /** The catalog's and the user's, over the host's. */
  readonly runSettings?: RunSettings;
  /** Whether it was agreed to as one that the host cannot do without. Absent when that is not known. */
  readonly isGuard?: boolean;
  /** What its manifest asks for in a sandbox was agreed to, or the application ships it. */
  readonly isAgreed?: boolean;
  /** The hook points that it was agreed to for. Where it guards, they stay closed while it cannot run. */
  readonly hooks: readonly string[];
  /** Whether its code is still what was agreed to, where a consent covers that. */
  hasAgreedCode(descriptor: ExtensionDescriptor): Promise<boolean>;
  /** Brings its folder up to date with what its predecessor wrote last. Rejects if its code is not what was agreed to. */
  beforeStart(this: void, descriptor: ExtensionDescriptor): Promise<void>;
  /** Rejects unless this very descriptor may be launched. */
  admit(descriptor: ExtensionDescriptor): Promise<void>;
  /** Why it is not even to be read. */
  readonly refusal?: PillionError;
}

export interface HostView {
  status(): HostStatus;
  /** Of every generation that has not drained. */
  foldersInUse(): readonly string[];
}

export interface HostStatus {
  /** Of the active generation, by id in lower case. */
  readonly extensions: ReadonlyMap<string, HostedExtension>;
  /** When the last reload was rolled back: what it tried, and why it failed. */
  readonly rollback?: {
    readonly folders: ReadonlySet<string>;
    readonly failed: readonly { readonly id: string; readonly error: ErrorJson }[];
  };
}

export interface HostedExtension {
  readonly id: string;
  readonly folder: string;
  /** The host lists it in code. */
  readonly isNamed: boolean;
  readonly state: 'starting' | 'running' | 'stopped' | 'nothing-to-run';
  readonly pid?: number;
  readonly error?: ErrorJson;
}
