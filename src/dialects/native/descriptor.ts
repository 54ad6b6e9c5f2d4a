import { capabilityKey } from '../../manifest/dependencies.js';
import type { ManifestDocument } from '../../manifest/manifest-document.js';
import type { Subscription } from '../../ports/descriptor.js';
import type { ManifestText } from '../../ports/format.js';
import type { PillionManifest } from './pillion-manifest-schema.js';

type Shared = Pick<PillionManifest, 'name' | 'version' | 'description' | 'runtime' | 'provides' | 'requires'>;
type Runtime = NonNullable<Shared['runtime']>;

const LONGEST_TIMEOUT_MS = 60_000;

/** What a manifest may declare, whether or not a service stands behind it. */
export const wireCapabilities = ['interceptors', 'strategies', 'providers', 'ui', 'events.read'];

/** The part of a descriptor that pillion.json and reasonix-plugin.json give in the same words. */
export function describeShared(document: ManifestDocument, text: ManifestText, manifest: Shared) {
  const { runtime, provides = [] } = manifest;
  const slots = document.declaredIn(['runtime', 'replaces'], runtime?.replaces);
  document.refuseRepeats(['provides'], provides.map(capabilityKey));
  return {
    id: manifest.name,
    version: manifest.version || undefined,
    description: manifest.description || undefined,
    folder: text.folder,
    manifestPath: text.path,
    required: runtime?.required ?? false,
    subscriptions: runtime ? toSubscriptions(document, runtime) : [],
    slots: slots.map((slot) => ({ ...slot, ...toTimeoutMs(runtime?.timeoutMillis) })),
    capabilities: document.declaredIn(['runtime', 'capabilities'], runtime?.capabilities),
    provides: provides.map(({ namespace, kind, id, version, schemaHash }) => ({
      namespace,
      kind,
      id,
      version,
      ...(schemaHash ? { schemaHash } : {}),
    })),
    requires: manifest.requires ?? [],
    stopFirst: runtime?.stopFirst ?? false,
  };
}

export function pointsOf(runtime: Runtime | undefined): string[] {
  return (runtime?.intercepts ?? []).map((entry) => (typeof entry === 'string' ? entry : entry.point));
}

function toSubscriptions(document: ManifestDocument, runtime: Runtime): Subscription[] {
  const written = (runtime.intercepts ?? []).filter((entry) => typeof entry !== 'string');
  const termsAt = new Map(written.map((terms) => [terms.point, terms]));
  return document.declaredIn(['runtime', 'intercepts'], pointsOf(runtime)).map((declared) => {
    const terms = termsAt.get(declared.name);
    // A runtime's `required: false` is said of each of its subscriptions.
    const required = terms?.required ?? (runtime.required === false ? false : undefined);
    return {
      ...declared,
      priority: terms?.priority ?? runtime.priority ?? 0,
      ...(required === undefined ? {} : { required }),
      ...toTimeoutMs(terms?.timeoutMillis ?? runtime.timeoutMillis),
    };
  });
}

export function toTimeoutMs(timeoutMillis: number | undefined): { timeoutMs?: number } {
  return timeoutMillis ? { timeoutMs: Math.min(timeoutMillis, LONGEST_TIMEOUT_MS) } : {};
}
