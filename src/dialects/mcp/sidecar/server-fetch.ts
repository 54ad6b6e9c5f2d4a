import { extractWWWAuthenticateParams, type FetchLike } from '@modelcontextprotocol/client';
import { createConcealer } from '../../../base/known-secrets.js';
import type { RelaySettings } from '../remote/relay-wire.js';
import { runHeadersHelper } from './headers-helper.js';
import { createFetch } from './network.js';
import { Authorizer } from './oauth/authorizer.js';
import type { Ask } from './oauth/sign-in.js';

/** For one request: a refresh, a sign-in, and a step up to more scopes. */
const MOST_RENEWALS = 3;

/**
 * Requests to the server, with its headers and its token. The transports' own `requestInit` and `authProvider` would
 * give the entry's headers to the authorization server too, and refresh without a lock.
 */
export class ServerFetch {
  readonly #network = createFetch(process.env);
  readonly #authorizer: Authorizer | undefined;
  #helped: Promise<Record<string, string>> | undefined;
  /** As last sent. */
  #credentials: Record<string, string> = {};

  constructor(private readonly settings: RelaySettings) {
    const { oauth } = settings.server;
    this.#authorizer = oauth ? new Authorizer(settings, oauth, this.#network) : undefined;
  }

  /** Without `ask`, a request that needs a person to sign in fails. */
  fetcher(ask?: Ask): FetchLike {
    return async (url, init) => {
      let hasRenewed = false;
      let hasSignedIn = false;
      for (let renewals = 0; ; renewals++) {
        const helped = this.#help();
        const headers = new Headers();
        for (const given of [this.settings.server.headers, await helped, init?.headers])
          new Headers(given).forEach((value, name) => headers.set(name, value));
        // A token in the entry's own headers says that OAuth is not wanted.
        const authorizer = headers.has('authorization') ? undefined : this.#authorizer;
        const token = await authorizer?.accessToken();
        if (token) headers.set('authorization', `Bearer ${token}`);
        this.#credentials = Object.fromEntries(headers);

        const response = await this.#network(url, { ...init, headers });
        const { status } = response;
        if ((status !== 401 && status !== 403) || renewals === MOST_RENEWALS) return response;
        const challenge = extractWWWAuthenticateParams(response);
        const lacksScope = status === 403 && challenge.error === 'insufficient_scope';
        const asksHelper = this.settings.server.headersHelper && renewals === 0;
        if (!asksHelper && !(authorizer && (lacksScope || (status === 401 && !hasSignedIn)))) return response;

        await response.body?.cancel();
        if (asksHelper && this.#helped === helped) this.#helped = undefined;
        if (asksHelper || !authorizer) continue;
        if (!lacksScope && !hasRenewed) {
          hasRenewed = true;
          if (await authorizer.renew(token)) continue;
        }
        await authorizer.signIn({ ...challenge, status, refused: token }, ask);
        hasSignedIn = true;
      }
    };
  }

  /** Signs in whether or not the server would let this request through: some ask only when a tool is called. */
  async login(ask: Ask): Promise<void> {
    if (!this.#authorizer) throw new Error('The entry has OAuth switched off.');
    const { url, headers } = this.settings.server;
    const response = await this.#network(url, {
      method: 'POST',
      redirect: 'manual',
      headers: {
        ...headers,
        'content-type': 'application/json',
        accept: 'application/json, text/event-stream',
      },
      body: JSON.stringify({ jsonrpc: '2.0', id: 0, method: 'ping' }),
    });
    await response.body?.cancel();
    const refused = await this.#authorizer.accessToken();
    await this.#authorizer.signIn({ ...extractWWWAuthenticateParams(response), refused }, ask);
  }

  /** The host cannot hide what only the relay knows, and a server's error may quote it. */
  conceal(text: string): string {
    return createConcealer(this.#credentials, this.settings.server)(text);
  }

  async settled(): Promise<void> {
    await this.#authorizer?.settled();
  }

  #help(): Promise<Record<string, string>> {
    return (this.#helped ??= runHeadersHelper(this.settings).catch((thrown: unknown) => {
      this.#helped = undefined;
      throw thrown;
    }));
  }
}
