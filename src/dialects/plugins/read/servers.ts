import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { PillionError, reworded } from '../../../base/errors.js';
import { isRecord } from '../../../base/json.js';
import type { ReadContext, Unit } from '../../../ports/format.js';
import type { ListedServer } from '../../mcp/config/entry.js';
import { readMcpConfig } from '../../mcp/config/read-config.js';
import { serverUnits, type ServerDetails } from '../../mcp/format.js';
import { optionVariable } from '../parts.js';
import type { Reading } from './reading.js';

const ROOT = '${PILLION_ROOT}';
const DATA = '${PILLION_DATA_DIR}';
const WORKSPACE = '${PILLION_WORKSPACE}';

/** A unit for each server, called `<plugin>.<server>`: plugins share names such as `github` with their servers. */
export async function readServers(
  reading: Reading,
  {
    files,
    inline,
  }: { readonly files: readonly string[]; readonly inline: readonly Record<string, unknown>[] },
  context: ReadContext,
): Promise<Unit[]> {
  const { source, id: plugin } = reading;
  const root = source.folder;
  const configs = [
    ...(await Promise.all(files.map((path) => reading.file(path)))),
    ...inline.map((value) => ({
      path: source.path,
      text: JSON.stringify({ mcpServers: isRecord(value.mcpServers) ? value.mcpServers : value }),
    })),
  ];
  const units = new Map<string, Unit>();
  for (const { path, text } of configs) {
    const config = readMcpConfig({ path, text: withVariables(text, reading) }, context);
    if (!config) reading.skip(path, 'It lists no servers.');
    for (const name of config?.disabled ?? [])
      reading.skip(path, `The server "${name}" is switched off, or has no address yet.`);
    if (!config) continue;
    const isPortable = /^(?:mcp\.json|\.codex-plugin)$/;
    const startsInRoot = isPortable.test(basename(path)) || isPortable.test(basename(dirname(source.path)));
    const servers = config.servers.map((server) => inPlugin(server, root, startsInRoot));
    for (const unit of await serverUnits({ ...config, servers, sideFiles: [] }, source, context)) {
      const prefix = unit instanceof PillionError ? unit.extension! : unit.id;
      const id = unitId(plugin, prefix);
      if (unit instanceof PillionError) {
        units.set(id, reworded(unit, { extension: id }));
      } else {
        const details: ServerDetails = { ...(unit.details as ServerDetails), prefix };
        units.set(id, { ...unit, id, partOf: plugin, details });
      }
    }
  }
  for (const unit of units.values()) if (unit instanceof PillionError) reading.skipped.push(unit.message);
  return [...units.values()];
}

export function unitId(plugin: string, part: string): string {
  const id = `${plugin}.${part}`;
  return id.length <= 64 ? id : `${id.slice(0, 57)}-${hash('sha256', id).slice(0, 6)}`;
}

/** Places stay variables, so that a consent holds wherever the plugin is installed. */
function withVariables(json: string, { options }: Reading): string {
  return json
    .replace(/\$\{(?:CLAUDE_|REASONIX_)?PLUGIN_ROOT(?::-[^{}]*)?\}/g, () => ROOT)
    .replace(/\$\{(?:CLAUDE_)?PLUGIN_DATA\}/g, () => DATA)
    .replaceAll('${CLAUDE_PROJECT_DIR}', () => WORKSPACE)
    .replace(/\$\{user_config\.([\w-]+)\}/g, (_, key: string) => {
      const name = optionVariable(key);
      const preset = options[name];
      return `\${${name}${preset === undefined ? '' : `:-${JSON.stringify(preset).slice(1, -1)}`}}`;
    });
}

/** Claude Code starts a server in the project, and the other hosts in the plugin. */
function inPlugin(listed: ListedServer, root: string, startsInRoot: boolean): ListedServer {
  const { server } = listed.entry;
  if (server.kind === 'remote') return { ...listed, entry: { ...listed.entry, project: root } };
  const isOwnFile = (word: string) => /^[^$/].*[./]\w/.test(word) && existsSync(join(root, word));
  const isInProject =
    server.cwd === '.' && !startsInRoot && ![server.command, ...server.args].some(isOwnFile);
  const env = {
    CLAUDE_PLUGIN_ROOT: ROOT,
    PLUGIN_ROOT: ROOT,
    CLAUDE_PLUGIN_DATA: DATA,
    PLUGIN_DATA: DATA,
    CLAUDE_PROJECT_DIR: WORKSPACE,
    ...server.env,
  };
  const cwd = isInProject ? WORKSPACE : server.cwd;
  return { ...listed, entry: { ...listed.entry, project: root, server: { ...server, env, cwd } } };
}
