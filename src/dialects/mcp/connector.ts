import { resolve } from 'node:path';
import { terminalQuote } from '../../base/shell-word.js';
import type { Connector, Link } from '../../ports/connector.js';
import type { ExtensionDescriptor } from '../../ports/descriptor.js';
import type { DialectHost } from '../../ports/dialect.js';
import type { LaunchSpec } from '../../ports/format.js';
import { launchEnvironment } from '../../manifest/launch-environment.js';
import { nodeRuntime } from '../../manifest/node-runtime.js';
import { samplingOf } from './client/sampling.js';
import { McpPeer } from './client/peer.js';
import type { RemoteServer } from './config/entry.js';
import { placeVariables, resolveServer } from './config/resolve.js';
import { listedOf, type ServerDetails } from './format.js';
import type { McpHostOptions } from './options.js';
import { relayLaunch } from './remote/relay-launch.js';

export function mcpConnector(host: DialectHost, { roots, sample, relay }: McpHostOptions): Connector {
  const named = relay && resolve(relay);
  return {
    timeoutSetting: 'the "timeout" of its entry',
    shapesOffers: [roots, !!sample, host.asksPeople],
    services: sample ? [samplingOf(sample)] : [],
    open: (unit, link) =>
      new McpPeer(link, launchOf(unit, link, host.home, named), {
        roots,
        samples: sample !== undefined,
        asksPeople: host.asksPeople,
        hasClients: host.hasService('client'),
      }),
  };
}

/** Variables are filled in for each launch, so that their values are in no descriptor. */
function launchOf(unit: ExtensionDescriptor, link: Link, home: string, relay?: string): LaunchSpec {
  const listed = listedOf(unit);
  const { id, entry } = listed;
  const folders = placeVariables(entry, link.workspaceRoot, link.dataDir);
  const { server, secrets } = resolveServer(listed, { ...link.hostEnv, ...link.env, ...folders });
  link.conceal(secrets);
  const runtime = { ...unit.runtime!, env: server.kind === 'local' ? server.env : {} };
  const env = launchEnvironment({ ...unit, runtime }, link, {});
  if (server.kind === 'local')
    return { id, command: server.command, args: server.args, cwd: server.cwd, env };

  const loginCommand = loginCommandOf(unit, server, link.workspaceRoot, home);
  const launch = relayLaunch({ name: id, server, home, env, loginCommand, program: relay });
  return { id, args: launch.args, cwd: entry.project, ...nodeRuntime(id, link, launch.env) };
}

function loginCommandOf(unit: ExtensionDescriptor, server: RemoteServer, workspace: string, home: string) {
  const { clientId, scope } = server.oauth || {};
  const { isInline } = unit.details as ServerDetails;
  // An address alone would sign in as another client, and one with a query may hold a key.
  if (isInline && (clientId || scope || new URL(server.url).search)) return undefined;
  const target = isInline
    ? [server.url]
    : [unit.partOf ? unit.folder : unit.manifestPath, unit.id, '--workspace', workspace];
  return ['pillion', 'login', ...target, '--home', home].map((word) => terminalQuote(word)).join(' ');
}
