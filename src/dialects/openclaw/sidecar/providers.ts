import type { AuthResultInput, Credential, Discovered } from '../../../contract/kinds/provider-setup.js';
import {
  registerProviderSetup,
  type AuthMethod,
  type ProviderSetup,
} from '../../../sdk/kinds/provider-setup.js';
import { Cancelled, prompterOf } from './prompter.js';
import { processEnvironmentOf } from './runtime.js';
import { backedBy, pick, type Contributed, type Fields, type Deps } from './deps.js';
import { partOf } from './unsupported.js';

interface PluginAuthMethod extends Pick<AuthMethod, 'id' | 'label' | 'hint' | 'kind'> {
  readonly run: (context: Fields) => Promise<AuthResultInput>;
  readonly runNonInteractive?: (context: Fields) => Promise<Fields | null>;
}

interface PluginProvider extends Pick<ProviderSetup, 'aliases' | 'envVars' | 'docsPath' | 'wizard'> {
  readonly id: string;
  readonly label?: string;
  readonly auth?: readonly PluginAuthMethod[];
  readonly discovery?: Omit<NonNullable<ProviderSetup['discovery']>, 'run'> & {
    readonly run: (context: Fields) => Promise<Discovered>;
  };
  readonly onModelSelected?: (context: Fields) => unknown;
  readonly formatApiKey?: (credential: Credential) => string;
  readonly refreshOAuth?: (credential: Credential) => Promise<Credential>;
}

export function providersOf(deps: Deps, provider: PluginProvider): Contributed[] {
  const id = String(provider.id ?? '').trim();
  const { auth = [], discovery, onModelSelected, formatApiKey, refreshOAuth } = provider;
  const definition: ProviderSetup = {
    ...pick(provider, 'aliases', 'envVars', 'docsPath', 'wizard'),
    label: provider.label ?? id,
    auth: auth.map((method) => authMethodOf(deps, method)),
    discovery: discovery && {
      ...pick(discovery, 'order'),
      run: backedBy(discovery.run, ({ apiKey, ...request }) =>
        discovery.run({
          ...contextOf(deps, request),
          env: process.env,
          // The host has given the key of this provider, and of no other.
          resolveProviderApiKey: (asked = id) => (asked === id ? { apiKey, discoveryApiKey: apiKey } : {}),
        }),
      ),
    },
    onModelSelected:
      onModelSelected &&
      ((selection, { ui }) =>
        onModelSelected.call(provider, { ...contextOf(deps, selection), prompter: prompterOf(ui) })),
    formatApiKey: formatApiKey && (({ credential }) => formatApiKey.call(provider, credential)),
    refreshOAuth: refreshOAuth && (({ credential }) => refreshOAuth.call(provider, credential)),
  };
  return [{ id, registration: registerProviderSetup(definition, id) }];
}

/** A request that brings no config of its own means the host's. */
function contextOf({ config, workspaceDir }: Deps, request: Fields & { readonly config: Fields }) {
  return {
    workspaceDir,
    ...request,
    config: Object.keys(request.config).length > 0 ? request.config : config,
  };
}

function authMethodOf(deps: Deps, method: PluginAuthMethod): AuthMethod {
  const runtime = processEnvironmentOf(deps);
  const { runNonInteractive } = method;
  return {
    ...pick(method, 'id', 'label', 'hint', 'kind'),
    run: backedBy<AuthMethod['run']>(method.run, async (request, { ui, openUrl }) => {
      const helpers = {
        prompter: prompterOf(ui),
        openUrl,
        runtime,
        oauth: partOf('ctx.oauth', {}, deps.logger),
      };
      try {
        return await method.run({ ...contextOf(deps, request), ...helpers });
      } catch (thrown) {
        if (thrown instanceof Cancelled) return undefined;
        throw thrown;
      }
    }),
    runNonInteractive:
      runNonInteractive &&
      (async ({ nonInteractive: opts, ...request }) => {
        const context = contextOf(deps, request);
        const given = { ...context, opts, authChoice: method.id, baseConfig: context.config };
        const helpers = { runtime, resolveApiKey, toApiKeyCredential };
        // Its result is the whole next config, which is a patch too.
        const configPatch = await runNonInteractive.call(method, { ...given, ...helpers });
        return configPatch ? { configPatch } : undefined;
      }),
  };
}

async function resolveApiKey({ flagValue, envVar }: { flagValue?: string; envVar: string }) {
  if (flagValue) return { key: flagValue, source: 'flag' };
  const key = process.env[envVar];
  return key ? { key, source: 'env', envVarName: envVar } : null;
}

function toApiKeyCredential({ resolved, ...rest }: Fields & { readonly resolved: { readonly key: string } }) {
  return { type: 'api_key', ...rest, key: resolved.key };
}
