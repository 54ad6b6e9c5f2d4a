import type { HookPoints } from '../contract/hook-point.js';
import { type Feature, features, FEATURES_VARIABLE } from '../protocol/v2/features.js';
import type { ParamsOf, ResultOf } from '../protocol/v2/methods.js';
import type { PROTOCOL_ID, PROTOCOL_VERSION } from '../protocol/v2/lifecycle.js';
import type { ModelDescriptor } from '../contract/schemas/provider.js';
import { WireError } from '../protocol/rpc/wire-errors.js';
import { hasOffer } from './contributions.js';
import type { HostLink } from './host-link.js';
import { loadSchemas } from './load-schemas.js';
import type { Extension } from './types.js';

type Params = ParamsOf<'extension/initialize'>;

// Tied to the originals by type: importing their file would build its schemas.
const protocolId: typeof PROTOCOL_ID = 'reasonix.extension.v2';
const protocolVersion: typeof PROTOCOL_VERSION = '2';

/** The features that both ends have, or nothing under a plain host. Child processes do not inherit the offer. */
export function takeFeatures(extension: Extension<HookPoints>): Feature[] | undefined {
  const offered = process.env[FEATURES_VARIABLE]?.split(',').map((feature) => feature.trim());
  delete process.env[FEATURES_VARIABLE];
  if (!offered) return undefined;
  const isWanted: Partial<Record<Feature, boolean>> = {
    state: extension.state?.migrate !== undefined,
    contributions: hasOffer(extension),
  };
  return (Object.keys(features) as Feature[]).filter(
    (feature) => offered.includes(feature) && (isWanted[feature] ?? true),
  );
}

export function checkProtocol(params: Params): void {
  if (params.protocolId === protocolId && params.protocolVersion === protocolVersion) return;
  throw WireError.of(
    'unsupported_version',
    `The host speaks ${params.protocolId} version ${params.protocolVersion}, and this extension ${protocolId} version ${protocolVersion}.`,
  );
}

export function modelRef(host: HostLink, key: string): string {
  return `plugin/${host.extensionId}/${key}`;
}

export function catalog({ providers = {} }: Extension<HookPoints>, host: HostLink): ModelDescriptor[] {
  return Object.entries(providers).map(([key, provider]) => ({
    ref: modelRef(host, key),
    ...provider,
    model: provider.model ?? key.slice(key.indexOf('/') + 1),
    stream: undefined,
  }));
}

/** What the extension tells the host about itself. */
export async function introduce(
  extension: Extension<HookPoints>,
  host: HostLink,
  manifest: Params['manifest'],
): Promise<ResultOf<'extension/initialize'>> {
  const { name, version, state, actions = {}, intercept = {}, observe = {} } = extension;
  const uiActions = Object.entries(actions).map(([actionId, action]) => ({
    actionId,
    label: typeof action === 'function' ? undefined : action.label,
  }));
  return {
    protocolVersion,
    name,
    version,
    stateSchemaVersion: state?.version ?? 0,
    subscriptions: await subscriptions(extension, manifest),
    replaces: unlessEmpty(manifest.replaces ?? []),
    providers: unlessEmpty(catalog(extension, host)),
    uiActions: unlessEmpty(uiActions),
    pillion: host.plain
      ? undefined
      : {
          features: [...host.features],
          observes: Object.keys(observe),
          intercepts: host.features.has('guard') ? Object.keys(intercept) : undefined,
          events: unlessEmpty(Object.keys(extension.events ?? {})),
        },
  };
}

/**
 * Every point with a handler, but for those served only as the owner of their slot. One that the
 * manifest lacks stays in, so that the host refuses it by name and no handler is silently unused.
 */
async function subscriptions(
  { hooks, intercept, observe }: Extension<HookPoints>,
  { intercepts = [], replaces = [] }: Params['manifest'],
): Promise<string[]> {
  const handled = Object.keys({ ...intercept, ...observe });
  if (replaces.length === 0 || handled.every((point) => intercepts.includes(point))) return handled;
  const points = hooks ?? (await loadSchemas()).standardPoints;
  return handled.filter(
    (point) => intercepts.includes(point) || !replaces.includes(points[point]?.slot ?? ''),
  );
}

function unlessEmpty<T>(list: T[]): T[] | undefined {
  return list.length > 0 ? list : undefined;
}
