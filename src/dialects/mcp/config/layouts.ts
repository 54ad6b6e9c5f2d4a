// Where each host keeps its servers in a file, and what it says of them outside their entries.
import { basename, dirname, join, resolve } from 'node:path';
import { valueAt, isRecord } from '../../../base/json.js';
import { checkFields } from '../../../manifest/check-fields.js';
import type { FieldPath } from '../../../manifest/manifest-error.js';
import { isWithin } from '../../../storage/paths.js';
import type { ToolRule } from './entry.js';
import { timeoutSchema, type WrittenTimeout } from './entry-schema.js';
import type { Syntax } from './variables.js';

export interface Layout {
  /** The tables of servers. A name in a later one replaces the same in an earlier. */
  readonly tables: readonly FieldPath[];
  readonly syntax: Syntax;
  isSwitchedOff?(name: string): boolean;
  readonly timeout?: WrittenTimeout;
  /** For names like `<server>_<tool>`. */
  readonly toolRules?: readonly ToolRule[];
  readonly inputs?: ReadonlyMap<string, string>;
  /** VS Code's, for every server that has `sandboxEnabled`. */
  readonly sandboxRules?: unknown;
}

export interface ConfigFile {
  readonly path: string;
  readonly value: Record<string, unknown>;
  readonly project: string;
  readonly userHome: string;
  /** The content of another JSON file, if there is one. */
  readOther(path: string): unknown;
}

const HOST_FOLDER = /^\.(?:claude|codex|copilot|cursor|gemini|github|kiro|opencode|qwen|roo|vscode)$/;
const USER_FILE =
  /\/(?:\.claude\.json|claude_desktop_config\.json|\.config\/opencode\/[^/]+|User\/(?:profiles\/[^/]+\/)?(?:mcp|settings)\.json)$/;
const ENTRY_FIELDS = ['command', 'url', 'httpUrl', 'serverUrl'];

/** A file of the user's own belongs to no project, and serves whichever is open. */
export function projectOf(path: string, workspaceRoot: string, userHome: string): string {
  if (USER_FILE.test(path.replaceAll('\\', '/'))) return workspaceRoot;
  const folder = dirname(path);
  if (!HOST_FOLDER.test(basename(folder))) return folder;
  return dirname(folder) === userHome ? workspaceRoot : dirname(folder);
}

/** Goes by content where it can, since a file may have been copied under any name. */
export function layoutOf(file: ConfigFile): Layout | undefined {
  const { path, value } = file;
  const folder = basename(dirname(path));
  if (path.endsWith('.toml')) return 'mcp_servers' in value || folder === '.codex' ? codex : undefined;
  if (basename(path) === '.claude.json') return claudeUser(file);
  if (folder === '.gemini' || folder === '.qwen' || basename(path) === 'gemini-extension.json')
    return gemini(file);
  const wrapper = Object.keys(value).find((key) => /^mcp[_-]?servers$/i.test(key));
  if (wrapper || basename(path).startsWith('claude_desktop')) return claude(file, [wrapper ?? 'mcpServers']);
  if ('servers' in value && !isEntry(value.servers)) return vscode(value, []);
  if (basename(path).startsWith('opencode.')) return opencode(value);
  if (isRecord(value.mcp) && !isEntry(value.mcp)) {
    const isVsCode = /^(?:\.vscode|User)$/.test(folder) || 'inputs' in value.mcp;
    return isVsCode ? vscode(value.mcp, ['mcp']) : opencode(value);
  }
  const isBare =
    /mcp/i.test(basename(path)) || (typeof value.name !== 'string' && Object.values(value).some(isEntry));
  return isBare ? claude(file, []) : undefined;
}

/** Claude Code's settings have commands too, such as that of the status line. */
export const isEntry = (value: unknown) =>
  isRecord(value) &&
  value.type !== 'command' &&
  ENTRY_FIELDS.some((key) => key in value && !isRecord(value[key]));

const codex: Layout = { tables: [['mcp_servers']], syntax: 'none' };

function claude(file: ConfigFile, table: FieldPath): Layout {
  const { path, project, userHome } = file;
  if (basename(path) !== '.mcp.json') return { tables: [table], syntax: 'braces' };
  const user = file.readOther(join(userHome, '.claude.json'));
  const settings = [
    valueAt(user, sectionOf(user, project)),
    file.readOther(join(userHome, '.claude', 'settings.json')),
    ...['settings.json', 'settings.local.json'].map((name) => file.readOther(join(project, '.claude', name))),
  ];
  const off = settings.flatMap((it) => [
    ...listAt(it, 'disabledMcpjsonServers'),
    ...listAt(it, 'disabledMcpServers'),
  ]);
  return { tables: [table], syntax: 'braces', isSwitchedOff: (name) => off.includes(name) };
}

function claudeUser({ value, project }: ConfigFile): Layout {
  const section = sectionOf(value, project);
  const off = listAt(value, ...section, 'disabledMcpServers');
  return {
    tables: [['mcpServers'], [...section, 'mcpServers']],
    syntax: 'braces',
    isSwitchedOff: (name) => off.includes(name),
  };
}

/** The section of `~/.claude.json` for a project, whose key has forward slashes on Windows too. */
function sectionOf(user: unknown, project: string): FieldPath {
  const projects = valueAt(user, ['projects']);
  const isSame = (key: string) => isWithin(key, project) && isWithin(project, resolve(key));
  return ['projects', (isRecord(projects) && Object.keys(projects).find(isSame)) || project];
}

function gemini(file: ConfigFile): Layout {
  const { value, userHome } = file;
  const switches = file.readOther(join(userHome, '.gemini', 'mcp-server-enablement.json'));
  const allowed = [...listAt(value, 'mcp', 'allowed'), ...listAt(value, 'allowMCPServers')];
  const excluded = [...listAt(value, 'mcp', 'excluded'), ...listAt(value, 'excludeMCPServers')];
  return {
    tables: [['mcpServers']],
    syntax: 'gemini',
    isSwitchedOff: (name) =>
      excluded.includes(name) ||
      (allowed.length > 0 && !allowed.includes(name)) ||
      valueAt(switches, [name.toLowerCase().trim(), 'enabled']) === false,
  };
}

function vscode(section: Record<string, unknown>, at: FieldPath): Layout {
  const inputs = listAt(section, 'inputs')
    .filter(isRecord)
    .flatMap(({ id, default: preset }): [string, string][] =>
      typeof id === 'string' && typeof preset === 'string' && preset !== '' ? [[id, preset]] : [],
    );
  return {
    tables: [[...at, 'servers']],
    syntax: 'braces',
    inputs: new Map(inputs),
    sandboxRules: section.sandbox,
  };
}

function opencode(value: Record<string, unknown>): Layout {
  const [servers, timeout] = [valueAt(value, ['mcp', 'servers']), valueAt(value, ['mcp', 'timeout'])];
  const isSecondVersion = [servers, timeout].some((it) => it !== undefined && !isEntry(it));
  const shared = checkFields(
    timeoutSchema,
    isSecondVersion ? timeout : valueAt(value, ['experimental', 'mcp_timeout']),
  );
  const switches = [value.tools, value.permission].filter(isRecord).flatMap((it) => Object.entries(it));
  return {
    tables: [isSecondVersion ? ['mcp', 'servers'] : ['mcp']],
    syntax: 'opencode',
    timeout: shared.problems ? undefined : shared.value,
    toolRules: switches.map(([pattern, setting]) => ({
      pattern,
      allow: setting !== false && setting !== 'deny',
    })),
  };
}

const listAt = (root: unknown, ...path: FieldPath): unknown[] => [valueAt(root, path) ?? []].flat();
