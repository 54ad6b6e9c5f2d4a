import type { Timeouts, HealthOptions } from '../ports/settings.js';
import { runSettingsOf, type RunSettings } from '../ports/run-settings.js';
import type { UiOptions } from '../features/ui/api.js';
import { dirname, resolve } from 'node:path';
import { createProcessLauncher, type Launcher } from '../actors/process/launcher.js';
import type { Catalog } from '../catalog/api.js';
import type { RestartOptions } from '../ports/descriptor.js';
import { defaultHome, homeOf } from '../base/home.js';
import type { Linkable } from '../ports/host-link.js';
import type { HookPoints } from '../contract/hook-point.js';
import type { KindOptionsOf, Kinds } from '../contract/kind.js';
import { standardHooks, type StandardHooks } from '../contract/standard-hooks.js';
import { standardKinds, type StandardKinds } from '../contract/standard-kinds.js';
import type { DialectEntry, DialectOptions } from '../dialects/dialects.js';
import type { ExtensionEntry, ListedEntry } from '../generations/member.js';
import type { InspectionObserver } from '../actors/machines.js';
import { systemClock, type Clock, type FullClock } from '../base/clock.js';
import { firstRepeat, definedFields } from '../base/collections.js';
import { jsonCopy } from '../base/json.js';
import { MiB } from '../base/limits.js';
import { checkOptions, invalidOptions } from '../base/options.js';
import type { AuditOptions } from '../features/audit/log.js';
import type { ServiceImplementation } from '../calls/service-handlers.js';
import type { HostProvider } from '../contract/host-provider.js';
import type { ReloadOptions } from './api.js';
import type { HostTool } from './host-tools.js';
import { hostOptionsSchema, reloadOptionsSchema } from './options-schema.js';
import type { HostedKind } from '../generations/contributions.js';
import { suggest } from '../base/suggest.js';
import { validate } from '../base/validate.js';
import { hostClock } from '../base/host-clock.js';

export interface WorkspaceOptions {
  /** How long a change waits for the write lease, and for earlier changes. Default: 10 minutes. */
  readonly waitMs?: number;
  /** Where hosts meet to take the lease. Default: one folder for each user of the machine. */
  readonly leaseFolder?: string;
  /** Paths in version control or among Pillion's own files that may be reached all the same, such as `.git/info`. */
  readonly allowProtected?: readonly string[];
  /** What is kept for a rewind. */
  readonly checkpoints?: {
    /** How many checkpoints each scope keeps. Default: 100. */
    readonly keep?: number;
    /** How much replaced content all of them keep. Default: 256 MiB. */
    readonly maxBytes?: number;
  };
}

export interface HostOptions<Hooks extends HookPoints = StandardHooks, K extends Kinds = StandardKinds>
  extends DialectOptions, RunSettings {
  /** Folders and MCP config files, from the current folder. Naming one is the consent to run it. */
  readonly extensions: readonly (string | ExtensionEntry | DialectEntry)[];
  /**
   * Also runs what this catalog has enabled, asking it again at each reload. A named folder takes the place of the
   * catalog's extension with its id. The catalog's home and workspace root become the host's defaults.
   */
  readonly catalog?: Catalog;
  /**
   * The host's variables that every extension gets, secret or not, besides a minimal set and those that its manifest
   * names. Without it, extensions of foreign formats get all that do not look like secrets.
   */
  readonly inheritEnv?: 'all' | readonly string[];
  /**
   * The application's name, which gives it a home of its own. Those without one share installs, but no state or data.
   * Default: `default`.
   */
  readonly name?: string;
  /**
   * The folder for installs, state and data, created when the first extension starts. Default: `<name>` in
   * `$PILLION_HOME`, or else in `~/.pillion`.
   */
  readonly home?: string;
  /** The folder of the workspace. Default: the current folder. */
  readonly workspaceRoot?: string;
  /** The write lease and checkpoints. */
  readonly workspace?: WorkspaceOptions;
  /** The hook points. Default: `standardHooks`. */
  readonly hooks?: Hooks;
  /** What extensions may contribute. Default: `standardKinds`. */
  readonly kinds?: K;
  /** The options of each kind, such as `{ tools: { allow: ['deploy'] } }`. */
  readonly contributions?: NoInfer<{ readonly [Name in keyof K]?: KindOptionsOf<K[Name]> }>;
  /** The host's own tools, by name. They are listed, checked and guarded like an extension's. */
  readonly tools?: Readonly<Record<string, HostTool>>;
  /** The host's own models, by ref. */
  readonly providers?: Readonly<Record<string, HostProvider>>;
  /** What extensions may ask of the host. */
  readonly services?: readonly ServiceImplementation[];
  /** Who answers the questions of extensions. */
  readonly ui?: UiOptions;
  /** How long the host waits. */
  readonly timeouts?: Partial<Timeouts>;
  /** How many sidecars start at once. Default: 4. */
  readonly parallelStarts?: number;
  /** What follows a crash. A manifest or an entry may have its own. */
  readonly restart?: Partial<RestartOptions>;
  /** The probes that find a sidecar that hangs. */
  readonly health?: Partial<HealthOptions>;
  /** Reloads when an extension's files change. Default: `false`. */
  readonly watch?:
    | boolean
    | {
        /** How long the files must be quiet first. Default: 100 ms. */
        readonly debounceMs?: number;
      };
  /**
   * The file of the Node that runs a manifest's `node`, OpenClaw plugins and the MCP relay. Default: the host's own
   * executable if that is Node or Electron, or else the first Node beside a compiled host or on `PATH`.
   */
  readonly node?: string;
  /** Starts a process. For the sandbox, yours must wrap the default. Default: `createProcessLauncher()`. */
  readonly launcher?: Launcher;
  /** `setTimeout`, `clearTimeout` and `now`, for tests. Default: the system's. */
  readonly clock?: Clock;
  /** Appends every call, without its payload, to a JSONL file. Default: `false`. */
  readonly audit?: boolean | Partial<AuditOptions>;
  /** Any XState inspection observer. It sees the reload machine and every sidecar. */
  readonly inspect?: InspectionObserver;
}

export const defaults = {
  timeouts: {
    startMs: 30_000,
    graceMs: 2_000,
    drainMs: 3_600_000,
    shutdownMs: 5_000,
    streamIdleMs: 300_000,
    actionMs: 30_000,
  },
  restart: {
    policy: 'on-failure',
    maxRestarts: 5,
    windowMs: 300_000,
    backoffMs: 200,
    maxBackoffMs: 30_000,
    jitter: 0.2,
  },
  health: { intervalMs: 10_000, timeoutMs: 5_000 },
  workspace: { waitMs: 600_000, checkpoints: { keep: 100, maxBytes: 256 * MiB } },
  parallelStarts: 4,
  debounceMs: 100,
} as const;

export type Settings = ReturnType<typeof settingsOf>;

/** Checks the options, and fills in what they leave out. */
export function settingsOf(options: HostOptions<HookPoints, Kinds>) {
  checkOptions(hostOptionsSchema, options, 'createHost');
  const { watch, catalog, workspace } = options;
  const kinds: Kinds = options.kinds ?? standardKinds;
  if (Object.keys(options.tools ?? {}).length > 0 && !Object.hasOwn(kinds, 'tools'))
    throw invalidOptions('createHost: options.tools: needs the kind "tools" among options.kinds.');
  const home = homeOf(options);
  return {
    extensions: entriesOf(options.extensions),
    catalog: catalog as Linkable | undefined,
    inheritEnv: structuredClone(options.inheritEnv),
    name: options.name,
    home,
    audit: options.audit,
    workspaceRoot: resolve(options.workspaceRoot ?? catalog?.workspaceRoot ?? '.'),
    workspace: {
      waitMs: workspace?.waitMs ?? defaults.workspace.waitMs,
      leaseFolder: workspace?.leaseFolder && resolve(workspace.leaseFolder),
      allowProtected: [...(workspace?.allowProtected ?? [])],
      ownFolders: [home, dirname(defaultHome()), catalog?.home, workspace?.leaseFolder].flatMap((it) =>
        it ? resolve(it) : [],
      ),
      retention: { ...defaults.workspace.checkpoints, ...definedFields(workspace?.checkpoints) },
    },
    hooks: options.hooks ?? standardHooks,
    kinds,
    hostedKinds: hostKinds(kinds, options.contributions),
    tools: { ...options.tools },
    providers: options.providers ?? {},
    services: options.services ?? [],
    ask: options.ui?.ask,
    dialectOptions: options as DialectOptions,
    timeouts: { ...defaults.timeouts, ...definedFields(options.timeouts) } satisfies Timeouts,
    restart: { ...defaults.restart, ...definedFields(options.restart) } satisfies RestartOptions,
    health: { ...defaults.health, ...definedFields(options.health) } satisfies HealthOptions,
    runSettings: runSettingsOf(options),
    parallelStarts: options.parallelStarts ?? defaults.parallelStarts,
    debounceMs: watch ? ((watch === true ? undefined : watch.debounceMs) ?? defaults.debounceMs) : undefined,
    node: options.node && resolve(options.node),
    launcher: options.launcher ?? createProcessLauncher(),
    clock: options.clock ? fullClock(options.clock) : { ...hostClock },
    inspect: options.inspect,
  };
}

export function readReloadOptions(options: ReloadOptions & { readonly dryRun?: boolean }) {
  checkOptions(reloadOptionsSchema, options, 'reload');
  return { ...options, extensions: options.extensions && entriesOf(options.extensions) };
}

/** Copies, with absolute paths: neither a later `chdir` nor a change to the caller's objects reaches a running host. */
function entriesOf(listed: readonly (string | ExtensionEntry | DialectEntry)[]): ExtensionEntry[] {
  const entries = listed.map((item): ListedEntry => {
    const entry = jsonCopy<Partial<ExtensionEntry> & { id?: string }>(
      typeof item === 'string' ? { path: item } : item,
    );
    const { source } = entry;
    const path = entry.path === undefined ? `extensions["${entry.id}"]` : resolve(entry.path);
    const inline = entry.path === undefined && { folder: resolve('.'), path, text: '', entry };
    const isFolder = source !== undefined && (source === path || source.startsWith('.'));
    return {
      ...entry,
      ...runSettingsOf(entry),
      path,
      ...(inline && { inline }),
      ...(isFolder && { source: resolve(source) }),
    };
  });
  const twice = firstRepeat(entries.map(({ path }) => path));
  if (twice !== undefined) throw invalidOptions(`extensions: ${twice} is listed twice.`);
  return entries;
}

function fullClock(clock: Clock): FullClock {
  return {
    now: () => clock.now?.() ?? systemClock.now(),
    setTimeout: (callback, ms) => clock.setTimeout(callback, ms),
    clearTimeout: (timer) => clock.clearTimeout(timer),
  };
}

/** Gives each kind the host's options for it, checked by the kind's own schema. */
function hostKinds(kinds: Kinds, given: Readonly<Record<string, unknown>> = {}): HostedKind[] {
  const refuse = (problem: string) => invalidOptions(`createHost: ${problem}`);
  if (Object.hasOwn(kinds, 'models'))
    throw refuse("options.kinds.models: the name is taken by list('models').");
  const stray = Object.keys(given).find((name) => !Object.hasOwn(kinds, name));
  if (stray !== undefined)
    throw refuse(`options.contributions: there is no kind "${stray}". ${suggest(stray, Object.keys(kinds))}`);

  return Object.entries(kinds).map(([name, kind]) => {
    const { operations, defaultOperation, lifecycle } = kind;
    const named = Object.keys(operations).length === 0 ? [] : [defaultOperation];
    const lacking = [...named, ...(lifecycle ? [lifecycle.start, lifecycle.stop] : [])].findIndex(
      (operation) => !Object.hasOwn(operations, operation),
    );
    if (lacking >= 0) {
      const field = lacking < named.length ? 'defaultOperation' : 'lifecycle';
      throw refuse(
        `options.kinds.${name}.${field}: must name operations of the kind. Declare it with defineKind.`,
      );
    }

    const root = `options.contributions.${name}`;
    if (!kind.options && given[name] !== undefined) throw refuse(`${root}: this kind takes no options.`);
    const checked = kind.options ? validate(kind.options, given[name] ?? {}, root) : { value: {} };
    if (checked instanceof Promise)
      throw refuse(`options.kinds.${name}.options: must not be asynchronous, or throw.`);
    if (checked.problem !== undefined) throw refuse(checked.problem);
    return { name, noun: kind.noun ?? `${name} contribution`, kind, options: checked.value };
  });
}
