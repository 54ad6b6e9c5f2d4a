import { isAbsolute, join } from 'node:path';
import type * as z from 'zod/mini';
import { ASSET_KINDS, findAssets } from '../../manifest/asset-paths.js';
import type {
  Declared,
  DeclaredContributions,
  ExtensionDescriptor,
  Subscription,
} from '../../ports/descriptor.js';
import { parseJsonSource } from '../../manifest/json-source.js';
import { ManifestDocument } from '../../manifest/manifest-document.js';
import { jsonCopy } from '../../base/json.js';
import type { Format, ManifestText } from '../../ports/format.js';
import { launchEnvironment, ownRuntime, ROOT_PLACEHOLDER } from './launch-environment.js';
import {
  refuseRepeats,
  toProvides,
  toTimeoutMs,
  wireCapabilities,
  writtenOptional,
} from './manifest-fields.js';
import { pillionManifest } from './pillion-manifest-schema.js';

type Manifest = z.output<typeof pillionManifest>;
type Runtime = NonNullable<Manifest['runtime']>;

/** `pillion.json`: a process that runs in its own folder, and gets only the variables that it asks for. */
export const pillionFormat: Format = {
  capabilities: wireCapabilities,

  describe: (text) => [describe(text)],

  command(extension, context) {
    const { id, folder, runtime } = extension;
    const launch = { id, args: runtime.args, cwd: folder, env: launchEnvironment(extension, context) };
    if (runtime.command !== 'node') return { ...launch, command: resolveCommand(runtime.command, folder) };
    return { ...launch, ...ownRuntime(launch.env) };
  },
};

export function describe(text: ManifestText): ExtensionDescriptor {
  const document = new ManifestDocument(parseJsonSource(text));
  const manifest = document.read(pillionManifest, 'manifestVersion');
  const { runtime } = manifest;
  return {
    id: manifest.name,
    version: manifest.version || undefined,
    description: manifest.description || undefined,
    dialect: 'pillion',
    folder: text.folder,
    manifestPath: text.path,
    runtime: runtime && {
      command: runtime.command,
      args: runtime.args ?? [],
      env: runtime.env ?? {},
      inheritEnv: runtime.inheritEnv ?? [],
    },
    required: runtime?.required ?? false,
    subscriptions: runtime ? toSubscriptions(document, runtime) : [],
    slots: declare(document, 'replaces', runtime?.replaces).map((slot) => ({
      ...slot,
      ...toTimeoutMs(runtime?.timeoutMillis),
    })),
    capabilities: declare(document, 'capabilities', runtime?.capabilities),
    provides: toProvides(document, manifest.provides),
    requires: manifest.requires ?? [],
    files: manifest.files,
    stopFirst: runtime?.stopFirst ?? false,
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
  refuseRepeats(
    document,
    providers.map(({ kind, name }) => `${kind} ${name}`),
    ['providers'],
  );
  return { assets, providers, warnings };
}

function toContributes(
  document: ManifestDocument,
  { contributes = {}, runtime }: Manifest,
): DeclaredContributions[] {
  return Object.entries(contributes).map(([kind, written]) => {
    const common = {
      ...document.declared(kind, ['contributes', kind]),
      ...toTimeoutMs(runtime?.timeoutMillis),
    };
    if (written === '*') return { ...common, ids: 'any' };
    if (!Array.isArray(written)) {
      if (Object.hasOwn(written, '*'))
        throw document.error(
          ['contributes', kind, '*'],
          'For any id, write "*" in place of this whole object.',
        );
      const descriptors = jsonCopy(written);
      return { ...common, ids: Object.keys(written), descriptors };
    }
    refuseRepeats(document, written, ['contributes', kind]);
    return { ...common, ids: written.includes('*') ? 'any' : written };
  });
}

function toSubscriptions(document: ManifestDocument, runtime: Runtime): Subscription[] {
  const entries = (runtime.intercepts ?? []).map((entry) =>
    typeof entry === 'string' ? { point: entry } : entry,
  );
  refuseRepeats(
    document,
    entries.map(({ point }) => point),
    ['runtime', 'intercepts'],
  );
  return entries.map(({ point, priority, required = writtenOptional(runtime), timeoutMillis }, index) => ({
    ...document.declared(point, ['runtime', 'intercepts', index]),
    priority: priority ?? runtime.priority ?? 0,
    ...(required === undefined ? {} : { required }),
    ...toTimeoutMs(timeoutMillis ?? runtime.timeoutMillis),
  }));
}

function declare(document: ManifestDocument, field: string, names: readonly string[] = []): Declared[] {
  refuseRepeats(document, names, ['runtime', field]);
  return names.map((name, index) => document.declared(name, ['runtime', field, index]));
}

function resolveCommand(command: string, folder: string): string {
  const path = command.startsWith(ROOT_PLACEHOLDER) ? `./${command.slice(ROOT_PLACEHOLDER.length)}` : command;
  return isAbsolute(path) || !/[\\/]/.test(path) ? path : join(folder, path.replaceAll('\\', '/'));
}
