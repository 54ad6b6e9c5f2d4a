import { existsSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod/mini';
import { cleanPath, findAssets } from '../../manifest/asset-paths.js';
import { parseJsonSource } from '../../manifest/json-source.js';
import { ManifestDocument } from '../../manifest/manifest-document.js';
import { quote } from '../../manifest/manifest-error.js';
import type { StandardKinds } from '../../contract/standard-kinds.js';
import type { ExtensionDescriptor } from '../../ports/descriptor.js';
import { jsonCopy } from '../../base/json.js';
import type { Format, ManifestText } from '../../ports/format.js';
import { suggest } from '../../base/suggest.js';
import { launchEnvironment } from '../../manifest/launch-environment.js';
import { nodeRuntime } from '../../manifest/node-runtime.js';
import { nativeVariables } from '../native/variables.js';
import {
  extensionName,
  label,
  notBlank,
  processText,
  trimmed,
  uiHintFields,
} from '../native/manifest-fields.js';
import { presumeGuards } from './guards.js';
import { openclawHooks } from './hooks.js';

const INDEX_FILES = ['index.ts', 'index.js', 'index.mjs', 'index.cjs'] as const;
const KINDS = ['memory', 'context-engine'];

/** A plugin declares none of what it registers. */
const CONTRIBUTED: readonly (keyof StandardKinds)[] = [
  'tools',
  'commands',
  'cliCommands',
  'services',
  'httpRoutes',
  'gatewayMethods',
  'channels',
  'providerSetup',
  'memory',
  'contextEngines',
];

const names = z.optional(z.array(trimmed.check(notBlank)));
const paths = z.optional(z.array(processText.check(z.trim(), notBlank)));
/** A flaw in what package.json only fills in is no reason to refuse a plugin. */
const fallback = z.catch(z.optional(label), undefined);

const variables = z.catch(z.optional(z.array(z.string().check(z.regex(/^\w+$/)))), undefined);
const variablesById = z.catch(z.optional(z.record(z.string(), variables)), undefined);

// Both are open: OpenClaw ignores other keys, and its later releases have added many.
const pluginManifest = z.looseObject({
  id: extensionName,
  /** The JSON Schema that its config must fit. */
  configSchema: z.record(z.string(), z.unknown()),
  name: z.optional(label),
  description: z.optional(label),
  version: z.optional(label),
  /** `memory` or `context-engine`. Any other is ignored, with a warning. */
  kind: z.optional(trimmed.check(z.toLowerCase())),
  channels: names,
  providers: names,
  /** Paths in the plugin's folder. */
  skills: paths,
  // OpenClaw does not check these, so a faulty one costs only itself.
  uiHints: z.optional(z.catch(z.record(z.string(), z.catch(z.object(uiHintFields), {})), {})),
  /** By provider: the host's variables that it gets, secret or not. */
  providerAuthEnvVars: variablesById,
  /** The same by channel. */
  channelEnvVars: variablesById,
  /** Each of its `providers` may name more in `envVars`. */
  setup: z.catch(
    z.optional(z.object({ providers: z.optional(z.array(z.object({ envVars: variables }))) })),
    undefined,
  ),
});
const packageManifest = z.looseObject({
  name: fallback,
  description: fallback,
  version: fallback,
  openclaw: z.optional(
    z.looseObject({
      /** The modules to load. Default: the folder's `index` file. */
      extensions: paths,
    }),
  ),
});

/** `openclaw.plugin.json`: a module for OpenClaw's own process, which our adapter runs in one of its own. */
export const openclawFormat: Format = {
  companion: 'package.json',
  hooks: openclawHooks,
  // An event is open, so this has the main fields of all.
  samplePayload: {
    prompt: 'Say hello.',
    toolName: 'read_file',
    params: { path: 'README.md' },
    to: 'check',
    content: 'Hello.',
    message: { role: 'user', content: 'Say hello.' },
  },
  presumeGuards,

  describe: (text) => [describe(text)],

  /** All but the adapter, whose file only a host knows. */
  command(extension, context) {
    const { id, folder, runtime } = extension;
    const env = launchEnvironment(extension, context, nativeVariables(extension));
    const args = runtime.args.map((entry) => join(folder, entry));
    return { id, args, cwd: context.workspaceRoot, ...nodeRuntime(id, context, env) };
  },
};

export function describe(text: ManifestText): ExtensionDescriptor {
  const { folder } = text;
  const document = new ManifestDocument(parseJsonSource(text, 'id'));
  const manifest = document.read(pluginManifest);
  const { id, kind, channels = [], providers = [], skills = [] } = manifest;
  const pack = text.companion && readPackage(text.companion, id);
  const { assets, warnings } = findAssets(document, listedAt(['skills'], 'skills', skills), folder);
  const isKind = kind !== undefined && KINDS.includes(kind);
  if (kind && !isKind)
    warnings.push(`${document.where(['kind'])}: ${quote(kind)} is ignored. ${suggest(kind, KINDS)}`);
  return {
    id,
    title: manifest.name || pack?.name || undefined,
    version: manifest.version || pack?.version || undefined,
    description: manifest.description || pack?.description || undefined,
    dialect: 'openclaw',
    folder,
    manifestPath: text.path,
    runtime: {
      command: 'openclaw-adapter',
      args: pack?.entries.length ? pack.entries : [findIndex(document, folder)],
      env: {},
      inheritEnv: variablesOf(manifest),
      inheritsNonSecret: true,
    },
    required: false,
    subscriptions: [],
    subscribesAtStart: true,
    providedPackages: ['openclaw'],
    contributes: CONTRIBUTED.map((name) => ({
      name,
      where: text.path,
      ids: 'any',
      optional: true,
      inputOptions: name === 'tools' ? { coerces: true, checksFormats: true } : undefined,
    })),
    slots: [],
    capabilities: [],
    // For the questions of a provider's setup.
    implicitCapabilities: ['ui'],
    provides: [],
    requires: [],
    stopFirst: false,
    kind: isKind ? kind : undefined,
    configSchema: {
      schema: jsonCopy(manifest.configSchema),
      where: document.where(['configSchema']),
    },
    ...(manifest.uiHints && { uiHints: manifest.uiHints }),
    assets,
    providers: [
      ...[...new Set(channels)].map((name) => ({ kind: 'channel', name })),
      ...[...new Set(providers)].map((name) => ({ kind: 'provider', name })),
    ],
    warnings,
  };
}

function variablesOf(manifest: z.output<typeof pluginManifest>): string[] {
  const { providerAuthEnvVars = {}, channelEnvVars = {}, setup } = manifest;
  const lists = [
    ...Object.values(providerAuthEnvVars),
    ...Object.values(channelEnvVars),
    ...(setup?.providers ?? []).map(({ envVars }) => envVars),
  ];
  return [...new Set(lists.flatMap((list) => list ?? []))];
}

function readPackage(text: ManifestText, id: string) {
  const document = new ManifestDocument({ ...parseJsonSource(text, 'id'), id });
  const { name, description, version, openclaw } = document.read(packageManifest);
  const listed = listedAt(['openclaw', 'extensions'], 'entry', openclaw?.extensions);
  // It refuses an entry that leads out of the folder. A missing one may be still to be built.
  findAssets(document, listed, text.folder);
  const entries = listed.map(({ written, field }) => cleanPath(document, written, field));
  return { name, description, version, entries: [...new Set(entries)] };
}

function listedAt(field: readonly string[], kind: string, list: readonly string[] = []) {
  return list.map((written, index) => ({ kind, written, isGlob: false, field: [...field, index] }));
}

function findIndex(document: ManifestDocument, folder: string): string {
  const written = INDEX_FILES.find((name) => existsSync(join(folder, name))) ?? INDEX_FILES[0];
  findAssets(document, [{ kind: 'entry', written, isGlob: false, field: [] }], folder);
  return written;
}
