import type { ErrorJson } from '../base/errors.js';
import type { Asset, DeclaredProvider, UiHint } from '../ports/descriptor.js';
import type { RunSettings, SandboxOptions } from '../ports/run-settings.js';

/** What could run, decided without running any of it. Every call reads the folders and the home afresh. */
export interface Catalog {
  /** Absolute. */
  readonly home: string;
  readonly workspaceRoot: string;
  /** Rejects only when the home's `catalog.json` cannot be read. Any other failure is a record. */
  discover(): Promise<Discovery>;
  /** Fetches a folder, a git repository, an npm package or a tarball. Nothing of it runs. */
  prepareInstall(source: string, options?: InstallOptions): Promise<Pending>;
  /** Fetches an installed extension again, from where it came. */
  prepareUpdate(id: string, options?: UpdateOptions): Promise<Pending>;
  /** Takes an id or, to choose among copies, a folder. */
  prepareEnable(idOrFolder: string): Promise<Pending>;
  /** An id switches off every copy, and a folder that one. Resolves to their records. */
  disable(idOrFolder: string): Promise<CatalogRecord[]>;
  /**
   * Stores how one copy is to be run, over the catalog's and the host's settings. Those that are not given stay, and
   * `null` forgets all.
   */
  configure(idOrFolder: string, settings: RunSettings | null): Promise<CatalogRecord>;
  /** Its state and its data folder stay, for a later install from the same source. */
  uninstall(id: string, options?: UninstallOptions): Promise<Uninstalled>;
  /** Checks the whole catalog, or only these extension folders. The worst findings come first. */
  doctor(folders?: readonly string[]): Promise<Finding[]>;
}

export interface Policy {
  /** When given, only these ids may run. It enables nothing. */
  readonly allow?: readonly string[];
  /** These ids never run. It wins over `allow`. */
  readonly deny?: readonly string[];
  /** By `kind`: the id of the one extension of that kind that may run, or `false` for none. */
  readonly slots?: Readonly<Record<string, string | false>>;
}

/** From the lowest precedence to the highest. `imported` is what another application has installed. */
export const sources = ['bundled', 'imported', 'user', 'workspace', 'configured'] as const;
export type Source = (typeof sources)[number];

export type Stage = 'preflight' | 'discover' | 'policy' | 'validate' | 'start' | 'finalize';

export type RecordState =
  /** Nothing stands in its way, and no host in this process runs it. */
  | 'enabled'
  | 'starting'
  | 'running'
  /** Never enabled, or switched off. */
  | 'disabled'
  /** Enabled, but it asks for more than was agreed to, or a repository has changed its code. */
  | 'needs-consent'
  /** By the policy, or because another has its kind's slot. */
  | 'denied'
  | 'overridden'
  | 'failed';

/** What became of one candidate. Plain JSON. */
export interface CatalogRecord {
  /** The folder's path while no manifest has been readable. */
  readonly id: string;
  /** The real path. */
  readonly folder: string;
  readonly source: Source;
  readonly version?: string;
  readonly description?: string;
  readonly dialect?: string;
  /** How far it came. */
  readonly stage: Stage;
  readonly state: RecordState;
  /** A sentence that says why it is in this state. */
  readonly reason: string;
  readonly error?: ErrorJson;
  readonly warnings: readonly string[];
  readonly origin?: Origin;
  readonly trust?: Trust;
  /** What its manifest asks for. */
  readonly permissions?: Permissions;
  /** What the catalog's options and the user have set, if anything. A host's own settings fill in the rest. */
  readonly runSettings?: RunSettings;
  /** The JSON Schema of its config. */
  readonly configSchema?: object;
  /** By the path of a config field. */
  readonly uiHints?: Readonly<Record<string, UiHint>>;
  /** What its manifest declares, if anything. What is in force is in a host's `list`. */
  readonly contributions?: readonly DeclaredContribution[];
  /** Of the process that the host runs from this folder. */
  readonly pid?: number;
}

export interface DeclaredContribution {
  readonly kind: string;
  /** `*` for any of this kind. */
  readonly id: string;
  /** The fields that the manifest gives. Their text is its own, so escape it for where it is shown. */
  readonly descriptor?: Readonly<Record<string, unknown>>;
}

export interface Origin {
  readonly type: 'folder' | 'link' | 'git' | 'npm' | 'tarball';
  /** An absolute path, a URL without its credentials, or a package with its range. */
  readonly source: string;
  readonly ref?: string;
  readonly subfolder?: string;
  /** The npm registry, if a marketplace names one. */
  readonly registry?: string;
  /** The marketplace that named this source. An update asks it again. */
  readonly marketplace?: {
    readonly source: string;
    readonly plugin: string;
    readonly ref?: string;
    readonly subfolder?: string;
  };
  /** The commit, or the package's exact version. */
  readonly resolved?: string;
  /** `sha256:` and the hash of the files as they were fetched. A link has none. */
  readonly checksum?: string;
  readonly installedAt?: string;
}

export interface Trust {
  /** `host`: it is bundled. `import`: the application that installed it has it enabled. */
  readonly by: 'person' | 'host' | 'import';
  readonly at?: string;
  /** What it asks for beyond that consent, a sentence each. */
  readonly growth: readonly string[];
}

/** What a consent covers. The text is the manifest's own, so escape it for where it is shown. */
export interface Permissions {
  /** Absent when it has nothing to run. */
  readonly command?: string;
  readonly args: readonly string[];
  /** The two as one line, quoted, and safe to print. */
  readonly commandLine?: string;
  /** All else that it runs or reaches, such as each server of an MCP config file: a line each, safe to print. */
  readonly commands?: readonly string[];
  readonly hooks: readonly string[];
  readonly slots: readonly string[];
  readonly capabilities: readonly string[];
  /** Each as `<kind>/<id>`, or `<kind>/*` for any. Absent when it contributes nothing. */
  readonly contributes?: readonly string[];
  readonly environment: {
    /** The host's variables that its manifest names. It gets them, secret or not, besides the minimal set. */
    readonly inherits: readonly string[];
    /** Its format also gets every variable that does not look like a secret. */
    readonly inheritsNonSecret?: true;
    readonly sets: Readonly<Record<string, string>>;
  };
  /** What more it asks for when it is confined, as its manifest writes it. A consent grants that. */
  readonly sandbox?: Required<SandboxOptions>;
  readonly kind?: string;
  /** Its failure fails the host's start or calls. */
  readonly required: boolean;
}

export interface Copy {
  readonly source: Source;
  readonly folder: string;
  readonly version?: string;
}

export interface Override {
  readonly id: string;
  readonly winner: Copy;
  readonly loser: Copy;
}

export interface Discovery {
  /** By id, and then by precedence. */
  readonly records: readonly CatalogRecord[];
  readonly overrides: readonly Override[];
  /** Only of the extensions that may run. */
  readonly assets: readonly (Asset & { readonly extension: string })[];
  readonly providers: readonly (DeclaredProvider & { readonly extension: string; readonly folder: string })[];
}

export interface Progress {
  readonly step: 'fetch' | 'unpack' | 'check' | 'dependencies' | 'commit';
  /** Safe to print. */
  readonly message: string;
}

export interface UpdateOptions {
  /** A branch, tag or commit; for an npm package, a version, range or tag. */
  readonly ref?: string;
  /** Aborts it, and the `commit()` that follows. */
  readonly signal?: AbortSignal;
  /** Hears how far it is, also during the `commit()` that follows. */
  readonly onProgress?: (progress: Progress) => void;
}

export interface InstallOptions extends UpdateOptions {
  /** Runs a folder where it is, in place of a copy. */
  readonly link?: boolean;
  /** Where in the source the extension lies. */
  readonly subfolder?: string;
  /** The name of a plugin. The source is then a marketplace that lists it, and `ref` and `subfolder` are that one's. */
  readonly plugin?: string;
}

/** What a person is asked to agree to. Plain JSON. */
export interface Preview extends Permissions {
  /** Whether the catalog's or the user's settings confine it, unless `commit` is given others. A host's own may too. */
  readonly isConfined?: true;
  readonly action: 'install' | 'update' | 'enable';
  readonly id: string;
  readonly version?: string;
  readonly description?: string;
  readonly dialect: string;
  readonly source: Source;
  /** Where it is, or will be. */
  readonly folder: string;
  readonly origin?: Origin;
  readonly checksum?: string;
  /** The installed version that it takes the place of. */
  readonly replaces?: Copy;
  /** The other enabled copies of this id, which it will hide. */
  readonly overrides: readonly Copy[];
  /** The packages that `commit()` fetches: npm's as `name@range`, and Python's as requirements. */
  readonly dependencies: readonly string[];
  /** What it asks for beyond the last consent, a sentence each. Empty when there was none. */
  readonly growth: readonly string[];
  /** There is no consent yet, or `growth` is not empty: ask before `commit()`. */
  readonly needsConsent: boolean;
  /** All is already as `commit()` would leave it. */
  readonly unchanged: boolean;
  readonly warnings: readonly string[];
}

/** A change that waits for a yes or a no. */
export interface Pending extends AsyncDisposable {
  readonly preview: Preview;
  /**
   * The consent to exactly what the preview shows. If it rejects, nothing has changed.
   *
   * @param settings As for `configure`. They are stored in the same write, so it never runs without them.
   */
  commit(settings?: RunSettings): Promise<CatalogRecord>;
  /** Safe to repeat, and harmless after `commit()`. */
  discard(): Promise<void>;
}

export interface UninstallOptions {
  /** Also deletes its state, its data folder, and what it has made in its own folder. */
  readonly purge?: boolean;
}

export interface Uninstalled {
  readonly id: string;
  readonly folder: string;
  /** `in-use`: a running host has them, and they go when it lets go. `linked`: they are not the catalog's. */
  readonly files: 'removed' | 'in-use' | 'linked';
  /** Where what it had made in its folder waits for a later install from the same source. */
  readonly kept?: string;
}

export interface Finding {
  readonly level: 'error' | 'warning' | 'note';
  readonly id?: string;
  readonly message: string;
  readonly hint: string;
}
