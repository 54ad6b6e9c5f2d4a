import { devNull } from 'node:os';
import { PillionError, reworded, toPillionError } from '../../base/errors.js';
import type { ExtensionDescriptor } from '../../ports/descriptor.js';
import type { Format, ManifestText, ReadContext, Unit } from '../../ports/format.js';
import { serverFiles } from './code/server-files.js';
import type { ListedServer } from './config/entry.js';
import { readInlineEntry, readMcpConfig, type McpConfig } from './config/read-config.js';
import { placeVariables, resolveServer } from './config/resolve.js';
import { termsOf } from './config/terms.js';
import type { McpEntry } from './options.js';
import { RELAY, tokenFileOf } from './remote/relay-launch.js';

/** A unit's `details`. They have no line numbers, so that an edit above an entry does not restart its server. */
export interface ServerDetails extends Pick<ListedServer, 'name' | 'entry'> {
  readonly isInline: boolean;
  /** What its tools are named after, if not its id. */
  readonly prefix?: string;
}

export const mcpFormat: Format = {
  async describe(manifest, context) {
    const { id, mcp } = (manifest.entry ?? {}) as Partial<McpEntry>;
    const config = id === undefined ? configOf(manifest, context) : inlineConfig(id, mcp, context);
    return serverUnits(config, manifest, context);
  },
};

export function configOf(
  file: Pick<ManifestText, 'path' | 'text'>,
  { workspaceRoot }: Pick<ReadContext, 'workspaceRoot'>,
) {
  const config = readMcpConfig(file, { workspaceRoot });
  if (config) return config;
  throw new PillionError('MANIFEST_NOT_FOUND', {
    message: `${file.path} is a file, and lists no MCP servers.`,
    hint: `Put servers under "mcpServers". For any other extension, name its folder.`,
  });
}

/** A unit for each server. One that is broken costs only itself, unless it is required: that throws. */
export async function serverUnits(
  { servers, broken, sideFiles }: McpConfig,
  manifest: ManifestText,
  context: ReadContext,
): Promise<Unit[]> {
  // Claude Code writes its own file all the time, and each reload tries a failed server again.
  for (const path of sideFiles) if (!path.endsWith('.claude.json')) context.follow?.(path);
  const failed = (error: PillionError, required = false) => (required ? Promise.reject(error) : error);
  return Promise.all([
    ...servers.map((server) =>
      unitOf(server, manifest, context).catch((thrown: unknown) =>
        failed(unreadable(thrown, server.id), server.entry.required),
      ),
    ),
    ...broken.map(async ({ error, required }) => failed(error, required)),
  ]);
}

/** A unit's server, without its places in the file. */
export function listedOf({ id, details }: ExtensionDescriptor): ListedServer {
  const { name, entry } = details as ServerDetails;
  return { id, name, entry, places: { entry: { path: [name] }, fields: {} }, warnings: [] };
}

function inlineConfig(id: string, mcp: McpEntry['mcp'] | undefined, context: ReadContext): McpConfig {
  const none = { servers: [], broken: [], disabled: [], sideFiles: [] };
  try {
    return { ...none, servers: [readInlineEntry(id, mcp, context, ['extensions', id, 'mcp'])] };
  } catch (error) {
    if (!(error instanceof PillionError)) throw error;
    return { ...none, broken: [{ id, required: mcp?.required === true, error }] };
  }
}

async function unitOf(
  listed: ListedServer,
  { path, entry: hostEntry }: ManifestText,
  { home, follow, workspaceRoot }: ReadContext,
): Promise<ExtensionDescriptor> {
  const { id, name, entry, places } = listed;
  const { env, prefix } = (hostEntry ?? {}) as Partial<McpEntry>;
  // Only a launch knows the data folder, which holds none of its code.
  const folders = placeVariables(entry, workspaceRoot, devNull);
  const { server, valueFiles } = resolveServer(listed, { ...process.env, ...env, ...folders }, follow);
  // A server that failed for want of a sign-in is tried again once there is one.
  if (server.kind === 'remote' && server.oauth && home) follow?.(tokenFileOf(home, server));
  const scripts: string[] = [];
  const code = server.kind === 'local' ? await serverFiles(server, (text) => scripts.push(text)) : [];
  const written = entry.server;
  const contributed = (kind: string, timeoutMs?: number) =>
    ({ name: kind, where: path, ids: 'any', optional: true, checksInput: true, timeoutMs }) as const;
  return {
    id,
    ...(name !== id && { title: name }),
    dialect: 'mcp',
    folder: entry.project,
    manifestPath: path,
    runtime: {
      ...(written.kind === 'local'
        ? { command: written.command, args: written.args, env: written.env, inheritEnv: written.inheritEnv }
        : { command: RELAY, args: [], env: {}, inheritEnv: [] }),
      inheritsNonSecret: true,
    },
    commands: termsOf(entry, scripts),
    files: server.kind === 'local' ? server.watch : [],
    sources: [...code, ...valueFiles],
    required: entry.required ?? false,
    startMs: entry.startTimeoutMs,
    ...(written.kind === 'remote'
      ? { sandbox: { network: true } }
      : entry.sandbox && { sandbox: entry.sandbox }),
    contributes: [
      contributed('tools', entry.callTimeoutMs),
      contributed('prompts'),
      contributed('resources'),
    ],
    implicitCapabilities: ['ui', 'client', 'sampling'],
    details: {
      name,
      entry: { ...entry, prefix: entry.prefix ?? prefix },
      isInline: !('at' in places.entry),
    } satisfies ServerDetails,
    warnings: listed.warnings,
    stopFirst: false,
    subscriptions: [],
    slots: [],
    capabilities: [],
    provides: [],
    requires: [],
  };
}

function unreadable(thrown: unknown, extension: string): PillionError {
  const error = toPillionError(thrown, 'FILES_UNREADABLE', {
    doing: `The code of "${extension}" cannot be checked for changes`,
    hint: 'Check that the host may read its program, and what that imports.',
  });
  return reworded(error, { extension });
}
