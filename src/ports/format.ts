import type { PillionError } from '../base/errors.js';
import type { HookPoints } from '../contract/hook-point.js';
import type { ExtensionDescriptor, RuntimeDescriptor } from './descriptor.js';

/** The static half of a dialect: from a manifest to units, each of which becomes a sidecar. It runs no code of theirs. */
export interface Format {
  /** A second file that is read with the manifest, if the folder has it. */
  readonly companion?: string;
  /** The points that its extensions are written for, if not the standard ones: for a tool that has no host to ask. */
  readonly hooks?: HookPoints;
  /** What such a tool sends at each of those. */
  readonly samplePayload?: object;
  /** The capabilities that its extensions may declare on any host. */
  readonly capabilities?: readonly string[];
  /** Throws `MANIFEST_INVALID`, naming the file, the line and the field. That fails all of the path's units. */
  describe(manifest: ManifestText, context: ReadContext): readonly Unit[] | Promise<readonly Unit[]>;
  /** For a unit with a `runtime`. Throws `SPAWN_FAILED` for a command that the format does not allow. */
  command?(
    extension: ExtensionDescriptor & { readonly runtime: RuntimeDescriptor },
    context: LaunchContext,
  ): LaunchSpec;
  /** For a format whose units name their hook points only in their offer. It rejects only for a transient error. */
  presumeGuards?(extension: ExtensionDescriptor, hooks: HookPoints): Promise<PresumedPoints>;
}

/** An error, whose `extension` is the unit's id, costs only that unit. Give none for what could be a guard: throw. */
export type Unit = ExtensionDescriptor | PillionError;

/** The points where an extension may be a guard, when no peer of it has said. */
export interface PresumedPoints {
  readonly starting: readonly string[];
  readonly failed: readonly string[];
}

export interface ManifestText {
  /** The listed folder, or that of the listed file. */
  readonly folder: string;
  readonly path: string;
  /** Decoded, and without a byte order mark. */
  readonly text: string;
  readonly companion?: ManifestText;
  /** The host's entry for it, for the dialect's `entryFields`. If that has no path, the text is empty. */
  readonly entry?: object;
}

/** For whom a manifest is read. */
export interface ReadContext {
  readonly workspaceRoot: string;
  /** The host's, if a host reads it. */
  readonly home?: string;
  /** Names another file that bears on the units, and need not exist. A watching host reloads when it changes. */
  follow?(this: void, path: string): void;
}

export interface LaunchContext {
  readonly workspaceRoot: string;
  /** The host's own environment. */
  readonly hostEnv: Readonly<Record<string, string | undefined>>;
  /** Those of them that the host passes to every extension. */
  readonly inheritEnv?: 'all' | readonly string[];
  /** The program that the host has named to run what is written for Node. */
  readonly node?: string;
  /** What the host's options give this extension. It wins over the manifest's. */
  readonly env: Readonly<Record<string, string>>;
}

/** A process to start, with no shell. */
export interface LaunchSpec {
  /** The id of the extension. */
  readonly id: string;
  readonly command: string;
  readonly args: readonly string[];
  readonly cwd: string;
  /** The whole environment. */
  readonly env: Readonly<Record<string, string>>;
  /** Given for a sandbox: the files that its dialect, and not the extension, needs there. */
  readonly needs?: { readonly read?: readonly string[]; readonly write?: readonly string[] };
  /** Given if the command is bubblewrap: what that reads from its descriptors 3 and up, with the environment. */
  readonly sandboxInputs?: readonly Uint8Array[];
}

export function commandOf(format: Format, unit: ExtensionDescriptor, context: LaunchContext): LaunchSpec {
  const { runtime } = unit;
  if (!runtime || !format.command) throw new Error('its manifest has nothing to run');
  return format.command({ ...unit, runtime }, context);
}
