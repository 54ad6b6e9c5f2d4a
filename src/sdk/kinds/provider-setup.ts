import type {
  AuthMethodDescriptor,
  AuthRequest,
  AuthResultInput,
  Credential,
  Discovered,
  DiscoveryPhase,
  DiscoveryRequest,
  ModelSelection,
  WizardEntries,
} from '../../contract/kinds/provider-setup.js';
import { isRecord } from '../../base/json.js';
import { callBack } from '../callbacks.js';
import type { Registration } from '../contributions.js';
import { warn } from '../failures.js';
import type { Awaitable, Context } from '../types.js';
import type { Ui } from '../ui.js';
import { membersOf } from './members.js';

/** Unless the method's kind is `custom`, the answer to each input question is a secret, if not told otherwise. */
export interface AuthContext extends Context {
  /** Asks the host to open a web page. A host that cannot, shows the address as a notification. */
  openUrl(this: void, url: string): Promise<void>;
}

export interface AuthMethod extends Omit<AuthMethodDescriptor, 'nonInteractive'> {
  /** Ask through `ctx.ui`. Return nothing if the person gives up. */
  run(request: AuthRequest, ctx: AuthContext): Awaitable<AuthResultInput | void>;
  /** For a host with nobody to ask. The answers are in `request.nonInteractive`. */
  runNonInteractive?(request: AuthRequest, ctx: AuthContext): Awaitable<AuthResultInput | void>;
}

export interface ProviderSetup {
  readonly label: string;
  readonly aliases?: readonly string[];
  readonly envVars?: readonly string[];
  readonly docsPath?: string;
  readonly auth?: readonly AuthMethod[];
  readonly discovery?: {
    /** Default: `late`. */
    readonly order?: DiscoveryPhase;
    run(request: DiscoveryRequest, ctx: Context): Awaitable<Discovered | void>;
  };
  readonly wizard?: WizardEntries;
  onModelSelected?(selection: ModelSelection, ctx: Context): unknown;
  formatApiKey?(input: { credential: Credential }, ctx: Context): Awaitable<string>;
  refreshOAuth?(input: { credential: Credential }, ctx: Context): Awaitable<Credential>;
}

export function registerProviderSetup(definition: ProviderSetup, id: string): Registration {
  const members = membersOf(definition, [
    'label',
    'aliases',
    'envVars',
    'docsPath',
    'auth',
    'discovery',
    'wizard',
    'onModelSelected',
    'formatApiKey',
    'refreshOAuth',
  ]);
  const { auth, discovery } = members;
  const registration: Record<string, unknown> = { ...members };
  if (discovery && isRecord(discovery)) {
    registration.discovery = withoutHandlers(discovery);
    registration.discover = (request: DiscoveryRequest, ctx: Context) => discovery.run(request, ctx);
  }
  if (!Array.isArray(auth)) return registration;

  const methods = usableMethods(auth, id);
  registration.auth = methods.map((method) => ({
    ...withoutHandlers(method),
    ...(method.runNonInteractive && { nonInteractive: true }),
  }));
  if (methods.length === 0) return registration;
  registration.authenticate = (request: AuthRequest, ctx: Context) => {
    // The host has picked it among those announced.
    const method = methods.find((it) => it.id === request.method) as Required<AuthMethod>;
    const authContext = toAuthContext(ctx, id, method);
    return request.nonInteractive
      ? method.runNonInteractive(request, authContext)
      : method.run(request, authContext);
  };
  return registration;
}

/** One with no id, or with that of an earlier one, could never be picked. */
function usableMethods(methods: readonly AuthMethod[], provider: string): AuthMethod[] {
  const seen = new Set<string>();
  return methods.filter((method: Partial<AuthMethod> | null, index) => {
    const id = typeof method?.id === 'string' ? method.id.trim().toLowerCase() : '';
    if (id !== '' && !seen.has(id)) return seen.add(id);
    warn(
      `providerSetup["${provider}"].auth[${index}].id: is ${id ? 'repeated' : 'missing'}, so that method is left out.`,
    );
    return false;
  });
}

/** A `run` that is no function stays in the descriptor, for the host to refuse by name. */
function withoutHandlers(part: object): Record<string, unknown> {
  const { run = null, ...rest } = part as Record<string, unknown>;
  return Object.fromEntries(Object.entries({ ...rest, run }).filter(([, it]) => typeof it !== 'function'));
}

function toAuthContext(ctx: Context, id: string, { kind }: AuthMethod): AuthContext {
  const { ui } = ctx;
  const secretive: Ui = {
    ...ui,
    input: (message, options) => ui.input(message, { ...options, secret: options?.secret ?? true }),
    ask: (form) =>
      ui.ask({
        ...form,
        fields: form.fields.map((it) => (it.kind === 'input' ? { secret: true, ...it } : it)),
      }),
  };
  if (kind !== 'custom') Object.defineProperty(ctx, 'ui', { value: secretive });
  return Object.assign(ctx, {
    async openUrl(url: string) {
      const body = await callBack(ctx, { kind: 'providerSetup', id, callback: 'openUrl' }, url);
      if (typeof body === 'string') await ui.notify({ title: 'Open this address to sign in', body });
    },
  });
}
