import { basename, isAbsolute, join } from 'node:path';
import type { ExtensionDescriptor } from '../../ports/descriptor.js';
import { parseJsonSource } from '../../manifest/json-source.js';
import { ManifestDocument } from '../../manifest/manifest-document.js';
import { quote } from '../../manifest/manifest-error.js';
import { PillionError } from '../../base/errors.js';
import { lazy } from '../../base/transient.js';
import type { Format, ManifestText } from '../../ports/format.js';
import { foreignEnvironment, launchEnvironment } from '../../manifest/launch-environment.js';
import { nativeVariables, ROOT_PLACEHOLDER } from './variables.js';
import { describeShared, wireCapabilities } from './descriptor.js';
import { readContributions } from './reasonix-manifest-contributions.js';
import { reasonixManifest } from './reasonix-manifest-schema.js';

const KIND_WITH_SCHEMA = /^(?:provider|tool|ui|uiaction)$/i;
const SHELL = /^(?:sh|bash|zsh|fish|dash|ksh|cmd|powershell|pwsh)(?:\.exe)?$/i;

/** `reasonix-plugin.json`, read and started by the rules of its own host. */
export const reasonixFormat: Format = {
  capabilities: wireCapabilities,

  describe(source, context) {
    const { extension, ...read } = readReasonix(source);
    const { hooks, mcpServers, contributes } = read.manifest;
    const hasParts =
      hooks ?? mcpServers ?? contributes?.hooks ?? contributes?.mcpServers ?? extension.assets?.[0];
    if (!hasParts) return [extension];
    return lazy(() => import('../plugins/read/reasonix.js'))()
      .then(({ reasonixParts }) => reasonixParts(extension, { ...read, source }, context))
      .then((parts) => [extension, ...parts]);
  },

  command(extension, context) {
    const { id, folder, runtime, manifestPath: file } = extension;
    const command = runtime.command.startsWith(ROOT_PLACEHOLDER)
      ? join(folder, runtime.command.slice(ROOT_PLACEHOLDER.length))
      : runtime.command;
    const refusal = (fault: string, hint: string) =>
      new PillionError('SPAWN_FAILED', {
        extension: id,
        message: `${file}: runtime.command: ${quote(command)} ${fault}, which this format does not allow.`,
        hint,
        details: { file, field: 'runtime.command', command },
      });
    if (SHELL.test(basename(command)))
      throw refusal(
        'is a shell',
        'Name the program itself. A script needs a #! line and the executable bit.',
      );
    if (!isAbsolute(command)) {
      const hint = `Start it with ${ROOT_PLACEHOLDER}/, or write a pillion.json, whose command is found on PATH.`;
      throw refusal('is not an absolute path', hint);
    }
    const env = launchEnvironment(extension, context, nativeVariables(extension));
    return { id, command, args: runtime.args, cwd: context.workspaceRoot, env };
  },
};

export function readReasonix(text: ManifestText) {
  const document = new ManifestDocument(parseJsonSource(text));
  const manifest = document.read(reasonixManifest, 'apiVersion');
  const { runtime, provides = [] } = manifest;
  for (const [index, { kind, schemaHash }] of provides.entries()) {
    if (schemaHash || !KIND_WITH_SCHEMA.test(kind)) continue;
    throw document.error(['provides', index, 'schemaHash'], `Missing. The kind "${kind}" needs one.`);
  }
  const extension: ExtensionDescriptor = {
    ...describeShared(document, text, manifest),
    dialect: 'reasonix',
    runtime: runtime && {
      command: runtime.command,
      args: runtime.args ?? [],
      ...foreignEnvironment(runtime.env),
    },
    implicitCapabilities: ['ui'],
    ...readContributions(document, manifest, text.folder),
  };
  return { extension, document, manifest };
}
