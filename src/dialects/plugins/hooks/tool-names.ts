import { resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { keepLatest } from '../../../base/collections.js';
import { isRecord } from '../../../base/json.js';
import type { OfferedTool } from '../../../ports/dialect.js';
import type { ServerDetails } from '../../mcp/format.js';
import type { PluginOptions, ToolAlias } from '../options.js';
import { shellQuote } from '../../../base/shell-word.js';
import { patchOf, type FileChange } from './patch.js';
import { expandTilde } from '../../../base/home.js';

type Json = Record<string, unknown>;

/** A tool call under one of the names that hooks may know it by. */
export interface ToolView {
  readonly name: string;
  readonly input: Json;
  /** Two of the call's keys that could each be the one that a hook checks. */
  readonly ambiguity?: readonly string[];
  /** The one file of a patch that it shows. */
  readonly change?: FileChange;
  /** A hook's input as the tool takes it. */
  restore(input: Json): Json;
}

const file = 'path file filename absolutepath targetfile';
const editKeys = {
  old_string: 'old oldtext oldstr search find',
  new_string: 'new newtext newstr replace replacement',
};

/** By Claude Code's name: the usual others, and those of its keys, in lower case and with only their letters. */
const USUAL: Record<string, [names: string, keys?: Record<string, string>]> = {
  Bash: [
    `shell sh exec execute terminal runcommand runshell runbash runshellcommand executecommand executebash
    execcommand shellcommand shellexec localshell runterminalcmd runterminalcommand runinterminal`,
    { command: 'cmd script commandline' },
  ],
  Read: ['readfile readtextfile fileread view viewfile', { file_path: file }],
  Write: [
    'writefile writetextfile filewrite createfile writetofile',
    { file_path: file, content: 'text contents filetext data' },
  ],
  Edit: [
    'editfile fileedit replace strreplace searchreplace replaceinfile',
    { file_path: file, ...editKeys },
  ],
  MultiEdit: ['multieditfile', { file_path: file, ...editKeys }],
  NotebookEdit: ['editnotebook', { notebook_path: file }],
  Glob: ['findfiles', { pattern: 'glob' }],
  Grep: ['grepsearch searchfilecontent ripgrep', { pattern: 'query regex' }],
  LS: ['listdir listdirectory listfiles'],
  WebFetch: ['fetch fetchurl', { url: 'uri' }],
  WebSearch: ['searchweb googlewebsearch', { query: 'q' }],
  Task: ['subagent'],
  TodoWrite: ['writetodos'],
};
/** What a patch is to hooks. */
export const PATCH_NAMES = ['Edit', 'Write'];
const TOOLS_REMEMBERED = 50_000;

const plain = (name: string) => name.toLowerCase().replace(/[^a-z\d]/g, '');
const byPlainName = (entries: [string, string][]) =>
  new Map(entries.flatMap(([name, others]) => [plain(name), ...others.split(/\s+/)].map((it) => [it, name])));
const usualNames = byPlainName(Object.entries(USUAL).map(([name, [others]]) => [name, others]));
const usualKeys = new Map(
  Object.entries(USUAL).map(([name, [, keys = {}]]) => [name, byPlainName(Object.entries(keys))]),
);

/** Translates one host's tools into Claude Code's terms, and back. Guards check names and keys themselves. */
export class ToolNames {
  /** Those of the active generation. */
  offered: readonly OfferedTool[] = [];
  /** One that is gone stays, for a pinned turn. */
  readonly #known = new Map<string, OfferedTool>();
  readonly #aliases: ReadonlyMap<string, ToolAlias>;

  constructor({ tools = {} }: PluginOptions) {
    const aliases = Object.entries(tools).map(
      ([id, it]) => [id, typeof it === 'string' ? { name: it } : it] as const,
    );
    this.#aliases = new Map(aliases);
  }

  learn(tools: readonly OfferedTool[]): void {
    this.offered = tools;
    for (const tool of tools) {
      this.#known.delete(tool.id);
      this.#known.set(tool.id, tool);
    }
    keepLatest(this.#known, TOOLS_REMEMBERED);
  }

  /** The one that hooks expect comes first, and the host's own last. */
  namesOf(id: string): string[] {
    const alias = this.#aliases.get(id)?.name ?? usualNames.get(plain(id));
    return [...new Set([alias ?? [], this.#mcpNames(id), id].flat())];
  }

  /** A guard also knows a server's `fs__write_file` as `Write`, if its schema has the key that the guard checks. */
  guardedNamesOf(id: string): string[] {
    return [...this.namesOf(id), this.#likeness(id) ?? []].flat();
  }

  /** Whether it is Codex's `apply_patch`, of the host or of a server. */
  isPatch(id: string): boolean {
    return plain(this.#aliases.get(id)?.name ?? id.split('__').at(-1)!) === 'applypatch';
  }

  /** All names that a call may have here. A host that lists no tools may still pass its own through the points. */
  allNames(isGuard: boolean): string[] {
    const ids = [...this.offered.map(({ id }) => id), ...this.#aliases.keys()];
    return this.offered.length > 0
      ? ids.flatMap((id) => [
          ...(isGuard ? this.guardedNamesOf(id) : this.namesOf(id)),
          ...(this.isPatch(id) ? PATCH_NAMES : []),
        ])
      : [];
  }

  /** The tool that runs a shell command for the host, and its key for that. No extension gets there by its name alone. */
  shell(): { id: string; key: string } | undefined {
    const tool = this.offered.find(
      ({ id, owner }) => (!owner || this.#aliases.has(id)) && this.namesOf(id)[0] === 'Bash',
    );
    const key = tool && declaredKeys(tool).find((it) => this.#keyOf(tool.id, 'Bash', it) === 'command');
    return tool && { id: tool.id, key: key ?? 'command' };
  }

  view(id: string, name: string, args: Json, workspace: string): ToolView {
    const isTranslated = name === this.namesOf(id)[0] || name === this.#likeness(id);
    if (!isTranslated || (name.startsWith('mcp__') && !this.#aliases.has(id)))
      return { name, input: args, restore: (input) => input };
    const declared = declaredKeys(this.#known.get(id));
    const written = this.#aliases.get(id)?.keys ?? {};
    const rank = (key: string) => (Object.hasOwn(written, key) ? 2 : Number(declared.includes(key)));
    const keyOf = (key: string) => this.#keyOf(id, name, key);
    const shown = (key: string, value: unknown) => shownValue(key, value, workspace, keyOf);

    // A key that the tool ignores must not hide the one that it reads.
    const sources = new Map<string, string>();
    let ambiguity: string[] | undefined;
    for (const key of Object.keys(args).sort((a, b) => rank(b) - rank(a))) {
      const rival = sources.get(keyOf(key));
      if (rival === undefined) sources.set(keyOf(key), key);
      else if (rank(rival) === rank(key) && !isDeepStrictEqual(args[rival], args[key]))
        ambiguity = [rival, key];
    }
    const input = Object.fromEntries([...sources].map(([to, from]) => [to, shown(to, args[from])]));
    const summary = name === 'Edit' ? summaryOf(input) : {};
    const hostKey = (key: string) =>
      sources.get(key) ?? [...Object.keys(written), ...declared].find((it) => keyOf(it) === key) ?? key;
    const restore = (updated: Json) =>
      Object.fromEntries(
        Object.entries(updated)
          .filter(([key, value]) => key in input || value !== summary[key])
          .map(([key, value]) => {
            const original = args[hostKey(key)];
            const isSame = isDeepStrictEqual(value, input[key]) || value === summary[key];
            return [hostKey(key), isSame ? original : hostValue(key, value, original, keyOf)];
          }),
      );
    return { name, input: { ...input, ...summary }, ambiguity, restore };
  }

  #keyOf(id: string, name: string, key: string): string {
    const keys = this.#aliases.get(id)?.keys ?? {};
    return Object.hasOwn(keys, key) ? keys[key]! : (usualKeys.get(name)?.get(plain(key)) ?? key);
  }

  #likeness(id: string): string | undefined {
    if (!id.includes('__') || this.#aliases.has(id)) return undefined;
    const name = usualNames.get(plain(id.slice(id.lastIndexOf('__'))));
    const checked = name === 'Bash' ? 'command' : 'file_path';
    const keys = declaredKeys(this.#known.get(id));
    return name && keys.some((key) => this.#keyOf(id, name, key) === checked) ? name : undefined;
  }

  #mcpNames(id: string): string[] {
    const known = this.#known.get(id);
    if (known?.owner?.dialect !== 'mcp')
      return id.includes('__') && !id.startsWith('mcp__') ? [`mcp__${id}`] : [];
    const { partOf, id: extension, details } = known.owner;
    const { name, prefix = extension } = details as ServerDetails;
    const server = name.replace(/[^\w-]/g, '_');
    const tool = id.startsWith(`${prefix}__`) ? id.slice(prefix.length + 2) : id;
    return [...(partOf ? [`mcp__plugin_${partOf}_${server}__${tool}`] : []), `mcp__${server}__${tool}`];
  }
}

export const isUsualTool = (fits: (name: string) => boolean) =>
  [...Object.keys(USUAL), ...usualNames.keys(), 'apply_patch'].some(fits);

/** One file of a patch as a call of `Edit` or `Write`. `withPatch` adds its part of the patch, for a hook that reads that. */
export function fileView(
  name: string,
  change: FileChange,
  args: Json,
  workspace: string,
  withPatch: boolean,
): ToolView {
  const folder = [args.workdir, args.cwd].find((it) => typeof it === 'string') ?? '';
  const text = change.added.join('\n');
  const input = {
    ...(withPatch && { [change.key]: patchOf(change) }),
    file_path: absolute(change.path, absolute(folder, workspace)),
    ...(name === 'Write' ? { content: text } : { old_string: change.removed.join('\n'), new_string: text }),
  };
  return { name, input, change, restore: () => args };
}

const absolute = (path: string, base: string) => resolve(base, expandTilde(path));

function declaredKeys(tool: OfferedTool | undefined): string[] {
  const properties = tool?.parameters?.properties;
  return isRecord(properties) ? Object.keys(properties) : [];
}

function shownValue(key: string, value: unknown, workspace: string, keyOf: (key: string) => string): unknown {
  if (/^(?:file|notebook)_path$/.test(key) && typeof value === 'string') return absolute(value, workspace);
  if (!Array.isArray(value)) return value;
  if (key === 'edits') return value.map((edit) => renamed(edit, keyOf));
  if (key !== 'command') return value;
  const words = value.map(String);
  return isShellCall(words) ? words[2] : words.map(shellQuote).join(' ');
}

/** A guard of `Edit` reads one old and one new text, where some hosts' tool takes a list of edits. */
function summaryOf({ edits, ...input }: Json): Json {
  if (!Array.isArray(edits)) return {};
  const texts = (key: string) =>
    [input, ...edits.filter(isRecord)].map((it) => it[key]).filter((it) => typeof it === 'string');
  return Object.fromEntries(Object.keys(editKeys).map((key) => [key, texts(key).join('\n')]));
}

function hostValue(key: string, value: unknown, original: unknown, keyOf: (key: string) => string): unknown {
  if (!Array.isArray(original)) return value;
  if (key === 'command')
    return [...(isShellCall(original.map(String)) ? original.slice(0, 2) : ['sh', '-c']), value];
  const keys = original.filter(isRecord).flatMap((edit) => Object.keys(edit));
  const back = (shown: string) => keys.find((it) => keyOf(it) === shown) ?? shown;
  return key === 'edits' && Array.isArray(value) ? value.map((edit) => renamed(edit, back)) : value;
}

const isShellCall = (words: readonly string[]) =>
  words.length === 3 && /sh -\w*c$/.test(words.slice(0, 2).join(' '));

function renamed(value: unknown, keyOf: (key: string) => string): unknown {
  return isRecord(value)
    ? Object.fromEntries(Object.entries(value).map(([key, it]) => [keyOf(key), it]))
    : value;
}
