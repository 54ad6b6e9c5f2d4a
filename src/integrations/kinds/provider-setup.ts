import type { ContributionOf } from '../../contract/kind.js';
import { normalizeProviderId, parseModelRef } from '../../contract/kinds/provider-ids.js';
import {
  discoveryPhases,
  findAuthMethod,
  type AuthMethodDescriptor,
  type AuthRequestInput,
  type AuthResult,
  type providerSetup,
} from '../../contract/kinds/provider-setup.js';
import { PillionError, type ErrorJson } from '../../base/errors.js';
import { checkOptionNames } from '../../base/option-names.js';
import { mergeConfigPatch } from './config-patch.js';
import { mountCallOptions, type HostWith, type MountCallOptions } from './host-with.js';

type ProviderHost = HostWith<'providerSetup'>;
type Listed = ContributionOf<typeof providerSetup>;
type Config = Record<string, unknown>;

/** A line in a menu. Pass its `provider` and `method` to `authenticateProvider`. */
export interface ProviderChoice {
  readonly id: string;
  readonly label: string;
  readonly hint?: string;
  readonly group: { readonly id: string; readonly label: string; readonly hint?: string };
  readonly provider: string;
  readonly method: string;
}

/** The lines that providers add to the host's first-run wizard, or to its model picker. */
export function providerChoices(host: ProviderHost, place: 'onboarding' | 'modelPicker'): ProviderChoice[] {
  return host.list('providerSetup').flatMap(place === 'onboarding' ? onboardingChoices : pickerChoices);
}

/** One for the method that the entry names, or else one for each. */
function onboardingChoices(provider: Listed): ProviderChoice[] {
  const entry = provider.wizard?.onboarding;
  if (!entry) return [];
  const { methodId, choiceId, choiceLabel, choiceHint, groupId, groupLabel, groupHint } = entry;
  const named = methodId === undefined ? undefined : findAuthMethod(provider.auth, methodId);
  const methods = named ? [named] : provider.auth;
  return methods.map((method) => {
    const plain = choiceOf(provider, method);
    const group = { id: groupId ?? plain.group.id, label: groupLabel ?? provider.label, hint: groupHint };
    if (methods.length > 1) return { ...plain, group };
    const { id, label, hint } = plain;
    return { ...plain, id: choiceId ?? id, label: choiceLabel ?? label, hint: choiceHint ?? hint, group };
  });
}

function pickerChoices(provider: Listed): ProviderChoice[] {
  const entry = provider.wizard?.modelPicker;
  const method = entry && findAuthMethod(provider.auth, entry.methodId);
  if (!method) return [];
  return [{ ...choiceOf(provider, method), label: entry.label ?? provider.label, hint: entry.hint }];
}

function choiceOf({ id, label, auth }: Listed, method: AuthMethodDescriptor): ProviderChoice {
  const provider = normalizeProviderId(id);
  return {
    id: `${provider}:${method.id}`,
    label: auth.length === 1 ? label : method.label,
    hint: method.hint,
    group: { id: provider, label },
    provider,
    method: method.id,
  };
}

export type ProviderAuthOutcome = AuthResult & {
  /** The config that was passed, with the provider's patch. */
  readonly config: Config;
};

/** Runs an auth method. It gives nothing if the person gave up, and stores nothing: the credentials are the host's to keep. */
export async function authenticateProvider(
  host: ProviderHost,
  provider: string,
  request: AuthRequestInput = {},
  options?: MountCallOptions,
): Promise<ProviderAuthOutcome | undefined> {
  checkOptionNames('authenticateProvider', options, mountCallOptions);
  const id = host.find('providerSetup', provider)?.id ?? provider;
  const result = await host.invoke('providerSetup', provider, request, options);
  if (!result) return undefined;
  const { defaultModel, ...rest } = result;
  const ref = defaultModel === undefined ? undefined : parseModelRef(defaultModel, id)?.ref;
  return {
    ...rest,
    ...(ref && { defaultModel: ref }),
    config: mergeConfigPatch(request.config ?? {}, result.configPatch),
  };
}

export interface DiscoveryOptions extends MountCallOptions {
  /** The host's config, as JSON, which each provider is given. */
  readonly config?: Config;
  /** The key that the host has for a provider. Only that provider gets it. */
  apiKeyOf?(this: void, provider: string): string | undefined | Promise<string | undefined>;
}

export interface DiscoveryOutcome {
  /** The config of each provider that was found, by its normalized id. */
  readonly providers: Record<string, Config>;
  readonly failed: { readonly id: string; readonly error: ErrorJson }[];
}

/** Asks each provider in turn, by phase and then by label. A later find replaces an earlier one, and a failure stops no other. */
export async function discoverProviders(
  host: ProviderHost & { pin?(): ProviderHost & Disposable },
  given: DiscoveryOptions = {},
): Promise<DiscoveryOutcome> {
  checkOptionNames('discoverProviders', given, ['config', 'apiKeyOf', ...mountCallOptions]);
  const { config, apiKeyOf, ...options } = given;
  using pin = host.pin?.();
  const calls = pin ?? host;
  const found = new Map<string, Config>();
  const failed: DiscoveryOutcome['failed'] = [];
  for (const listed of inDiscoveryOrder(calls.list('providerSetup'))) {
    const id = normalizeProviderId(listed.id);
    const input = { config, apiKey: await apiKeyOf?.(id) };
    try {
      const answer = await calls.invoke('providerSetup', id, input, { ...options, operation: 'discover' });
      if (answer?.provider) found.set(id, answer.provider);
      for (const [its, value] of Object.entries(answer?.providers ?? {}))
        found.set(normalizeProviderId(its), value);
    } catch (error) {
      if (!(error instanceof PillionError) || callersFaults.has(error.code)) throw error;
      failed.push({ id, error: error.toJSON() });
    }
  }
  return { providers: mergeConfigPatch({}, Object.fromEntries(found)) as Record<string, Config>, failed };
}

const callersFaults = new Set([
  'ABORTED',
  'HOST_STOPPED',
  'PIN_RELEASED',
  'INVALID_OPTIONS',
  'INVALID_PAYLOAD',
]);

function inDiscoveryOrder(providers: readonly Listed[]): Listed[] {
  const phase = ({ discovery }: Listed) => discoveryPhases.indexOf(discovery?.order ?? 'late');
  return providers
    .filter(({ operations }) => operations.includes('discover'))
    .sort((a, b) => phase(a) - phase(b) || a.label.localeCompare(b.label, 'en'));
}

/** Tells the provider that a model ref names, and no other. Resolves, once it is done, to whether there was one to tell. */
export async function notifyModelSelected(
  host: ProviderHost,
  ref: string,
  given: MountCallOptions & { config?: Config; defaultProvider?: string } = {},
): Promise<boolean> {
  checkOptionNames('notifyModelSelected', given, ['config', 'defaultProvider', ...mountCallOptions]);
  const { config, defaultProvider, ...options } = given;
  const parsed = parseModelRef(ref, defaultProvider);
  const provider = parsed && host.find('providerSetup', parsed.provider);
  if (!parsed || !provider?.operations.includes('onModelSelected')) return false;
  const input = { model: `${normalizeProviderId(provider.id)}/${parsed.model}`, config };
  await host.invoke('providerSetup', provider.id, input, { ...options, operation: 'onModelSelected' });
  return true;
}
