import {
  auth,
  ClientCredentialsProvider,
  PrivateKeyJwtProvider,
  type FetchLike,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  type StoredOAuthClientInformation,
  type StoredOAuthTokens,
} from '@modelcontextprotocol/client';
import type { OAuthSettings } from '../../config/entry.js';
import { isLoopback } from '../../remote/http.js';
import { listenForCallback, type Callback } from './callback.js';
import { configuredServer } from './discovery.js';
import { refreshTimeOf, type Grant } from './token-file.js';

/** Has a person open the page, and ends when `done` does. It throws if they will not. */
export type Ask = <T>(url: string, done: Promise<T>) => Promise<T>;

export interface Attempt {
  readonly serverUrl: string;
  readonly resourceMetadataUrl?: URL;
  readonly scope?: string;
  readonly fetchFn: FetchLike;
}

/** The authorization code flow, with PKCE. It stores nothing, so it needs no lock while the person takes their time. */
export async function signIn(settings: OAuthSettings, attempt: Attempt, ask: Ask): Promise<Grant> {
  const callback = await listenForCallback(settings.redirectUri);
  try {
    const provider = new SignInProvider(
      settings,
      callback,
      await configuredServer(settings, attempt.fetchFn),
    );
    await auth(provider, attempt);
    const query = await ask(provider.page(), callback.received);
    const authorizationCode = query.get('code');
    // Its description is left out: that is anybody's text until the issuer has been checked.
    if (!authorizationCode)
      throw new Error(
        `the authorization server answered ${/^\w+/.exec(query.get('error') ?? '')?.[0] ?? 'with no code'}`,
      );
    await auth(provider, { ...attempt, authorizationCode, iss: query.get('iss') ?? undefined });
    return provider.grant();
  } finally {
    callback.close();
  }
}

/** The flow for a client that acts for no person. Its token is not stored: another is only one request away. */
export async function signInAsClient(settings: OAuthSettings, attempt: Attempt) {
  const { clientId = '', clientSecret = '', privateKey, signingAlgorithm, issuer: expectedIssuer } = settings;
  const provider: OAuthClientProvider = privateKey
    ? new PrivateKeyJwtProvider({
        clientId,
        privateKey,
        algorithm: signingAlgorithm ?? 'RS256',
        expectedIssuer,
      })
    : new ClientCredentialsProvider({ clientId, clientSecret, expectedIssuer });
  const server = await configuredServer(settings, attempt.fetchFn);
  provider.discoveryState = () => server;
  await auth(provider, attempt);
  const tokens = (await provider.tokens()) as StoredOAuthTokens;
  return { accessToken: tokens.access_token, scope: tokens.scope ?? attempt.scope };
}

/**
 * Remembers one sign-in between its two halves. Each registers anew: an authorization server that has forgotten an
 * older registration would say so only in the browser, and for ever.
 */
class SignInProvider implements OAuthClientProvider {
  readonly redirectUrl: string;
  readonly clientMetadataUrl: string | undefined;
  readonly clientMetadata;
  readonly validateResourceURL: OAuthClientProvider['validateResourceURL'];
  /** Absent for a client that was registered by hand, which binds it to its issuer. */
  readonly saveClientInformation: OAuthClientProvider['saveClientInformation'];
  #client: StoredOAuthClientInformation | undefined;
  #tokens: StoredOAuthTokens | undefined;
  #page: URL | undefined;
  #verifier = '';

  constructor(
    private readonly settings: OAuthSettings,
    private readonly callback: Callback,
    private discovery: OAuthDiscoveryState | undefined,
  ) {
    const { clientId, clientSecret, issuer, resource } = settings;
    this.redirectUrl = callback.url;
    this.clientMetadataUrl = settings.clientMetadataUrl;
    this.clientMetadata = {
      client_name: 'Pillion',
      redirect_uris: [callback.url],
      grant_types: ['authorization_code', 'refresh_token'],
      response_types: ['code'],
      token_endpoint_auth_method: 'none',
    };
    if (resource) this.validateResourceURL = async () => new URL(resource);
    if (clientId) this.#client = { client_id: clientId, client_secret: clientSecret || undefined, issuer };
    else this.saveClientInformation = (client) => void (this.#client = client);
  }

  state = () => this.callback.state;
  clientInformation = () => this.#client;
  tokens = () => this.#tokens;
  saveTokens = (tokens: StoredOAuthTokens) => void (this.#tokens = tokens);
  codeVerifier = () => this.#verifier;
  saveCodeVerifier = (verifier: string) => void (this.#verifier = verifier);
  discoveryState = () => this.discovery;
  saveDiscoveryState = (state: OAuthDiscoveryState) => void (this.discovery = state);
  redirectToAuthorization = (page: URL) => void (this.#page = page);

  /** A host may open it without looking. */
  page(): string {
    const page = this.#page as URL;
    if (page.protocol === 'https:' || (page.protocol === 'http:' && isLoopback(page))) return page.href;
    throw new Error("the authorization server's page is not on HTTPS");
  }

  grant(): Grant {
    const tokens = this.#tokens as StoredOAuthTokens;
    const client = this.#client as Grant['client'];
    const asked = (this.#page as URL).searchParams;
    const { authorizationServerUrl, authorizationServerMetadata: metadata } =
      this.discovery as OAuthDiscoveryState;
    return {
      accessToken: tokens.access_token,
      refreshToken: tokens.refresh_token,
      refreshAt: refreshTimeOf(tokens.expires_in),
      scope: tokens.scope ?? asked.get('scope') ?? undefined,
      issuer: metadata?.issuer ?? authorizationServerUrl,
      tokenEndpoint: metadata?.token_endpoint ?? new URL('/token', authorizationServerUrl).href,
      authMethods: metadata?.token_endpoint_auth_methods_supported,
      resource: asked.get('resource') ?? undefined,
      client: {
        client_id: client.client_id,
        client_secret: this.settings.clientId ? undefined : client.client_secret,
        token_endpoint_auth_method: client.token_endpoint_auth_method,
      },
    };
  }
}
