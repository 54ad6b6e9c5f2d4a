import type { ZodMiniType } from 'zod/mini';
import type { FullClock } from '../base/clock.js';
import type { HookPoints } from '../contract/hook-point.js';
import type { Workspace } from '../contract/workspace.js';
import type { Connector } from './connector.js';
import type { Format, ManifestText } from './format.js';
import { lazy } from '../base/transient.js';

/**
 * One family of extensions, as the list of dialects has it. Every host loads this much, and the two halves only
 * when a listed path turns out to be this dialect's.
 */
export interface Dialect<Options = object> {
  /**
   * What marks a folder as this dialect's: paths in it, of which the first found is read. One that ends with `/` is
   * a folder, and its text is empty.
   */
  readonly manifests: readonly string[];
  /** Whether a listed file, or an entry that has no path, is this dialect's. */
  claims?(source: ManifestText): boolean;
  /** Where a workspace keeps such files. A catalog finds them there. */
  readonly workspaceFiles?: readonly string[];
  /** The fields that it adds to an entry of `extensions`. With one of them, an entry may have an `id` and no `path`. */
  readonly entryFields?: Readonly<Record<string, ZodMiniType>>;
  /** Its option of `createHost`. */
  readonly option?: {
    readonly name: string;
    readonly schema: ZodMiniType;
    /** Called as the host is created, so that no later change to the caller's object reaches an extension. */
    copy(given: Options): Options;
  };
  format(): Promise<Format>;
  /** Called once for each host, and again if it fails. */
  connector(host: DialectHost, options: Options): Promise<Connector>;
}

/** What the runtime gives a dialect for one host. */
export interface DialectHost {
  readonly hostId: string;
  readonly home: string;
  readonly clock: FullClock;
  readonly hooks: HookPoints;
  readonly workspace: Workspace;
  /** Whether it has a way to put a question to a person. */
  readonly asksPeople: boolean;
  hasService(name: string): boolean;
  /** Puts an event of the host's on the bus. It never throws. */
  publish(this: void, kind: string, payload: object): void;
}

/** A dialect with the connector of one host. */
export interface HostedDialect extends Omit<Dialect, 'connector'> {
  connector(): Promise<Connector>;
}

export function hostDialect(dialect: Dialect, host: DialectHost, hostOptions: object): HostedDialect {
  const { option } = dialect;
  const options = option?.copy((hostOptions as Record<string, object>)[option.name] ?? {}) ?? {};
  return { ...dialect, connector: lazy(() => dialect.connector(host, options)) };
}
