import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { findAssets } from '../../manifest/asset-paths.js';
import { keyIn } from '../../manifest/check-fields.js';
import type { ExtensionDescriptor } from '../../ports/descriptor.js';
import { parseJsonSource } from '../../manifest/json-source.js';
import { idIn, ManifestDocument } from '../../manifest/manifest-document.js';
import { quote, type FieldPath } from '../../manifest/manifest-error.js';
import { parseTomlSource } from '../../manifest/toml-source.js';
import { parseVersion } from '../../manifest/versions.js';
import { LONGEST_TIMER_MS } from '../../base/clock.js';
import { isRecord } from '../../base/json.js';
import type { ManifestText } from '../../ports/format.js';
import { foreignEnvironment } from '../../manifest/launch-environment.js';
import { hookCapability } from './capabilities.js';
import { parseDuration } from './duration.js';
import { productizeManifest, type ProductizeManifest, type ProviderEntry } from './manifest-schema.js';

/** The two spellings of the format, each with the release of its own host whose protocol this is. */
export const flavors = { productize: '0.3.0', compozy: '0.2.15' } as const;
/** A descriptor has it as its `dialect`. */
export type Flavor = keyof typeof flavors;

/** The kind of contribution that a review provider is. */
export const REVIEW_KIND = 'reviewProviders';

const PROVIDER_KINDS = ['ide', 'review', 'model'] as const;
const RESOURCE_KINDS = ['skills', 'agents'] as const;
const DEFAULT_PRIORITY = 500;
/** A host's `stop()` waits for it. */
const LONGEST_SHUTDOWN_MS = 60_000;

/** What a descriptor holds for this dialect alone. */
export interface ProductizeDetails {
  readonly shutdownMs?: number;
  readonly healthMs?: number;
  readonly providers: Readonly<Record<(typeof PROVIDER_KINDS)[number], readonly ProviderEntry[]>>;
}

export function detailsOf(extension: ExtensionDescriptor): ProductizeDetails {
  return extension.details as ProductizeDetails;
}

/** Whether the extension's own process serves this review provider. Any other is an alias. */
export function isExecutable({ kind }: ProviderEntry): boolean {
  return kind === 'extension';
}

export function describe(text: ManifestText): ExtensionDescriptor {
  const { folder, path: manifestPath } = text;
  const isToml = manifestPath.endsWith('.toml');
  const source = isToml ? parseTomlSource(text) : parseJsonSource(text);
  const section = isRecord(source.value) ? source.value[keyIn(source.value, 'extension')] : undefined;
  const document = new ManifestDocument({ ...source, id: idIn(section, 'name') });
  const manifest = document.read(productizeManifest);
  checkNeeds(document, manifest);

  const { extension, subprocess, security, hooks = [] } = manifest;
  const ms = (written: unknown, ...field: FieldPath) => readDuration(document, written, field, isToml);
  const shutdownMs = ms(subprocess?.shutdown_timeout, 'subprocess', 'shutdown_timeout');
  const providers = { ide: [], review: [], model: [], ...manifest.providers };
  const reviewIds = providers.review.filter(isExecutable).map(({ name }) => name);
  const resources = { skills: [], agents: [], ...manifest.resources };
  const listed = RESOURCE_KINDS.flatMap((kind) =>
    resources[kind].map((written, at) => ({ kind, written, isGlob: true, field: ['resources', kind, at] })),
  );
  const { assets, warnings } = findAssets(document, listed, folder);
  if (isToml && existsSync(join(folder, 'extension.json')))
    warnings.push(`${manifestPath}: The extension.json beside it is not read. Keep one of the two.`);

  return {
    id: extension.name,
    version: extension.version,
    description: extension.description,
    dialect: readFlavor(document, manifest),
    folder,
    manifestPath,
    runtime: subprocess && {
      command: subprocess.command,
      args: subprocess.args ?? [],
      ...foreignEnvironment(subprocess.env),
    },
    required: false,
    subscriptions: hooks.map(({ event, priority = DEFAULT_PRIORITY, required, timeout }, index) => ({
      ...document.declared(event, ['hooks', index, 'event']),
      priority,
      required,
      timeoutMs: ms(timeout, 'hooks', index, 'timeout'),
    })),
    slots: [],
    capabilities: document.declaredIn(['security', 'capabilities'], security.capabilities),
    provides: [],
    requires: [],
    stopFirst: false,
    assets,
    providers: PROVIDER_KINDS.flatMap((kind) =>
      providers[kind].map(({ name, display_name }) => ({ kind, name, description: display_name })),
    ),
    contributes:
      reviewIds.length > 0
        ? [{ ...document.declared(REVIEW_KIND, ['providers', 'review']), ids: reviewIds }]
        : [],
    warnings,
    details: {
      shutdownMs: shutdownMs && Math.min(shutdownMs, LONGEST_SHUTDOWN_MS),
      healthMs: ms(subprocess?.health_check_period, 'subprocess', 'health_check_period'),
      providers,
    } satisfies ProductizeDetails,
  };
}

/** What one part of the manifest needs of another. */
function checkNeeds(document: ManifestDocument, manifest: ProductizeManifest): void {
  const { subprocess, security, hooks = [], resources, providers } = manifest;
  const needsProcess = (field: FieldPath) => {
    if (!subprocess) throw document.error(field, 'This needs a "subprocess" section with a command.');
  };
  const needs = (capability: string, field: FieldPath) => {
    if (security.capabilities?.includes(capability)) return;
    throw document.error(field, `This needs "${capability}" in security.capabilities.`);
  };

  for (const [index, { event }] of hooks.entries()) {
    needsProcess(['hooks', index]);
    needs(hookCapability(event), ['hooks', index, 'event']);
  }
  for (const kind of RESOURCE_KINDS)
    if (resources?.[kind]?.length) needs(`${kind}.ship`, ['resources', kind]);
  for (const kind of PROVIDER_KINDS) {
    for (const [index, entry] of (providers?.[kind] ?? []).entries()) {
      const field = ['providers', kind, index];
      needs('providers.register', field);
      if (kind === 'review' && isExecutable(entry)) needsProcess(field);
      else if (kind === 'ide' && !entry.command)
        throw document.error([...field, 'command'], 'Missing. Give the command that starts it.');
      else if (!entry.target && !entry.command)
        throw document.error([...field, 'target'], 'Missing. An alias needs the name that it stands for.');
    }
  }
}

function readFlavor(document: ManifestDocument, { extension }: ProductizeManifest) {
  const keyOf = (flavor: Flavor) => `min_${flavor}_version` as const;
  const [flavor, other] = (['productize', 'compozy'] as const).filter((it) => extension[keyOf(it)]);
  if (!flavor)
    throw document.error(['extension', keyOf('productize')], 'Missing. Expected a version such as "0.1.10".');
  if (other) throw document.error(['extension', keyOf(other)], `Keep either this or ${keyOf(flavor)}.`);
  const minVersion = extension[keyOf(flavor)] as string;
  if (parseVersion(minVersion)?.compare(flavors[flavor]) === 1) {
    const problem = `It needs ${minVersion}, and this host speaks the protocol of ${flavors[flavor]}.`;
    throw document.error(['extension', keyOf(flavor)], problem);
  }
  return flavor;
}

/** In whole milliseconds, rounded up. An empty, zero or negative one leaves the default. */
function readDuration(document: ManifestDocument, written: unknown, field: FieldPath, isToml: boolean) {
  if (written === undefined || written === null || written === 0) return undefined;
  const nanoseconds = !isToml && Number.isInteger(written) ? (written as number) / 1e6 : undefined;
  const ms = typeof written === 'string' ? parseDuration(written) : nanoseconds;
  if (ms !== undefined)
    return ms > 0 ? Math.min(Math.ceil(Number(ms.toFixed(6))), LONGEST_TIMER_MS) : undefined;
  const found = typeof written === 'string' ? quote(written) : 'This';
  throw document.error(field, `${found} is not a duration such as "500ms", "5s" or "1m30s".`);
}
