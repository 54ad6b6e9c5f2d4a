import type { ZodMiniType } from 'zod/mini';
import type { FullClock } from '../base/clock.js';
import type { HookPoints } from '../contract/hook-point.js';
import type { Workspace } from '../contract/workspace.js';
import type { Connector } from './connector.js';
import type { ExtensionDescriptor } from './descriptor.js';
import type { LazyFormat, ManifestFormat } from './manifest-format.js';

/** One format of extension: its manifest, and how to talk to its process. The core never names one. */
export interface Dialect extends ManifestFormat, Connector {
  /** For a format whose manifest lists no hook points. It runs none of the extension's code, and never rejects. */
  presumeGuards?(extension: ExtensionDescriptor, hooks: HookPoints): Promise<PresumedPoints>;
}

/** The points where an extension may be a guard, when no process of it has said. */
export interface PresumedPoints {
  readonly starting: readonly string[];
  readonly failed: readonly string[];
}

/** In the order in which a folder is tried. */
export type Dialects = readonly (Dialect | LazyFormat<Dialect>)[];

/** A dialect of which a host loads nothing more until a folder has one of its manifests. */
export interface LazyDialect<Options> extends Pick<ManifestFormat, 'manifests'> {
  /** Checks the host's option for it. */
  readonly optionsSchema: ZodMiniType;
  /** Called as the host is created, so that no later change to the caller's object reaches an extension. */
  copyOptions(this: void, given: Options): Options;
  load(host: DialectHost, options: Options): Promise<Dialect>;
}

/** What the runtime gives a dialect for one host. */
export interface DialectHost {
  readonly hostId: string;
  readonly home: string;
  readonly clock: FullClock;
  readonly hooks: HookPoints;
  readonly workspace: Workspace;
  /** Puts an event of the host's on the bus. It never throws. */
  publish(this: void, kind: string, payload: object): void;
}
