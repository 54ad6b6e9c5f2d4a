/** One unit of a manifest, whatever its format. It is plain data, read without running any code. */
export interface ExtensionDescriptor {
  readonly id: string;
  /** Its name for people, if that is not its id. */
  readonly title?: string;
  readonly version?: string;
  readonly description?: string;
  /** The name of the dialect that read the manifest, and that speaks to the process. */
  readonly dialect: string;
  /** Absolute. */
  readonly folder: string;
  readonly manifestPath: string;
  /** The process that it lives in. Without one it has nothing to run, unless it is `inProcess`. */
  readonly runtime?: RuntimeDescriptor;
  /** What else decides what it runs or reaches, a line each, safe to print. A consent covers each line as it stands. */
  readonly commands?: readonly string[];
  /** Given if it stands for a whole path, as a catalog sees that: the units that a host would run. */
  readonly units?: readonly ExtensionDescriptor[];
  /** That path is the manifest itself. The folder is then a project, of which only `sources` are the extension's. */
  readonly isFile?: boolean;
  /** The unit of its path that it belongs to. It has that one's data folder, and a reload adds it with that or not at all. */
  readonly partOf?: string;
  /** Given by a format that may run in part: each part that is not run, with its place and the reason. */
  readonly skipped?: readonly string[];
  /** Each part that is run but cannot work as it stands, with its place and the reason. These are `warnings` too. */
  readonly broken?: readonly string[];
  /** The npm packages that its dialect stands in for, so that no install fetches them. */
  readonly providedPackages?: readonly string[];
  /** Its peer answers in the host's process, or spawns for each call. */
  readonly inProcess?: boolean;
  /** What it spawns gets the host's variables as a `runtime` with this field does. */
  readonly inheritsNonSecret?: boolean;
  /** As the manifest marks it. Claiming a slot, or being needed by a required extension, has the same effect. */
  readonly required: boolean;
  /** In the manifest's order. */
  readonly subscriptions: readonly Subscription[];
  readonly slots: readonly SlotClaim[];
  readonly capabilities: readonly Declared[];
  /** Opens the host's services like `capabilities`, but comes with the dialect and is no part of the handshake. */
  readonly implicitCapabilities?: readonly string[];
  readonly provides: readonly ProvidedCapability[];
  readonly requires: readonly Requirement[];
  /** Globs of the files whose change restarts the extension, in place of the default set. */
  readonly files?: readonly string[];
  /** Further such files, anywhere, by their absolute paths. They need not exist. */
  readonly sources?: readonly string[];
  /** Its time for a start, in place of the host's. A reload that cannot do without it still waits only the host's. */
  readonly startMs?: number;
  /** The old process must be gone before a new one starts: it holds a port or a database. */
  readonly stopFirst: boolean;
  readonly restart?: Partial<RestartOptions>;
  readonly sandbox?: SandboxRequest;
  /** The files and folders that it offers the host. Each exists, inside the folder. */
  readonly assets?: readonly Asset[];
  /** What it says that it offers, for a list that is made without running it. */
  readonly providers?: readonly DeclaredProvider[];
  /** All that it may contribute, by kind. */
  readonly contributes?: readonly DeclaredContributions[];
  /** Its format cannot list hook points, so its process may subscribe to any as it starts. */
  readonly subscribesAtStart?: boolean;
  /** Of the extensions of one kind, a catalog lets one run. */
  readonly kind?: string;
  readonly minHostVersion?: string;
  /** The JSON Schema of its config, and where the manifest has it. */
  readonly configSchema?: { readonly schema: object; readonly where: string };
  /** What only its dialect reads, as plain data. */
  readonly details?: unknown;
  /** By the path of a config field, as in `auth.token`. */
  readonly uiHints?: Readonly<Record<string, UiHint>>;
  /** What is amiss in the manifest without making it invalid, each with its place. */
  readonly warnings?: readonly string[];
}

export function isRunnable({ runtime, inProcess = false }: ExtensionDescriptor): boolean {
  return inProcess || runtime !== undefined;
}

/** A listed file, or a server of one, has none: its `folder` is a project, or holds an application's settings. */
export function hasOwnFolder({ partOf, inProcess, sources, files }: ExtensionDescriptor): boolean {
  return partOf !== undefined || (inProcess ? files?.length !== 0 : !sources);
}

/** What a manifest asks for in a sandbox. A path starts at the workspace, or with `~`. */
export interface SandboxRequest {
  readonly read?: readonly string[];
  readonly write?: readonly string[];
  readonly network?: boolean;
  /** It asks to be confined, also where nobody else would confine it. */
  readonly isEnabled?: boolean;
  /** Absolute paths that it is not to read, whatever it is granted. */
  readonly denyRead?: readonly string[];
  /** The same for writing. */
  readonly denyWrite?: readonly string[];
}

/** What an extension may contribute to the kind `name`. */
export interface DeclaredContributions extends Declared {
  readonly ids: 'any' | readonly string[];
  /** The extension can do without them: one that the host cannot take is left out, where it would fail the start. */
  readonly optional?: boolean;
  /** It checks their input itself, so a JSON Schema that the host cannot use is left to it. */
  readonly checksInput?: boolean;
  /** Whether their input is made to fit its JSON Schema, as `"5"` to a number, before any guard sees it; and whether `format` counts. */
  readonly inputOptions?: { readonly coerces: boolean; readonly checksFormats: boolean };
  /** By id: the fields that the manifest gives. The process may add others, but change none. */
  readonly descriptors?: Readonly<Record<string, Readonly<Record<string, unknown>>>>;
  /** In place of that of each operation. */
  readonly timeoutMs?: number;
}

/** How a settings page should show a field of the config. The text is plain, and on one line. */
export interface UiHint {
  readonly label?: string;
  readonly help?: string;
  readonly placeholder?: string;
  readonly tags?: readonly string[];
  readonly advanced?: boolean;
  readonly sensitive?: boolean;
}

export interface Asset {
  /** As the manifest lists it: `skills`, `themes`. */
  readonly kind: string;
  /** Absolute. */
  readonly path: string;
}

export interface DeclaredProvider {
  /** What it provides: `model`, or a word of the host's. */
  readonly kind: string;
  readonly name: string;
  readonly description?: string;
  /** A file or folder of the extension that belongs to it. Absolute. */
  readonly path?: string;
}

/** The process, as the manifest words it. The dialect turns it into a command line. */
export interface RuntimeDescriptor {
  readonly command: string;
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  /** The host's variables that it names. It gets these besides a minimal set. */
  readonly inheritEnv: readonly string[];
  /** It also gets every variable that does not look like a secret, unless the host lists those that it passes. */
  readonly inheritsNonSecret?: boolean;
}

/** A name from a manifest that only a host can judge, with its place for the error. */
export interface Declared {
  readonly name: string;
  /** As `<file>:<line>:<column>: <field>`. */
  readonly where: string;
}

/** A subscription to the hook point `name`. */
export interface Subscription extends Declared {
  /** Lower runs first. */
  readonly priority: number;
  /** Whether a failure here fails the call, if the extension is optional. Unwritten, it does at a guard point. */
  readonly required?: boolean;
  /** In place of the point's own. */
  readonly timeoutMs?: number;
  /** What its process calls it, where one process may have several at a point. These tie in the order of their listing. */
  readonly handler?: string;
}

export interface SlotClaim extends Declared {
  /** In place of that of the slot's hook points. */
  readonly timeoutMs?: number;
}

export interface ProvidedCapability {
  readonly namespace: string;
  readonly kind: string;
  readonly id: string;
  readonly version?: string;
  readonly schemaHash?: string;
}

export interface Requirement extends ProvidedCapability {
  readonly versionRange?: string;
  readonly optional?: boolean;
}

export interface RestartOptions {
  /** After a crash: restart at once, wait for the next reload, or stay down until changed or forced. */
  readonly policy: 'on-failure' | 'on-reload' | 'never';
  /** The budget: this many restarts within `windowMs`. Once it is spent, the extension is stopped until a reload. */
  readonly maxRestarts: number;
  /** For how long a restart counts against the budget. */
  readonly windowMs: number;
  /** The first restart in a window is immediate. The second waits this long, and each later one twice the last. */
  readonly backoffMs: number;
  /** The most that the wait doubles to. */
  readonly maxBackoffMs: number;
  /** Each wait is shortened at random by up to this share, from 0 to 1. */
  readonly jitter: number;
}
