import {
  computeScopeUnion,
  OAuthError,
  refreshAuthorization,
  type FetchLike,
} from '@modelcontextprotocol/client';
import { Semaphore } from '../../../../base/semaphore.js';
import type { OAuthSettings } from '../../config/entry.js';
import type { RelaySettings } from '../../remote/relay-wire.js';
import { causeOf, RelayError, signInFailed } from '../failures.js';
import { metadataOf } from './discovery.js';
import { signIn, signInAsClient, type Ask } from './sign-in.js';
import { openTokenFile, refreshTimeOf, type Grant, type TokenFile } from './token-file.js';

/** For each request to an authorization server. It is shorter than the wait for the token file's lock. */
const OAUTH_TIMEOUT_MS = 20_000;
/** After these a refresh token will never work again. Any other failure may pass. */
const FINAL_REFUSALS =
  /^(?:invalid_|unauthorized_client|unsupported_grant_type|access_denied|bad_refresh_token)/;

export interface Challenge {
  readonly status?: number;
  readonly scope?: string;
  readonly resourceMetadataUrl?: URL;
  /** The access token that did not do. */
  readonly refused: string | undefined;
}

/** Keeps one server's access token good, together with every other process that shares its token file. */
export class Authorizer {
  readonly #file: TokenFile;
  readonly #fetch: FetchLike;
  readonly #renewals = new Semaphore();
  #current: Pick<Grant, 'accessToken' | 'refreshAt' | 'scope'> | undefined;
  #loaded: Promise<void> | undefined;
  #signingIn: Promise<void> | undefined;

  constructor(
    private readonly relay: RelaySettings,
    private readonly settings: OAuthSettings,
    network: FetchLike,
  ) {
    this.#file = openTokenFile(relay.tokenFile);
    this.#fetch = (url, init) => network(url, { ...init, signal: AbortSignal.timeout(OAUTH_TIMEOUT_MS) });
  }

  get #isClient(): boolean {
    return this.settings.grantType === 'client_credentials';
  }

  async accessToken(): Promise<string | undefined> {
    await (this.#loaded ??= this.#load());
    const current = this.#current;
    if (current?.refreshAt !== undefined && current.refreshAt <= Date.now()) {
      // Once only. If it fails, the token may still do, and the server's refusal brings the next try.
      await this.renew(current.accessToken).catch(() => {});
      if (this.#current?.accessToken === current.accessToken)
        this.#current = { ...current, refreshAt: undefined };
    }
    return this.#current?.accessToken;
  }

  /** Finds another token without asking anybody, and says whether there is one. */
  renew(refused: string | undefined): Promise<boolean> {
    return this.#renewals.run(async () => {
      if (this.#current?.accessToken !== refused) return this.#current !== undefined;
      if (this.#isClient) return false;
      // A refresh token may be good for one use, so it is read, spent and replaced under one lock.
      const isStored = (await this.#stored(() => this.#file.read()))?.grant !== undefined;
      if (isStored)
        await this.#stored(() =>
          this.#file.update(async (stored) => {
            const found = stored?.grant;
            const isSpent =
              found && (found.accessToken === refused || (found.refreshAt ?? Infinity) <= Date.now());
            const grant = isSpent ? await this.#refresh(found) : found;
            this.#current = grant;
            return grant === found ? undefined : { ...stored, grant };
          }),
        );
      return this.#current !== undefined && this.#current.accessToken !== refused;
    });
  }

  /** Requests that need a sign-in at the same time share one. */
  async signIn(challenge: Challenge, ask: Ask | undefined): Promise<void> {
    if (!this.#isClient) await this.#load();
    if (this.#current && this.#current.accessToken !== challenge.refused) return;
    if (!ask && !this.#isClient) throw await this.#nobodyToAsk(challenge);
    await (this.#signingIn ??= this.#obtain(challenge, ask).finally(() => (this.#signingIn = undefined)));
  }

  /** Resolves once no refresh is under way. One that is cut off may cost the sign-in. */
  settled(): Promise<void> {
    return this.#renewals.run(async () => {});
  }

  async #load(): Promise<void> {
    const stored = this.#isClient ? undefined : await this.#stored(() => this.#file.read());
    if (stored?.grant?.accessToken !== this.#current?.accessToken) this.#current = stored?.grant;
  }

  async #refresh(grant: Grant): Promise<Grant | undefined> {
    if (!grant.refreshToken) return grant;
    try {
      const tokens = await refreshAuthorization(grant.issuer, {
        metadata: {
          ...metadataOf(grant.issuer, grant.tokenEndpoint),
          token_endpoint_auth_methods_supported: grant.authMethods,
        },
        clientInformation: {
          ...grant.client,
          client_secret: this.settings.clientSecret || grant.client.client_secret,
        },
        refreshToken: grant.refreshToken,
        resource: grant.resource,
        fetchFn: this.#fetch,
      });
      return {
        ...grant,
        accessToken: tokens.access_token,
        refreshToken: tokens.refresh_token ?? grant.refreshToken,
        refreshAt: refreshTimeOf(tokens.expires_in),
        scope: tokens.scope ?? grant.scope,
      };
    } catch (thrown) {
      if (thrown instanceof OAuthError && FINAL_REFUSALS.test(thrown.code)) return undefined;
      throw new RelayError(`The access token could not be refreshed: ${causeOf(thrown)}`, {
        reason: 'unreachable',
        hint: 'The sign-in is kept. Try again when the authorization server is back.',
      });
    }
  }

  async #obtain(
    { scope: needed, resourceMetadataUrl, refused }: Challenge,
    ask: Ask | undefined,
  ): Promise<void> {
    const { settings } = this;
    const stored = this.#isClient ? undefined : await this.#stored(() => this.#file.read());
    // The entry's scopes replace the server's first suggestion, but not what a request then proves to lack.
    const first = settings.scope && refused === undefined ? undefined : needed;
    const scope = computeScopeUnion(settings.scope, this.#current?.scope, stored?.wantedScope, first);
    const attempt = { serverUrl: this.relay.server.url, resourceMetadataUrl, scope, fetchFn: this.#fetch };
    try {
      if (!ask || this.#isClient) return void (this.#current = await signInAsClient(settings, attempt));
      const grant = await signIn(settings, attempt, ask);
      await this.#stored(() => this.#file.update(() => ({ grant })));
      this.#current = grant;
    } catch (thrown) {
      if (thrown instanceof RelayError) throw thrown;
      throw signInFailed(
        `The server asks for a sign-in, which failed: ${causeOf(thrown)}`,
        'If the server takes a token, give that in the entry\'s "headers". If it needs a registered client, give "clientId" in its "oauth".',
      );
    }
  }

  async #nobodyToAsk({ status, scope, refused }: Challenge): Promise<RelayError> {
    if (scope && refused !== undefined)
      await this.#stored(() =>
        this.#file.update((stored) => ({
          ...stored,
          wantedScope: computeScopeUnion(stored?.wantedScope, scope),
        })),
      );
    const { loginCommand } = this.relay;
    const how = loginCommand
      ? `Run this in a terminal, and try again: ${loginCommand}`
      : 'Give the host a UI that can ask.';
    return signInFailed(
      `The server answered HTTP ${status}: it needs a sign-in or a token, and nobody can be asked here.`,
      how,
    );
  }

  async #stored<T>(use: () => Promise<T>): Promise<T> {
    try {
      return await use();
    } catch (thrown) {
      if (thrown instanceof RelayError) throw thrown;
      throw signInFailed(
        `The stored tokens cannot be used: ${causeOf(thrown)}`,
        `Check ${this.#file.path}, or remove it.`,
      );
    }
  }
}
