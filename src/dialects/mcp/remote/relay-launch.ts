import { hash } from 'node:crypto';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { RemoteServer } from '../config/entry.js';
import { SETTINGS_VARIABLE, type RelaySettings } from './relay-wire.js';

export interface RelayOptions extends Pick<RelaySettings, 'name' | 'server' | 'loginCommand'> {
  /** The host's home, where tokens are kept. */
  readonly home: string;
  /** The environment that a sidecar gets, with its proxy and certificate settings. */
  readonly env: Readonly<Record<string, string>>;
  /** The relay's program, if it is not where the build puts it. */
  readonly program?: string;
}

/** What to start, with the host's own runtime, for a remote server. From then on it is a server on stdio. */
export function relayLaunch(options: RelayOptions): { args: string[]; env: Record<string, string> } {
  const { name, server, loginCommand, home, env } = options;
  const settings: RelaySettings = { name, server, loginCommand, tokenFile: tokenFileOf(home, server) };
  // Node heeds only its own variable, and people have often set only the one that other programs read.
  const certificates =
    env.NODE_EXTRA_CA_CERTS || env.SSL_CERT_FILE || env.REQUESTS_CA_BUNDLE || env.CURL_CA_BUNDLE;
  return {
    args: [options.program ?? fileURLToPath(new URL('../adapters/mcp-relay.mjs', import.meta.url))],
    env: {
      ...env,
      ...(certificates && { NODE_EXTRA_CA_CERTS: certificates }),
      [SETTINGS_VARIABLE]: JSON.stringify(settings),
    },
  };
}

/** By address and not by name, so that an entry which is pointed elsewhere takes no token along. */
export function tokenFileOf(home: string, { url, oauth }: RemoteServer): string {
  const { clientId, scope } = oauth || {};
  const digest = hash('sha256', JSON.stringify([url, clientId, scope])).slice(0, 32);
  return join(
    home,
    'mcp',
    'tokens',
    `${new URL(url).hostname.replace(/[^\w.-]/g, '_').slice(-64)}-${digest}.json`,
  );
}
