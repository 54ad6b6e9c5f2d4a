import { join, resolve } from 'node:path';
import * as z from 'zod/mini';
import type { Kinds } from '../contract/kind.js';
import { PillionError } from '../base/errors.js';
import { formatPath } from '../base/field-path.js';
import { jsonCopy, jsonProblem } from '../base/json.js';
import type { Dialect } from '../ports/dialect.js';
import { invalidOptions } from '../base/options.js';
import type { Origin, Policy, Source } from './api.js';
import { checkFields } from '../manifest/check-fields.js';
import type { ExtensionDescriptor } from '../ports/descriptor.js';
import { runSettingsFields, runSettingsOf, type RunSettings } from '../ports/run-settings.js';
import { APPLICATION_NAME, homeOf } from '../base/home.js';
import { parseVersion } from '../manifest/versions.js';

type Folders = string | readonly string[];
type Configs = Readonly<Record<string, unknown>>;

export interface CommonOptions extends RunSettings {
  /** The application's name, as given to `createHost`. */
  readonly name?: string;
  /**
   * The folder for installs and consent. Keep it outside every repository. Default: `<name>` in `$PILLION_HOME`, or
   * else in `~/.pillion`.
   */
  readonly home?: string;
  /** The folder of the workspace. Default: the current folder. */
  readonly workspaceRoot?: string;
  /** The application's version, for manifests with a `minHostVersion`. Without it, such a manifest gets a warning. */
  readonly hostVersion?: string;
  /** Folders that hold extension folders, each a path or a list. An empty list switches a default off. */
  readonly folders?: {
    /** Shipped with the application: these run without consent. */
    readonly bundled?: Folders;
    /** The user's own. Default: `extensions` in the home. */
    readonly user?: Folders;
    /** From the workspace root. Default: `.<name>/extensions`, or `.pillion/extensions` without a name, and the usual MCP config files. */
    readonly workspace?: Folders;
    /** From the user's settings. Each may also be an extension's own folder, or an MCP config file. */
    readonly configured?: Folders;
  };
  /** Which extensions may run. */
  readonly policy?: Policy;
  /** By id: JSON for `ctx.config`. A function is called at each discovery, and so at each reload. */
  readonly config?: Configs | (() => Configs | Promise<Configs>);
}

/** The list of what another application has installed. */
export interface Import {
  readonly path: string;
  /** What its extensions count as. Default: `imported`. */
  readonly source?: Source;
  read(): Promise<readonly Imported[]>;
}

export interface Imported {
  readonly id?: string;
  readonly folder: string;
  readonly enabled: boolean;
  readonly origin?: Origin;
  readonly warnings?: readonly string[];
}

/** What the catalog is told of formats and of the host, since it knows neither. */
export interface Knowledge {
  readonly dialects: readonly Dialect[];
  readonly imports: readonly Import[];
  readonly kinds: Kinds;
  /** What a manifest names that the host does not have. */
  mismatches(extension: ExtensionDescriptor): readonly PillionError[];
  /** Why these cannot run together. */
  conflicts(extensions: readonly ExtensionDescriptor[]): readonly PillionError[];
}

export const optionalText = z.optional(z.string().check(z.minLength(1, 'Must not be empty.')));
const texts = z.array(z.string().check(z.minLength(1, 'Must not be empty.')));
const folders = z.optional(z.union([optionalText, texts], 'Expected a folder, or a list of folders.'));

export const commonFields = {
  ...z.partial(z.object(runSettingsFields)).shape,
  name: z.optional(z.string().check(z.regex(APPLICATION_NAME, 'Must be usable as the name of a folder.'))),
  home: optionalText,
  workspaceRoot: optionalText,
  hostVersion: z.optional(
    z.string().check(z.refine((text) => !!parseVersion(text), 'Expected a version such as "1.2.0".')),
  ),
  folders: z.optional(
    z.strictObject({ bundled: folders, user: folders, workspace: folders, configured: folders }),
  ),
  policy: z.optional(
    z.strictObject({
      allow: z.optional(texts),
      deny: z.optional(texts),
      slots: z.optional(
        z.record(z.string(), z.union([z.string(), z.literal(false)], 'Expected an id, or false.')),
      ),
    }),
  ),
  config: z.optional(
    z.custom<NonNullable<CommonOptions['config']>>(
      (value) => typeof value === 'function' || (typeof value === 'object' && !Array.isArray(value)),
      'Expected an object with a config for each id, or a function that gives one.',
    ),
  ),
};

/** Throws `INVALID_OPTIONS`. */
export function readOptions<Schema extends z.ZodMiniType>(schema: Schema, given: unknown, caller: string) {
  const checked = checkFields(schema, given);
  if (!checked.problems) return checked.value;
  const [{ path, problem }] = checked.problems;
  throw invalidOptions(`${caller}: ${formatPath(['options', ...path])}: ${problem}`);
}

export type Settings = ReturnType<typeof settingsOf>;

export function settingsOf(options: CommonOptions, knowledge: Knowledge) {
  const home = homeOf(options);
  const workspaceRoot = resolve(options.workspaceRoot ?? '.');
  const { bundled = [], user = join(home, 'extensions'), configured = [] } = options.folders ?? {};
  const workspace = options.folders?.workspace ?? [
    join(`.${options.name ?? 'pillion'}`, 'extensions'),
    ...knowledge.dialects.flatMap(({ workspaceFiles = [] }) => workspaceFiles),
  ];
  const absolute = (given: Folders, from = '.') => [given].flat().map((folder) => resolve(from, folder));
  const { config = {} } = options;
  return {
    ...knowledge,
    home,
    workspaceRoot,
    hostVersion: options.hostVersion,
    roots: {
      bundled: absolute(bundled),
      user: absolute(user),
      workspace: absolute(workspace, workspaceRoot),
      configured: absolute(configured),
    },
    policy: options.policy ?? {},
    runSettings: runSettingsOf(options),
    /** A copy, by id in lower case. */
    async configs(): Promise<ReadonlyMap<string, unknown>> {
      const given = typeof config === 'function' ? await config() : config;
      const problem = jsonProblem(given, 'options.config');
      if (problem !== undefined) throw invalidOptions(`createCatalog: ${problem}`);
      const copy = jsonCopy(given);
      return new Map(Object.entries(copy).map(([id, value]) => [id.toLowerCase(), value]));
    },
  };
}

/** Ids that differ only in case are one: a deny list is not got round by a capital. */
export function sameId(a: string, b: string): boolean {
  return a.toLowerCase() === b.toLowerCase();
}
