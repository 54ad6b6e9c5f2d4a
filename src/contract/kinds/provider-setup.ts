import * as z from 'zod/mini';
import { PillionError } from '../../base/errors.js';
import { plainText } from '../../base/plain-text.js';
import { functionOf } from '../../base/options.js';
import { jsonObject, name, optionalFlag, optionalNames, optionalText } from '../schemas/primitives.js';
import { suggest } from '../../base/suggest.js';
import { defineKind, type Contribution, type Invocation } from '../kind.js';
import { normalizeProviderId } from './provider-ids.js';
import { identifier, optionalShownText, shownText } from './shown-text.js';

export const discoveryPhases = ['simple', 'profile', 'paired', 'late'] as const;
export type DiscoveryPhase = (typeof discoveryPhases)[number];

/** Where the SDK found something other than a handler. */
const noHandler = z.optional(z.never('must be a function'));

const authMethod = z.strictObject({
  id: identifier,
  label: shownText,
  hint: optionalShownText,
  kind: z.enum(['oauth', 'api_key', 'token', 'device_code', 'custom']),
  /** It can also run with nobody to ask. */
  nonInteractive: optionalFlag,
  run: noHandler,
  runNonInteractive: noHandler,
});
export type AuthMethodDescriptor = Omit<z.output<typeof authMethod>, 'run' | 'runNonInteractive'>;

const wizard = z.strictObject({
  onboarding: z.optional(
    z.strictObject({
      choiceId: optionalShownText,
      choiceLabel: optionalShownText,
      choiceHint: optionalShownText,
      groupId: optionalShownText,
      groupLabel: optionalShownText,
      groupHint: optionalShownText,
      methodId: optionalText,
    }),
  ),
  modelPicker: z.optional(
    z.strictObject({ label: optionalShownText, hint: optionalShownText, methodId: optionalText }),
  ),
});
export type WizardEntries = z.input<typeof wizard>;

const providerId = identifier.check(z.regex(/^[^/]*$/, 'must have no slash, which ends it in a model ref'));

const descriptor = z
  .strictObject({
    id: providerId,
    label: shownText,
    aliases: z.optional(z.array(providerId)),
    /** The variables that may hold its key, for a host to show. */
    envVars: z.optional(z.array(shownText)),
    docsPath: optionalShownText,
    auth: z._default(z.array(authMethod), () => []),
    discovery: z.optional(
      z.strictObject({ order: z._default(z.enum(discoveryPhases), 'late'), run: noHandler }),
    ),
    wizard: z.optional(wizard),
  })
  .check(
    z.superRefine(({ auth, wizard: entries = {} }, issues) => {
      const refuse = (message: string, ...path: (string | number)[]) =>
        issues.addIssue({ code: 'custom', message, path });
      for (const [index, method] of auth.entries())
        if (findAuthMethod(auth, method.id) !== method) refuse('is repeated', 'auth', index, 'id');
      for (const [place, entry] of Object.entries(entries)) {
        if (entry && !findAuthMethod(auth, entry.methodId))
          refuse('must name one of the auth methods', 'wizard', place, 'methodId');
      }
    }),
  );

/** By id, then by label, in any case. Without a name, the first. */
export function findAuthMethod<Method extends { readonly id: string; readonly label: string }>(
  methods: readonly Method[],
  asked: string | undefined,
): Method | undefined {
  if (asked === undefined) return methods[0];
  const matches = (text: string) => text.trim().toLowerCase() === asked.trim().toLowerCase();
  return methods.find(({ id }) => matches(id)) ?? methods.find(({ label }) => matches(label));
}

/** The host's own config, or as much of it as the provider may see. */
const config = z._default(jsonObject, () => ({}));
const credential = jsonObject;
export type Credential = z.output<typeof credential>;

const authRequest = z.looseObject({
  /** An auth method's id or label. Default: the first. */
  method: optionalText,
  config,
  /** The person's browser is on another machine, so a redirect to localhost does not arrive. */
  isRemote: z._default(z.boolean(), false),
  /** Runs the method without questions, on these answers. */
  nonInteractive: z.optional(jsonObject),
});
export type AuthRequest = z.output<typeof authRequest>;
export type AuthRequestInput = z.input<typeof authRequest>;

const authResult = z.looseObject({
  profiles: z._default(z.array(z.looseObject({ profileId: name, credential })), () => []),
  configPatch: z.optional(jsonObject),
  defaultModel: z.optional(name),
  notes: optionalNames,
});
export type AuthResult = z.output<typeof authResult>;
export type AuthResultInput = z.input<typeof authResult>;

const discoveryRequest = z.looseObject({ config, apiKey: optionalText });
export type DiscoveryRequest = z.output<typeof discoveryRequest>;
const discovered = z.nullish(
  z.strictObject({ provider: z.optional(jsonObject), providers: z.optional(z.record(name, jsonObject)) }),
);
export type Discovered = z.output<typeof discovered>;

const modelSelection = z.looseObject({ model: name, config });
export type ModelSelection = z.output<typeof modelSelection>;

type OpenUrl = (url: string, context: { readonly extension: string; readonly scope?: string }) => unknown;

const options = z.strictObject({
  /** Takes a person to a provider's sign-in page. It gets only http and https addresses, whole. */
  openUrl: z.optional(functionOf<OpenUrl>()),
});

const webAddress = z.url({ protocol: /^https?$/, normalize: true, error: 'must be an http or https URL' });

type Descriptor = z.output<typeof descriptor>;

export const providerSetup = defineKind({
  noun: 'provider',
  descriptor,
  idField: 'id',
  operations: {
    // A person may be signing in elsewhere, which the host cannot see.
    authenticate: {
      input: z.prefault(authRequest, {}),
      output: z.nullish(authResult),
      timeoutMs: 15 * 60_000,
      optional: true,
    },
    discover: { input: z.prefault(discoveryRequest, {}), output: discovered, optional: true },
    onModelSelected: { input: modelSelection, output: z.unknown(), optional: true },
    formatApiKey: { input: z.strictObject({ credential }), output: z.string(), optional: true },
    refreshOAuth: { input: z.strictObject({ credential }), output: credential, optional: true },
  },
  defaultOperation: 'authenticate',
  options,
  conflicts: { normalize: normalizeProviderId, aliases: ({ aliases }) => aliases },
  around: withSecretsConcealed,
  callbacks: {
    openUrl: {
      input: webAddress,
      outlastsCutover: true,
      /** Gives the address, if the extension is to show it. */
      async answer(url: string, { contribution: { extension }, options: { openUrl }, scope, show }) {
        await openUrl?.(url, { extension, scope });
        if (openUrl) return undefined;
        if (show(url) === url) return url;
        throw new PillionError('FEATURE_UNAVAILABLE', {
          extension,
          message: 'The sign-in address cannot be shown as a notification: it holds a secret.',
          hint: 'Give the host a contributions.providerSetup.openUrl option.',
        });
      },
    },
  },
});

async function withSecretsConcealed(invocation: Invocation<Descriptor>): Promise<unknown> {
  const { contribution, operation, conceal, proceed } = invocation;
  const input = invocation.input as AuthRequest & { credential?: Credential };
  conceal([input, secretsOf(input.credential)]);
  if (operation === 'authenticate') {
    const method = methodFor(contribution, input).id;
    const result = (await proceed({ ...input, method })) as AuthResult | null | undefined;
    conceal([result, result?.profiles.map((profile) => secretsOf(profile.credential))]);
    return result;
  }
  const result = await proceed(input);
  if (operation === 'formatApiKey') conceal({ secret: result });
  else conceal([result, operation === 'refreshOAuth' && secretsOf(result as Credential)]);
  return result;
}

/** A credential's fields have any names, such as `access`. All count as secret but those that only describe it. */
function secretsOf(fields: Credential = {}) {
  const { type: _type, provider: _provider, email: _email, ...rest } = fields;
  return { secret: Object.values(rest) };
}

function methodFor({ id, auth }: Contribution<Descriptor>, request: AuthRequest): AuthMethodDescriptor {
  const method = findAuthMethod(auth, request.method);
  if (method && (method.nonInteractive || !request.nonInteractive)) return method;
  const known = auth.map((it) => it.id);
  const problem = method
    ? `input.nonInteractive: its method "${method.id}" needs a person.`
    : `input.method: it has no such auth method. ${suggest(request.method ?? '', known)}`;
  throw new PillionError('INVALID_PAYLOAD', {
    message: plainText(`The input for the provider "${id}" is not valid: ${problem}`),
    hint: "A listed provider's `auth` has its methods. The extension was not called.",
  });
}
