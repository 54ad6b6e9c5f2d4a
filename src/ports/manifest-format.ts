import type { ExtensionDescriptor, RuntimeDescriptor } from './descriptor.js';
import type { HookPoints } from '../contract/hook-point.js';

/** The static half of a dialect: from a manifest to a descriptor, and from that to a command line. */
export interface ManifestFormat {
  readonly name: string;
  /** The file names that mark a folder as this dialect's. The first found is read. */
  readonly manifests: readonly string[];
  /** A second file that is read with the manifest, if the folder has it. */
  readonly companion?: string;
  /** The points that its extensions are written for, if not the standard ones: for a tool that has no host to ask. */
  readonly hooks?: HookPoints;
  /** Throws `MANIFEST_INVALID`, naming the file, the line and the field. */
  describe(manifest: ManifestText): ExtensionDescriptor;
  /** Whether `describe` looked at no other file, so that the same text would give this descriptor again. */
  restsOnText?(extension: ExtensionDescriptor): boolean;
  /** Throws `SPAWN_FAILED` for a command that the dialect does not allow. */
  command(
    extension: ExtensionDescriptor & { readonly runtime: RuntimeDescriptor },
    context: LaunchContext,
  ): LaunchSpec;
}

/** A format whose code is loaded when a folder first has one of its manifests. */
export interface LazyFormat<Format extends ManifestFormat> extends Pick<ManifestFormat, 'manifests'> {
  load(): Promise<Format>;
}

export interface ManifestText {
  readonly folder: string;
  readonly path: string;
  /** Decoded, and without a byte order mark. */
  readonly text: string;
  readonly companion?: ManifestText;
}

export interface LaunchContext {
  readonly workspaceRoot: string;
  /** The host's own environment. */
  readonly hostEnv: Readonly<Record<string, string | undefined>>;
  /** Those of them that the host passes to every extension. */
  readonly inheritEnv?: 'all' | readonly string[];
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
}

export function commandOf(
  format: ManifestFormat,
  unit: ExtensionDescriptor,
  context: LaunchContext,
): LaunchSpec {
  const { runtime } = unit;
  if (!runtime) throw new Error('its manifest has nothing to run');
  return format.command({ ...unit, runtime }, context);
}
