// The fields of an entry in every host's spelling. Others are passed over, since each host keeps adding its own.
import * as z from 'zod/mini';

const text = z.optional(z.string());
const flag = z.optional(z.boolean());
const texts = z.optional(z.array(z.string()));
const oneOrMore = z.optional(
  z.union([z.string(), z.array(z.string())], 'Expected a string, or a list of them.'),
);
/** A port or a switch is often written without quotes. */
const word = z.pipe(
  z.transform((value) => (typeof value === 'number' || typeof value === 'boolean' ? String(value) : value)),
  z.string(),
);
const words = z.optional(z.record(z.string(), z.optional(word)));
const duration = z.optional(z.number().check(z.minimum(0)));
const port = z.optional(z.int().check(z.minimum(1), z.maximum(65_535)));

export const timeoutSchema = z.optional(
  z.union(
    [z.number().check(z.minimum(0)), z.object({ startup: duration, request: duration, execution: duration })],
    'Expected a number of milliseconds, without quotes.',
  ),
);

const oauthSchema = z.object({
  enabled: flag,
  clientId: text,
  client_id: text,
  clientSecret: text,
  client_secret: text,
  issuer: text,
  clientMetadataUrl: text,
  grantType: z.optional(z.enum(['authorization_code', 'client_credentials'])),
  privateKey: text,
  signingAlgorithm: text,
  scope: oneOrMore,
  scopes: oneOrMore,
  resource: text,
  callbackPort: port,
  callback_port: port,
  redirectUri: text,
  redirect_uri: text,
  authServerMetadataUrl: text,
  authorizationUrl: text,
  tokenUrl: text,
});

export const entrySchema = z.object({
  type: text,
  transport: z.optional(z.unknown()),

  command: z.optional(z.union([z.string(), z.array(word)], 'Expected a string, or a list of them.')),
  args: z.optional(z.array(word)),
  env: words,
  environment: words,
  env_vars: z.optional(
    z.array(z.union([z.string(), z.object({ name: z.string() })], "Expected a variable's name.")),
  ),
  envFile: text,
  cwd: text,
  watch: oneOrMore,
  files: oneOrMore,
  dev: z.optional(z.object({ watch: oneOrMore })),
  sandboxEnabled: flag,
  sandbox: z.optional(z.unknown()),

  url: text,
  httpUrl: text,
  serverUrl: text,
  headers: words,
  http_headers: words,
  env_http_headers: words,
  bearer_token_env_var: text,
  headersHelper: text,
  oauth: z.optional(z.union([z.boolean(), oauthSchema], 'Expected an object, or false.')),
  auth: z.optional(z.union([z.string(), oauthSchema], 'Expected an object.')),
  authProviderType: text,
  scopes: texts,
  oauth_resource: text,

  enabled: flag,
  disabled: flag,
  required: flag,
  prefix: flag,
  timeout: timeoutSchema,
  startup_timeout_ms: duration,
  startup_timeout_sec: duration,
  tool_timeout_sec: duration,
  /** A list of names, or in Codex a table of settings. */
  tools: z.optional(z.unknown()),
  includeTools: texts,
  enabled_tools: texts,
  excludeTools: texts,
  disabled_tools: texts,
  disabledTools: texts,
});

export type WrittenEntry = z.output<typeof entrySchema>;
export type WrittenOAuth = z.output<typeof oauthSchema>;
export type WrittenTimeout = z.output<typeof timeoutSchema>;
