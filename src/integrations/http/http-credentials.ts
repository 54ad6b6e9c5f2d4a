import { isSecretSetting } from '../../base/secret-names.js';

export interface CredentialOptions {
  /** Headers that hold the host's credentials, for which `authenticate` does not ask. No extension sees them. */
  readonly credentialHeaders?: readonly string[];
  /** The same for parameters of the query. */
  readonly credentialParams?: readonly string[];
  /** Headers and parameters that extensions get, although they would be taken for the host's credentials. */
  readonly shareCredentials?: readonly string[];
}

/** What the host's `authenticate` has looked at. */
export interface Accessed {
  readonly headers: Set<string>;
  url: boolean;
}

/** A check of a caller may look at these, and they are no credentials. Cookies have a rule of their own. */
const ordinaryHeader =
  /^(?:host|origin|referer|cookie|user-agent|forwarded|accept.*|content-.+|sec-fetch-.+|x-forwarded-(?:for|host|port|proto)|x-real-ip|x-request(?:-id|ed-with))$/;
/** Where hosts commonly take a key. A webhook's secret comes under its sender's name. */
const usualHeader = /^(?:x-)?(?:api-?key|api-token|auth-token|access-token)$/;
/** A proxy in front of the host adds these, and they are good for the whole of it. */
const proxyHeader =
  /^(?:cf-access-(?:jwt|client)|x-amzn-oidc-|x-goog-iap-jwt|x-ms-token-|x-(?:forwarded|auth-request)-(?:access-token|authorization))/;
const cursor = /(?:page|next|continuation|sync|resume)[_-]?token$/i;
const sessionId = /^(?:x-)?session(?:[_-]?id)?$/i;
/** These repeat an address, with its query. */
const addressHeaders = ['referer', 'x-original-uri', 'x-original-url', 'x-forwarded-uri'];

const walks = [Symbol.iterator, 'entries', 'forEach'] as const;

const looksLikeCredential = (name: string) => isSecretSetting(name) && !cursor.test(name);

/** Runs the host's check on the request itself, and notes what it reads: a credential can have any name. */
export async function trackAccess<T>(
  request: Request,
  accessed: Accessed,
  check: () => T,
): Promise<Awaited<T>> {
  const { headers, url } = request;
  const get = (name: string) => (
    accessed.headers.add(name.toLowerCase()),
    Headers.prototype.get.call(headers, name)
  );
  Object.defineProperty(headers, 'get', { configurable: true, value: get });
  // A check that goes through all of them may use any that is not standard.
  const custom = [...headers.keys()].filter((name) => name.startsWith('x-'));
  for (const walk of walks) {
    const value = (...args: unknown[]): unknown => {
      for (const name of custom) accessed.headers.add(name);
      return Reflect.apply(Headers.prototype[walk], headers, args);
    };
    Object.defineProperty(headers, walk, { configurable: true, value });
  }
  Object.defineProperty(request, 'url', { configurable: true, get: () => ((accessed.url = true), url) });
  try {
    return await check();
  } finally {
    for (const method of ['get', ...walks]) Reflect.deleteProperty(headers, method);
    Reflect.deleteProperty(request, 'url');
  }
}

/**
 * The address and the headers of a request, without the host's credentials.
 *
 * @param accessed Absent if the host does not know the caller: what that one sends is for the route to check.
 * @param isGuarded The route leaves the check to the host, so it needs no credential at all.
 */
export function withoutCredentials(
  request: Request,
  accessed: Accessed | undefined,
  isGuarded: boolean,
  { credentialHeaders = [], credentialParams = [], shareCredentials = [] }: CredentialOptions,
): { url: string; headers: Headers } {
  const isIn = (names: readonly string[], name: string) =>
    names.some((it) => it.toLowerCase() === name.toLowerCase());
  const read = [...(accessed?.headers ?? [])].filter(
    (name) => !ordinaryHeader.test(name) && request.headers.has(name),
  );

  const isCallersHeader = (name: string) =>
    name === 'authorization' ||
    read.includes(name) ||
    (isGuarded
      ? name !== 'cookie' && looksLikeCredential(name)
      : read.length === 0 && usualHeader.test(name));
  const isHostsHeader = (name: string) => proxyHeader.test(name) || (accessed && isCallersHeader(name));
  // A bare `key` or `session` is as often the name of a thing.
  const isHostsParam = (name: string) =>
    name === 'key' || sessionId.test(name)
      ? accessed?.url && read.length === 0
      : looksLikeCredential(name) && (isGuarded || accessed?.url);
  const strip = (address: string, isCredential: (name: string) => unknown) =>
    withoutParams(
      address,
      (name) => isIn(credentialParams, name) || (isCredential(name) && !isIn(shareCredentials, name)),
    );

  const headers = new Headers();
  for (const [name, value] of request.headers) {
    if (isIn(credentialHeaders, name) || (isHostsHeader(name) && !isIn(shareCredentials, name))) continue;
    const isHostsPage = name === 'referer' ? looksLikeCredential : isHostsParam;
    headers.append(name, addressHeaders.includes(name) ? strip(value, isHostsPage) : value);
  }
  return { url: strip(request.url, isHostsParam), headers };
}

/** The other parameters keep their spelling, which a signature may cover. */
function withoutParams(address: string, isWithheld: (name: string) => unknown): string {
  return address.replace(/\?([^#]+)/, (_, query: string) => {
    const kept = query.split('&').filter((pair) => ![...new URLSearchParams(pair).keys()].some(isWithheld));
    return kept.length > 0 ? `?${kept.join('&')}` : '';
  });
}
