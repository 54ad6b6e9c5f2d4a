import type { Observable } from 'rxjs';
import type { ZodMiniType } from 'zod/mini';
import type { FullClock } from '../base/clock.js';
import type { HookPoints } from '../contract/hook-point.js';
import type { Workspace } from '../contract/workspace.js';
import type { Connector } from './connector.js';
import type { ExtensionDescriptor } from './descriptor.js';
import type { Format, ManifestText } from './format.js';
import { lazy } from '../base/transient.js';

/**
 * One family of extensions, as the list of dialects has it. Every host loads this much, and the two halves only
 * when a listed path turns out to be this dialect's.
 */
export interface Dialect<Options = object> {
  /** It runs each unit whose `dialect` is this, whichever format has read that. */
  readonly name?: string;
  /**
   * What marks a folder as this dialect's: paths in it, of which the first found is read. One that ends with `/` is
   * a folder, and its text is empty.
   */
  readonly manifests: readonly string[];
  /** Whether a folder with no dialect's manifest is this one's. The folder then stands for a manifest with no text. */
  claimsFolder?(folder: string): Promise<boolean>;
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
  /** The tools in force, now and after each reload. They are complete once no extension is still starting. */
  readonly tools$: Observable<{ readonly tools: readonly OfferedTool[]; readonly isComplete: boolean }>;
  /** Puts an event of the host's on the bus. It never throws. */
  publish(this: void, kind: string, payload: object): void;
}

export interface OfferedTool {
  readonly id: string;
  readonly parameters?: Readonly<Record<string, unknown>>;
  /** Absent for the host's own. */
  readonly owner?: ExtensionDescriptor;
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
