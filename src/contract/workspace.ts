export type EntryKind = 'file' | 'folder' | 'link' | 'other';

export interface FileInfo {
  /** From the workspace's root, with forward slashes and links resolved. */
  readonly path: string;
  readonly kind: EntryKind;
  readonly size: number;
  /** The permission bits. */
  readonly mode: number;
  /** Milliseconds since 1970. */
  readonly modifiedAt: number;
}

export interface FolderEntry {
  readonly name: string;
  /** A link is listed as one, wherever it leads. */
  readonly kind: EntryKind;
}

export interface ResolvedPath {
  /** From the workspace's root, with forward slashes. The root itself is `.`. */
  readonly path: string;
  readonly realPath: string;
}

export interface ChangeOptions {
  /** The user session on whose behalf the change is made. */
  readonly scope?: string;
  /** Ends the wait for the lease, or for an earlier change. */
  readonly signal?: AbortSignal;
}

export interface WriteOptions extends ChangeOptions {
  /** The permission bits. Default: those that the file has, or that the umask gives a new one. */
  readonly mode?: number;
}

export interface Checkpoint {
  readonly id: string;
  /** Milliseconds since 1970. */
  readonly createdAt: number;
  readonly scope?: string;
  readonly label?: string;
  /** A rewind to it is under way, failed midway, or lost its host. Rewinding again ends it. */
  readonly unfinishedRewind?: true;
}

export interface StateKey {
  readonly extension: string;
  readonly key: string;
}

/** What a rewind left as it is. `migrated`: the state has another schema now. `full`: it would be over its limit. */
export type RewindConflict =
  | { readonly path: string; readonly reason: 'changed' | 'protected' }
  | (StateKey & { readonly reason: 'changed' | 'migrated' | 'full' });

export interface RewindReport {
  readonly checkpoint: string;
  readonly files: readonly { readonly path: string; readonly action: 'restored' | 'removed' }[];
  readonly state: readonly StateKey[];
  readonly conflicts: readonly RewindConflict[];
}

export interface RewindOptions {
  /** Refuses a checkpoint of any other scope. */
  readonly scope?: string;
  /** Ends the wait for the lease. A rewind that has begun runs to its end. */
  readonly signal?: AbortSignal;
  /** Reports what it would do, and does nothing. */
  readonly dryRun?: boolean;
}

/** A path is relative to the workspace's root, or absolute. Its real path must lie within the workspace. */
export interface WorkspaceFiles {
  /** Where a path really leads, whether or not anything is there. */
  resolve(this: void, path: string): Promise<ResolvedPath>;
  read(this: void, path: string): Promise<Uint8Array>;
  /** Rejects for a file that is not UTF-8. */
  readText(this: void, path: string): Promise<string>;
  /** `undefined` if nothing is there. */
  stat(this: void, path: string): Promise<FileInfo | undefined>;
  /** Sorted by name. */
  list(this: void, path?: string): Promise<FolderEntry[]>;
  /** Replaces or creates a file in one step, with the folders above it. */
  write(this: void, path: string, content: string | Uint8Array, options?: WriteOptions): Promise<void>;
  /** As `write`, but rejects with `FILE_EXISTS` if anything is there. */
  create(this: void, path: string, content: string | Uint8Array, options?: WriteOptions): Promise<void>;
  /** Removes a file, a link (never its target) or an empty folder. False if nothing was there. */
  remove(this: void, path: string, options?: ChangeOptions): Promise<boolean>;
}

/** The workspace as a pin or a service handler has it: bound to its scope. */
export interface ScopedWorkspace extends WorkspaceFiles {
  /**
   * Runs a read-modify-write under the lease, with no other change of this or any host in between. Write through
   * `files`: a change by any other way waits for `work` to end. A throw does not undo what was written.
   */
  exclusive<T>(
    this: void,
    work: (files: WorkspaceFiles) => T | Promise<T>,
    options?: ChangeOptions,
  ): Promise<T>;
  /** Marks a point that `rewind` can go back to. With a scope it covers that scope's changes; without, all. */
  checkpoint(this: void, options?: ChangeOptions & { readonly label?: string }): Promise<Checkpoint>;
}

/** From its scope's first write until `end()`, a run keeps the lease. */
export interface WorkspaceRun {
  /** Safe to repeat. */
  end(this: void): void;
  [Symbol.dispose](): void;
}

export interface Workspace extends ScopedWorkspace {
  /** As given to the host, made absolute. */
  readonly root: string;
  /** For work that spans turns. A pin is a run already. */
  beginRun(this: void, options?: { readonly scope?: string }): WorkspaceRun;
  /** Oldest first: those of one scope, or all. Those of another open host are left out. */
  checkpoints(this: void, options?: { readonly scope?: string }): Promise<Checkpoint[]>;
  /** Undoes what was changed through the host's services since the checkpoint, but nothing that another has touched. */
  rewind(this: void, checkpoint: string | Checkpoint, options?: RewindOptions): Promise<RewindReport>;
  /** Forgets those of one scope, or all, with what they kept. Those of another open host stay. */
  dropCheckpoints(this: void, options?: { readonly scope?: string }): Promise<void>;
}
