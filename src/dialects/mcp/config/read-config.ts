import { hash } from 'node:crypto';
import { homedir } from 'node:os';
import { dirname } from 'node:path';
import { attempt, PillionError } from '../../../base/errors.js';
import { valueAt, isRecord } from '../../../base/json.js';
import { KiB } from '../../../base/limits.js';
import { parseJsonSource } from '../../../manifest/json-source.js';
import { ID_PATTERN, type ManifestSource } from '../../../manifest/manifest-document.js';
import { FILE_START, manifestError, quote, type FieldPath } from '../../../manifest/manifest-error.js';
import { parseTomlSource } from '../../../manifest/toml-source.js';
import type { ListedServer, Place } from './entry.js';
import { entryError } from './entry-error.js';
import { isEntry, layoutOf, projectOf, type Layout } from './layouts.js';
import { normalizeEntry } from './normalize.js';
import { readSideFile } from './side-file.js';
import { rulesForServer } from './tool-rules.js';

export interface ConfigContext {
  /** The project of an inline entry, and of a file that is the user's own. */
  readonly workspaceRoot: string;
  readonly userHome?: string;
}

export interface McpConfig {
  readonly servers: readonly ListedServer[];
  readonly broken: readonly BrokenServer[];
  /** The ids of the entries that are switched off. These are not checked. */
  readonly disabled: readonly string[];
  /** Other files that can switch a server off. They need not exist. */
  readonly sideFiles: readonly string[];
}

export interface BrokenServer {
  readonly id: string;
  readonly required: boolean;
  readonly error: PillionError;
}

const PLACED_AT_ONCE = 64 * KiB;

type Source = Omit<ManifestSource, 'id'>;

/**
 * The servers of a config file, or `undefined` if it is some other kind of file. Throws `MANIFEST_INVALID` only for
 * what is wrong with the file as a whole.
 */
export function readMcpConfig(
  file: { readonly path: string; readonly text: string },
  context: ConfigContext,
): McpConfig | undefined {
  const source = parse(file.path, file.text);
  if (!isRecord(source.value)) return undefined;
  const { userHome = homedir() } = context;
  const project = projectOf(file.path, context.workspaceRoot, userHome);
  const sideFiles = new Set<string>();
  const layout = layoutOf({
    path: file.path,
    value: source.value,
    project,
    userHome,
    readOther(path) {
      sideFiles.add(path);
      const text = readSideFile(path);
      return text?.trim() ? parse(path, text).value : undefined;
    },
  });
  if (!layout) return undefined;

  const servers: ListedServer[] = [];
  const broken: BrokenServer[] = [];
  const disabled: string[] = [];
  const entries = entriesOf(source, layout);
  for (const [name, path] of entries) {
    // One that had to be changed must not take the id of another.
    const isShared = () => [...entries.keys()].some((other) => other !== name && idOf(other) === idOf(name));
    const id = ID_PATTERN.test(name) ? name : idOf(name, isShared());
    const value = valueAt(source.value, path);
    if (isSwitchedOff(value) || layout.isSwitchedOff?.(name)) {
      disabled.push(id);
      continue;
    }
    try {
      servers.push(
        normalizeEntry(value, {
          ...layout,
          id,
          name,
          project,
          userHome,
          folder: dirname(file.path),
          toolRules: rulesForServer(name, layout.toolRules ?? []),
          placeOf: (field) => placeIn(source, [...path, ...field]),
        }),
      );
    } catch (error) {
      if (!(error instanceof PillionError)) throw error;
      broken.push({ id, required: valueAt(value, ['required']) === true, error });
    }
  }
  return { servers, broken, disabled, sideFiles: [...sideFiles] };
}

/** A host's own `{ id, mcp }`. Code has its own variables, so its texts are taken as they are. Throws `INVALID_OPTIONS`. */
export function readInlineEntry(
  id: string,
  mcp: unknown,
  context: ConfigContext,
  path: FieldPath = ['mcp'],
): ListedServer {
  const { workspaceRoot: project, userHome = homedir() } = context;
  const placeOf = (field: FieldPath) => ({ path: [...path, ...field] });
  if (!ID_PATTERN.test(id))
    throw entryError(
      id,
      { path: [...path.slice(0, -1), 'id'] },
      `${quote(id)} is no valid id. Try "${idOf(id)}".`,
    );
  return normalizeEntry(mcp, { id, name: id, syntax: 'none', project, folder: project, userHome, placeOf });
}

function parse(path: string, text: string): Source {
  const file = { path, text, folder: dirname(path) };
  if (path.endsWith('.toml')) return parseTomlSource(file);
  // `~/.claude.json` holds a history too. To place every field of many megabytes would block the host for seconds.
  const value: unknown =
    text.length > PLACED_AT_ONCE ? attempt(() => JSON.parse(text) as unknown) : undefined;
  if (value === undefined) return parseJsonSource(file);
  let placed: Source | undefined;
  const locate = (field: FieldPath) => (placed ??= attempt(() => parseJsonSource(file)))?.locate(field);
  return { file: path, value, locate: (field) => locate(field) ?? FILE_START };
}

/** The path of each entry, by its name. */
function entriesOf(source: Source, { tables }: Layout): Map<string, FieldPath> {
  const entries = new Map<string, FieldPath>();
  for (const path of tables) {
    const table = valueAt(source.value, path) ?? {};
    if (!isRecord(table)) {
      const problem = "Expected an object, with each server's entry under its name.";
      throw manifestError(source.file, [{ ...source.locate(path), path, problem }]);
    }
    for (const [name, value] of Object.entries(table)) {
      // Where JSON allows no comments, people write them as fields.
      const isRemark = !isRecord(value) && (path.length === 0 || /^(?:\/\/|[_$#]|comment)/i.test(name));
      if (path.length === 0 && isRecord(value) && Object.values(value).some(isEntry)) {
        const problem =
          'This holds servers, under a name that no host has for them. Did you mean "mcpServers"?';
        throw manifestError(source.file, [{ ...source.locate([name]), path: [name], problem }]);
      }
      if (!isRemark) entries.set(name, [...path, name]);
    }
  }
  return entries;
}

function isSwitchedOff(entry: unknown): boolean {
  if (!isRecord(entry)) return entry === null;
  return entry.disabled === true || entry.enabled === false || (entry.url === '' && !entry.command);
}

/** Hosts take any name, such as "Brave Search". A hash keeps apart those that would lose what tells them apart. */
export function idOf(name: string, isShared = false): string {
  const plain = name.replace(/[^\w.-]+/g, '_').replace(/^[_.-]+/, '');
  if (ID_PATTERN.test(plain) && !/[^ -~]/.test(name) && !isShared) return plain;
  return `${plain.slice(0, 40) || 'server'}-${hash('sha256', name).slice(0, 6)}`;
}

function placeIn(source: Source, path: FieldPath): Place {
  return {
    get at() {
      return { file: source.file, ...source.locate(path) };
    },
    path,
  };
}
