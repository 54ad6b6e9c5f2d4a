import { isAbsolute, join } from 'node:path';
import { ASSET_KINDS, findAssets } from '../../manifest/asset-paths.js';
import type { DeclaredContributions, ExtensionDescriptor } from '../../ports/descriptor.js';
import { parseJsonSource } from '../../manifest/json-source.js';
import { ManifestDocument } from '../../manifest/manifest-document.js';
import { jsonCopy } from '../../base/json.js';
import type { Format, ManifestText } from '../../ports/format.js';
import { launchEnvironment } from '../../manifest/launch-environment.js';
import { nodeRuntime } from '../../manifest/node-runtime.js';
import { nativeVariables, ROOT_PLACEHOLDER } from './variables.js';
import { describeShared, pointsOf, toTimeoutMs, wireCapabilities } from './descriptor.js';
import { pillionManifest, type PillionManifest as Manifest } from './pillion-manifest-schema.js';

/** `pillion.json`: a process that runs in its own folder, and gets only the variables that it asks for. */
export const pillionFormat: Format = {
  capabilities: wireCapabilities,

  describe: (text) => [describe(text)],

  command(extension, context) {
    const { id, folder, runtime } = extension;
    const env = launchEnvironment(extension, context, nativeVariables(extension));
    const launch = { id, args: runtime.args, cwd: folder, env };
    if (runtime.command !== 'node') return { ...launch, command: resolveCommand(runtime.command, folder) };
    return { ...launch, ...nodeRuntime(id, context, env) };
  },
};

export function describe(text: ManifestText): ExtensionDescriptor {
  const document = new ManifestDocument(parseJsonSource(text));
  const manifest = document.read(pillionManifest, 'manifestVersion');
  const { runtime } = manifest;
  document.refuseRepeats(['runtime', 'intercepts'], pointsOf(runtime));
  document.refuseRepeats(['runtime', 'replaces'], runtime?.replaces);
  document.refuseRepeats(['runtime', 'capabilities'], runtime?.capabilities);
  return {
    ...describeShared(document, text, manifest),
    dialect: 'pillion',
    runtime: runtime && {
      command: runtime.command,
      args: runtime.args ?? [],
      env: runtime.env ?? {},
      inheritEnv: runtime.inheritEnv ?? [],
    },
    files: manifest.files,
    ...(runtime?.sandbox && { sandbox: runtime.sandbox }),
    restart: typeof runtime?.restart === 'string' ? { policy: runtime.restart } : runtime?.restart,
    ...(manifest.contributes && { contributes: toContributes(document, manifest) }),
    ...(manifest.uiHints && { uiHints: manifest.uiHints }),
    kind: manifest.kind,
    minHostVersion: manifest.minHostVersion,
    configSchema: manifest.configSchema && {
      schema: jsonCopy(manifest.configSchema),
      where: document.where(['configSchema']),
    },
    ...((manifest.assets ?? manifest.providers) && readOffers(document, manifest, text.folder)),
  };
}

function readOffers(document: ManifestDocument, manifest: Manifest, folder: string) {
  const listed = ASSET_KINDS.flatMap((kind) =>
    [manifest.assets?.[kind] ?? []]
      .flat()
      .map((written, index) => ({ kind, written, isGlob: true, field: ['assets', kind, index] })),
  );
  const { assets, warnings } = findAssets(document, listed, folder);
  const providers = (manifest.providers ?? []).map(({ path: written, kind = 'model', ...rest }, index) => {
    const field = ['providers', index, 'path'];
    const found = findAssets(document, written ? [{ kind, written, isGlob: false, field }] : [], folder);
    warnings.push(...found.warnings);
    return { kind, ...rest, ...(found.assets[0] && { path: found.assets[0].path }) };
  });
  const names = providers.map(({ kind, name }) => `${kind} ${name}`);
  document.refuseRepeats(['providers'], names);
  return { assets, providers, warnings };
}

function toContributes(document: ManifestDocument, manifest: Manifest): DeclaredContributions[] {
  return Object.entries(manifest.contributes ?? {}).map(([kind, written]) => {
    const field = ['contributes', kind];
    const common = { ...document.declared(kind, field), ...toTimeoutMs(manifest.runtime?.timeoutMillis) };
    if (written === '*') return { ...common, ids: 'any' };
    if (!Array.isArray(written)) {
      if (Object.hasOwn(written, '*'))
        throw document.error([...field, '*'], 'For any id, write "*" in place of this whole object.');
      return { ...common, ids: Object.keys(written), descriptors: jsonCopy(written) };
    }
    document.refuseRepeats(field, written);
    return { ...common, ids: written.includes('*') ? 'any' : written };
  });
}

function resolveCommand(command: string, folder: string): string {
  const path = command.startsWith(ROOT_PLACEHOLDER) ? `./${command.slice(ROOT_PLACEHOLDER.length)}` : command;
  return isAbsolute(path) || !/[\\/]/.test(path) ? path : join(folder, path.replaceAll('\\', '/'));
}
