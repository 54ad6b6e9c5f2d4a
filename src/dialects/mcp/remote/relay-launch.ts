import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { PillionError } from '../../../base/errors.js';
import { ownFile } from '../../../base/own-file.js';
import type { RemoteServer } from '../config/entry.js';
import { SETTINGS_VARIABLE, type RelaySettings } from './relay-wire.js';

export const RELAY = 'pillion/mcp/relay';

export interface RelayOptions extends Pick<RelaySettings, 'name' | 'server' | 'loginCommand'> {
  /** The host's home, where tokens are kept. */
  readonly home: string;
  /** The environment that a sidecar gets, with its proxy and certificate settings. */
  readonly env: Readonly<Record<string, string>>;
  /** The relay's program, if it is not where the build puts it. */
  readonly program?: string;
}

/** What to start, with Node, for a remote server. From then on it is a server on stdio. */
export function relayLaunch(options: RelayOptions): { args: string[]; env: Record<string, string> } {
  const { name, server, loginCommand, home, env } = options;
  const settings: RelaySettings = { name, server, loginCommand, tokenFile: tokenFileOf(home, server) };
  // Node heeds only its own variable, and people have often set only the one that other programs read.
  const certificates =
    env.NODE_EXTRA_CA_CERTS || env.SSL_CERT_FILE || env.REQUESTS_CA_BUNDLE || env.CURL_CA_BUNDLE;
  return {
    args: [findRelay(options)],
    env: {
      ...env,
      ...(certificates && { NODE_EXTRA_CA_CERTS: certificates }),
      [SETTINGS_VARIABLE]: JSON.stringify(settings),
    },
  };
}

function findRelay({ name: extension, program }: RelayOptions): string {
  const file = program ?? ownFile('dist/adapters/mcp-relay.mjs');
  if (file !== undefined && existsSync(file)) return file;
  throw new PillionError('SPAWN_FAILED', {
    extension,
    message: `"${extension}" is a remote MCP server, and the relay that reaches it ${program ? `is not at ${program}` : 'cannot be found from a bundled or compiled host'}.`,
    hint: `Set the host's option mcp.relay to the file of "${RELAY}".`,
  });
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
