import { dirname, resolve } from 'node:path';
import { PillionError } from '../../base/errors.js';
import { pillionCommand } from '../../base/pillion-command.js';
import type { Connector, Link } from '../../ports/connector.js';
import type { ExtensionDescriptor } from '../../ports/descriptor.js';
import type { DialectHost } from '../../ports/dialect.js';
import type { LaunchSpec } from '../../ports/format.js';
import { launchEnvironment } from '../../manifest/launch-environment.js';
import { nodeRuntime } from '../../manifest/node-runtime.js';
import type { SandboxOptions } from '../../ports/run-settings.js';
import { hintToGrant } from '../../ports/sandbox.js';
import { samplingOf } from './client/sampling.js';
import { McpPeer } from './client/peer.js';
import type { RemoteServer } from './config/entry.js';
import { placeVariables, resolveServer } from './config/resolve.js';
import { listedOf, type ServerDetails } from './format.js';
import type { McpHostOptions } from './options.js';
import { relayLaunch, tokenFileOf } from './remote/relay-launch.js';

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
  const { server, secrets, valueFiles } = resolveServer(listed, { ...link.hostEnv, ...link.env, ...folders });
  link.conceal(secrets);
  // A config file is its reader's own word. A plugin's is a stranger's.
  const unreadable = valueFiles.find((path) => unit.partOf && link.sandbox?.shows(path) === false);
  if (unreadable) throw denied(id, `takes values from ${unreadable}`, { read: [unreadable] });
  if (server.kind === 'remote' && link.sandbox?.network === false)
    throw denied(id, 'is a remote server', { network: true });
  const runtime = { ...unit.runtime!, env: server.kind === 'local' ? server.env : {} };
  const env = launchEnvironment({ ...unit, runtime }, link, {});
  if (server.kind === 'local')
    return { id, command: server.command, args: server.args, cwd: server.cwd, env };

  const loginCommand = loginCommandOf(unit, server, link.workspaceRoot, home);
  const launch = relayLaunch({ name: id, server, home, env, loginCommand, program: relay });
  // That folder has the tokens of every server, and a headers helper is not Pillion's code.
  const tokens = server.oauth && !server.headersHelper ? [dirname(tokenFileOf(home, server))] : [];
  const needs = link.sandbox && { needs: { read: launch.args, write: tokens } };
  return { id, args: launch.args, cwd: entry.project, ...nodeRuntime(id, link, launch.env), ...needs };
}

function denied(extension: string, what: string, grants: SandboxOptions): PillionError {
  return new PillionError('SANDBOX_DENIED', {
    extension,
    message: `"${extension}" ${what}, which its sandbox cannot reach.`,
    hint: hintToGrant(grants),
  });
}

function loginCommandOf(unit: ExtensionDescriptor, server: RemoteServer, workspace: string, home: string) {
  const { clientId, scope } = server.oauth || {};
  const { isInline } = unit.details as ServerDetails;
  // An address alone would sign in as another client, and one with a query may hold a key.
  if (isInline && (clientId || scope || new URL(server.url).search)) return undefined;
  const target = isInline
    ? [server.url]
    : [unit.partOf ? unit.folder : unit.manifestPath, unit.id, '--workspace', workspace];
  return pillionCommand('login', ...target, '--home', home);
}
