import type { AcceptedOffer } from '../actors/sidecar/offer.js';
import type { Sidecar } from '../actors/sidecar/sidecar.js';
import type { ExtensionDescriptor, RestartOptions } from '../ports/descriptor.js';
import type { Selected } from '../ports/host-link.js';
import type { Place } from '../manifest/linked-code.js';
import type { Connector } from '../ports/connector.js';
import type { Format, ManifestText, PresumedPoints } from '../ports/format.js';
import type { RunSettings } from '../ports/run-settings.js';
import type { PillionError } from '../base/errors.js';

/** An extension as a host names it. Naming a folder is the consent to run it. */
export interface ExtensionEntry extends RunSettings {
  /** Its folder, or an MCP config file. */
  readonly path: string;
  /**
   * `true`: the host does not start, and no call passes, without it. `false`: calls may pass while it is down, even
   * where it guards. A manifest's `true` cannot be overruled.
   */
  readonly required?: boolean;
  /** In place of the manifest's. Lower runs first. */
  readonly priority?: number;
  /** JSON that the SDK gives its handlers as `ctx.config`. */
  readonly config?: unknown;
  /** Added to its environment. */
  readonly env?: Readonly<Record<string, string>>;
  /** Over the manifest's, which is over the host's. */
  readonly restart?: Partial<RestartOptions>;
  /** Where it comes from, if not from the application: a folder or any name. Each source has its own state and data. */
  readonly source?: string;
}

export interface ListedEntry extends ExtensionEntry {
  /** Present when a catalog selected it, in place of the host naming it. */
  readonly selected?: Selected;
  /** For an entry that was written with no path: this stands for a file, and `path` only names it. */
  readonly inline?: ManifestText;
}

/** What a unit was when it was read. A sidecar is kept for as long as this stays the same. */
export interface Revision {
  readonly descriptor: ExtensionDescriptor;
  readonly format: Format;
  readonly connector: Connector;
  readonly stamps: { readonly manifest: string; readonly config: string; readonly files: string };
  /** Its code outside its folder, which the stamp of its files covers too. */
  readonly linked: readonly Place[];
}

/** One unit of a listed path, as a scan found it: with a revision, or with the reason that there is none. */
export interface ScanResult {
  /** Its name, or the listed path while no manifest has been readable. */
  readonly id: string;
  /** With an absolute path. */
  readonly entry: ListedEntry;
  readonly revision?: Revision;
  readonly error?: PillionError;
  /** With an error: whether the host cannot do without it, if that is known all the same. */
  readonly isGuard?: boolean;
  /** Where it is taken to subscribe, beyond what a readable manifest says. */
  readonly presumed?: PresumedPoints;
}

/** A listed extension, running or not. The members of the active generation are what a snapshot shows. */
export interface Member extends ScanResult {
  readonly required: boolean;
  /** Stands for the versions of all that it depends on, directly or not. */
  readonly dependencyStamp: string;
  /** Higher than that of all that it depends on. */
  readonly rank: number;
  readonly sidecar?: Sidecar;
  /** In a generation: what its sidecar offered at the cutover. */
  readonly offer?: AcceptedOffer;
}

export function failureOf(member: Member): PillionError | undefined {
  return member.error ?? (member.sidecar?.stopReason ? member.sidecar.error : undefined);
}
