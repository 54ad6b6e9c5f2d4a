import { resolve } from 'node:path';
import { DEFAULT_NAME, homeOf } from '../../base/home.js';
import { suggest } from '../../base/suggest.js';
import type { ListedServer, RemoteServer } from '../../dialects/mcp/config/entry.js';
import { readInlineEntry, type McpConfig } from '../../dialects/mcp/config/read-config.js';
import { resolveServer } from '../../dialects/mcp/config/resolve.js';
import { readSideFile } from '../../dialects/mcp/config/side-file.js';
import { dialects } from '../../dialects/dialects.js';
import { configOf, listedOf } from '../../dialects/mcp/format.js';
import { login as signIn, logout as signOut } from '../../dialects/mcp/remote/login.js';
import { readManifest } from '../../manifest/read-manifest.js';
import { tryStat } from '../../storage/paths.js';
import { exitCodes, usageError, type ApplicationFlags, type Invocation } from '../command.js';
import { tell } from '../terminal.js';

export async function login(invocation: Invocation<ApplicationFlags>): Promise<number> {
  const { listed, server, home } = await targetOf(invocation);
  await signIn({
    name: listed.id,
    server,
    home,
    env: process.env as Record<string, string>,
    cwd: listed.entry.project,
    signal: invocation.signal,
    show: (url) => tell(['bold', 'Open this page to sign in:'], ` ${url}`),
  });
  tell(['green', 'signed in'], ` ${listed.id}`);
  return exitCodes.ok;
}

export async function logout(invocation: Invocation<ApplicationFlags>): Promise<number> {
  const { listed, server, home } = await targetOf(invocation);
  await signOut(home, server);
  tell(['green', 'signed out'], ` ${listed.id}`);
  return exitCodes.ok;
}

async function targetOf({ args: [path = '', name], flags }: Invocation<ApplicationFlags>) {
  const workspaceRoot = resolve(flags.workspace ?? '.');
  const listed = /^https?:\/\//.test(path)
    ? readInlineEntry(name ?? 'server', { url: path }, { workspaceRoot }, [])
    : await listedIn(resolve(path), name, workspaceRoot);
  const server = resolveServer(listed, process.env).server as RemoteServer;
  return { listed, server, home: homeOf({ name: flags.app ?? DEFAULT_NAME, home: flags.home }) };
}

async function serversIn(
  path: string,
  workspaceRoot: string,
): Promise<Pick<McpConfig, 'servers' | 'broken'>> {
  if ((await tryStat(path))?.isDirectory()) {
    const { units = [] } = (await readManifest(path, dialects, { workspaceRoot })).descriptor;
    return { servers: units.filter(({ dialect }) => dialect === 'mcp').map(listedOf), broken: [] };
  }
  const text = readSideFile(path);
  if (text !== undefined) return configOf({ path, text }, { workspaceRoot });
  throw usageError(`There is no file ${path}.`, "Name an MCP config file, a plugin, or a server's address.");
}

async function listedIn(
  path: string,
  name: string | undefined,
  workspaceRoot: string,
): Promise<ListedServer> {
  const { servers, broken } = await serversIn(path, workspaceRoot);
  const failure = broken.find(({ id }) => id === name);
  if (failure) throw failure.error;
  const remote = servers.filter(({ entry }) => entry.server.kind === 'remote');
  const named = remote.filter((it) => name === undefined || it.id === name || it.name === name);
  if (named.length === 1) return named[0]!;
  const ids = remote.map(({ id }) => id);
  throw usageError(
    name === undefined
      ? `${path} has ${ids.length} remote servers.`
      : `${path} has no remote server "${name}". ${suggest(name, ids)}`,
    ids.length > 0 ? `Name one of them: ${ids.join(', ')}.` : 'Only a server with a "url" has a sign-in.',
  );
}
