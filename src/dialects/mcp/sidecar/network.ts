import type { FetchLike } from '@modelcontextprotocol/client';
import { EnvHttpProxyAgent, fetch, type RequestInit } from 'undici';
import { MiB } from '../../../base/limits.js';
import { LOOPBACK_NAMES } from '../remote/http.js';
import { causeOf, interrupted, RelayError } from './failures.js';

/** The stream of notifications is opened anew when it has carried this much. */
const LARGEST_RESPONSE_BYTES = 64 * MiB;
/** These come only once the request has been sent. */
const CUT_OFF = /UND_ERR_SOCKET|ECONNRESET|EPIPE/;

/** Node's own fetch passes over proxy variables, and gives a call up after five minutes. Deadlines are the host's. */
export function createFetch(env: NodeJS.ProcessEnv): FetchLike {
  const setting = (name: string) => env[name.toLowerCase()] || env[name];
  const proxyOf = (...names: string[]) => {
    const proxy = [...names, 'ALL_PROXY'].map(setting).find(Boolean) ?? '';
    return proxy === '' || proxy.includes('://') ? proxy : `http://${proxy}`;
  };
  const noProxy = setting('NO_PROXY')?.trim();
  const proxies = { httpProxy: proxyOf('HTTP_PROXY'), httpsProxy: proxyOf('HTTPS_PROXY', 'HTTP_PROXY') };
  let dispatcher: EnvHttpProxyAgent | undefined;

  return async (url, init) => {
    try {
      dispatcher ??= new EnvHttpProxyAgent({
        ...proxies,
        noProxy: noProxy === '*' ? noProxy : [noProxy, ...LOOPBACK_NAMES].join(),
        headersTimeout: 0,
        bodyTimeout: 0,
        maxResponseSize: LARGEST_RESPONSE_BYTES,
      });
      return (await fetch(url, { ...(init as RequestInit), dispatcher })) as unknown as Response;
    } catch (thrown) {
      const cause = causeOf(thrown);
      if (CUT_OFF.test(cause)) throw interrupted(thrown);
      const hint = /certificate|CERT_/.test(cause)
        ? 'If your network has a certificate authority of its own, name its PEM file in NODE_EXTRA_CA_CERTS.'
        : `Check the URL, that the server is up, and ${proxies.httpsProxy ? 'the proxy settings' : 'the network'}.`;
      throw new RelayError(`${new URL(url).origin} cannot be reached: ${cause}.`, {
        reason: 'unreachable',
        hint,
      });
    }
  };
}
