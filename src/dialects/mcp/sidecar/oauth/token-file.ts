import * as z from 'zod/mini';
import { VersionedFile } from '../../../../storage/versioned-file.js';

const text = z.optional(z.string());

const grantSchema = z.object({
  accessToken: z.string(),
  refreshToken: text,
  /** In milliseconds since 1970, and a little before the token expires. */
  refreshAt: z.optional(z.number()),
  scope: text,
  /** A refresh goes only to where the tokens came from, whatever the MCP server names later. */
  issuer: z.string(),
  tokenEndpoint: z.string(),
  authMethods: z.optional(z.array(z.string())),
  resource: text,
  /** A secret that the entry gives is not copied here. */
  client: z.object({ client_id: z.string(), client_secret: text, token_endpoint_auth_method: text }),
});

const storedSchema = z.object({
  grant: z.optional(grantSchema),
  /** Scopes that a request lacked while nobody could be asked. The next sign-in includes them. */
  wantedScope: text,
});

export type Grant = z.output<typeof grantSchema>;
export type TokenFile = VersionedFile<z.output<typeof storedSchema>>;

export function openTokenFile(path: string): TokenFile {
  return new VersionedFile({
    path,
    formatVersion: 1,
    parse: (fields) => storedSchema.parse(fields),
    onCorrupt: ({ keptAt }) =>
      console.error(`The stored tokens could not be read, and were moved to ${keptAt}.`),
  });
}

const REFRESH_MARGIN_MS = 60_000;

export function refreshTimeOf(expiresInSeconds: number | undefined): number | undefined {
  if (!expiresInSeconds) return undefined;
  const lifeMs = expiresInSeconds * 1000;
  return Date.now() + lifeMs - Math.min(REFRESH_MARGIN_MS, lifeMs / 2);
}
