import type {
  AuthorizationServerMetadata,
  FetchLike,
  OAuthDiscoveryState,
} from '@modelcontextprotocol/client';
import { specTypeSchemas } from '@modelcontextprotocol/client';
import { validate } from '../../../../base/validate.js';
import type { OAuthSettings } from '../../config/entry.js';

/** What the entry says of the authorization server, in place of asking the MCP server. */
export async function configuredServer(
  { authServerMetadataUrl, authorizationUrl, tokenUrl, issuer }: OAuthSettings,
  fetch: FetchLike,
): Promise<OAuthDiscoveryState | undefined> {
  if (authServerMetadataUrl) {
    const response = await fetch(authServerMetadataUrl);
    if (!response.ok) throw new Error(`"authServerMetadataUrl" answered HTTP ${response.status}`);
    const checked = await validate(specTypeSchemas.OAuthMetadata, await response.json(), 'its metadata');
    if (checked.problem !== undefined) throw new Error(checked.problem);
    return stateOf(checked.value);
  }
  return authorizationUrl && tokenUrl
    ? stateOf(metadataOf(issuer ?? new URL(authorizationUrl).origin, tokenUrl, authorizationUrl))
    : undefined;
}

export function metadataOf(
  issuer: string,
  tokenUrl: string,
  authorizationUrl = issuer,
): AuthorizationServerMetadata {
  return {
    issuer,
    token_endpoint: tokenUrl,
    authorization_endpoint: authorizationUrl,
    response_types_supported: ['code'],
  };
}

const stateOf = (metadata: AuthorizationServerMetadata) => ({
  authorizationServerUrl: metadata.issuer,
  authorizationServerMetadata: metadata,
});
