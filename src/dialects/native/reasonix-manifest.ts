import { basename, isAbsolute, join } from 'node:path';
import type { Declared, ExtensionDescriptor } from '../../ports/descriptor.js';
import { parseJsonSource } from '../../manifest/json-source.js';
import { ManifestDocument } from '../../manifest/manifest-document.js';
import { quote } from '../../manifest/manifest-error.js';
import { PillionError } from '../../base/errors.js';
import type { Format, ManifestText } from '../../ports/format.js';
import { foreignEnvironment, launchEnvironment, ROOT_PLACEHOLDER } from './launch-environment.js';
import { toProvides, toTimeoutMs, wireCapabilities, writtenOptional } from './manifest-fields.js';
import { readContributions } from './reasonix-manifest-contributions.js';
import { reasonixManifest } from './reasonix-manifest-schema.js';

const KIND_WITH_SCHEMA = /^(?:provider|tool|ui|uiaction)$/i;
const SHELL = /^(?:sh|bash|zsh|fish|dash|ksh|cmd|powershell|pwsh)(?:\.exe)?$/i;

/** `reasonix-plugin.json`, read and started by the rules of its own host. */
export const reasonixFormat: Format = {
  capabilities: wireCapabilities,

  describe: (text) => [describe(text)],

  command(extension, context) {
    const { id, folder, runtime } = extension;
    const command = runtime.command.startsWith(ROOT_PLACEHOLDER)
      ? join(folder, runtime.command.slice(ROOT_PLACEHOLDER.length))
      : runtime.command;
    if (SHELL.test(basename(command))) {
      const hint = 'Name the program itself. A script needs a #! line and the executable bit.';
      throw refusal(extension, command, 'is a shell', hint);
    }
    if (!isAbsolute(command)) {
      const hint = `Start it with ${ROOT_PLACEHOLDER}/, or write a pillion.json, whose command is found on PATH.`;
      throw refusal(extension, command, 'is not an absolute path', hint);
    }
    return {
      id,
      command,
      args: runtime.args,
      cwd: context.workspaceRoot,
      env: launchEnvironment(extension, context),
    };
  },
};

export function describe(text: ManifestText): ExtensionDescriptor {
  const document = new ManifestDocument(parseJsonSource(text));
  const manifest = document.read(reasonixManifest, 'apiVersion');
  const { runtime, provides = [] } = manifest;
  for (const [index, { kind, schemaHash }] of provides.entries()) {
    if (schemaHash || !KIND_WITH_SCHEMA.test(kind)) continue;
    throw document.error(['provides', index, 'schemaHash'], `Missing. The kind "${kind}" needs one.`);
  }
  return {
    id: manifest.name,
    version: manifest.version || undefined,
    description: manifest.description || undefined,
    dialect: 'reasonix',
    folder: text.folder,
    manifestPath: text.path,
    runtime: runtime && {
      command: runtime.command,
      args: runtime.args ?? [],
      ...foreignEnvironment(runtime.env),
    },
    required: runtime?.required ?? false,
    subscriptions: declare(document, 'intercepts', runtime?.intercepts).map((point) => ({
      ...point,
      priority: runtime?.priority ?? 0,
      required: writtenOptional(runtime),
      ...toTimeoutMs(runtime?.timeoutMillis),
    })),
    slots: declare(document, 'replaces', runtime?.replaces).map((slot) => ({
      ...slot,
      ...toTimeoutMs(runtime?.timeoutMillis),
    })),
    capabilities: declare(document, 'capabilities', runtime?.capabilities),
    implicitCapabilities: ['ui'],
    provides: toProvides(document, provides),
    requires: manifest.requires ?? [],
    stopFirst: false,
    ...readContributions(document, manifest, text.folder),
  };
}

/** This format lets a name repeat. It counts once. */
function declare(document: ManifestDocument, field: string, names: readonly string[] = []): Declared[] {
  const declared = new Map<string, Declared>();
  for (const [index, name] of names.entries()) {
    if (!declared.has(name)) declared.set(name, document.declared(name, ['runtime', field, index]));
  }
  return [...declared.values()];
}

function refusal(
  { id, manifestPath }: ExtensionDescriptor,
  command: string,
  fault: string,
  hint: string,
): PillionError {
  return new PillionError('SPAWN_FAILED', {
    extension: id,
    message: `${manifestPath}: runtime.command: ${quote(command)} ${fault}, which this format does not allow.`,
    hint,
    details: { file: manifestPath, field: 'runtime.command', command },
  });
}
