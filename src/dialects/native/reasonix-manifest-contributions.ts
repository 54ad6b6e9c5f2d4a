import { readdirSync, realpathSync, statSync } from 'node:fs';
import { isAbsolute, join, posix } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import picomatch from 'picomatch';
import type { Asset } from '../../catalog/descriptor.js';
import { isWithin } from '../../catalog/list-files.js';
import type { ManifestDocument } from '../../catalog/manifest-document.js';
import { quote, type FieldPath } from '../../catalog/manifest-error.js';
import { suggest } from '../../protocol/suggest.js';
import type { CommandHook, ReasonixManifest } from './reasonix-manifest-schema.js';

type Contributions = NonNullable<ReasonixManifest['contributes']>;

/** One of the two places where a manifest may list contributions. */
interface Section {
  readonly at: FieldPath;
  readonly lists: Contributions;
}

interface ListedPath {
  readonly kind: string;
  readonly written: string;
  readonly field: FieldPath;
}

const ASSET_KINDS = ['skills', 'agents', 'commands', 'prompts', 'themes'] as const;
const SHELLS = ['auto', 'bash', 'powershell', 'pwsh', 'cmd'];
const REDEFINED = 'The top level defines this too, and differently. Keep one.';

/** Checks what a manifest offers besides its runtime, and finds the files that it names. */
export function readContributions(
  document: ManifestDocument,
  manifest: ReasonixManifest,
  folder: string,
): { assets: Asset[]; warnings: string[] } {
  const sections: Section[] = [
    { at: [], lists: manifest },
    { at: ['contributes'], lists: manifest.contributes ?? {} },
  ];
  checkHooks(document, sections);
  checkServers(document, manifest);

  const warnings = sections.flatMap(({ at, lists }) =>
    (['hooks', 'mcpServers'] as const)
      .filter((field) => Object.keys(lists[field] ?? {}).length > 0)
      .map((field) => `${document.where([...at, field])}: These are not run by this host.`),
  );
  const assets = new Map<string, Asset>();
  for (const listed of sections.flatMap(listedPaths)) {
    const paths = findPaths(document, listed, folder);
    if (paths.length === 0)
      warnings.push(`${document.where(listed.field)}: Nothing is at ${quote(listed.written)}.`);
    for (const path of paths) assets.set(`${listed.kind} ${path}`, { kind: listed.kind, path });
  }
  return { assets: [...assets].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, asset]) => asset), warnings };
}

function checkServers(document: ManifestDocument, { mcpServers, contributes }: ReasonixManifest): void {
  const servers = new Map(Object.entries(mcpServers ?? {}));
  for (const [name, server] of Object.entries(contributes?.mcpServers ?? {})) {
    if (servers.has(name) && !isDeepStrictEqual(servers.get(name), server)) {
      throw document.error(['contributes', 'mcpServers', name], REDEFINED);
    }
  }
}

/** Two hooks are the same one when they run the same thing on the same event. */
function checkHooks(document: ManifestDocument, sections: readonly Section[]): void {
  const atRoot = new Map<string, unknown>();
  for (const { at, lists } of sections) {
    for (const [event, hooks] of Object.entries(lists.hooks ?? {})) {
      for (const [index, hook] of hooks.entries()) {
        if (!hook.command && !hook.contextFile) continue;
        const field = [...at, 'hooks', event, index];
        checkHook(document, hook, field);
        const identity = JSON.stringify([event, hook.command || '', hook.contextFile || '']);
        if (at.length === 0) atRoot.set(identity, hook);
        else if (!isDeepStrictEqual(atRoot.get(identity) ?? hook, hook))
          throw document.error(field, REDEFINED);
      }
    }
  }
}

function checkHook(document: ManifestDocument, hook: CommandHook, field: FieldPath): void {
  if (hook.shell && !SHELLS.includes(hook.shell.toLowerCase())) {
    throw document.error(
      [...field, 'shell'],
      `Unknown shell ${quote(hook.shell)}. ${suggest(hook.shell, SHELLS)}`,
    );
  }
  const paths = {
    command: hook.shellCommand || hook.shell ? '' : hook.command,
    contextFile: hook.contextFile,
    cwd: hook.cwd,
  };
  for (const [key, path] of Object.entries(paths)) {
    if (path && (key === 'contextFile' || !isAbsolute(path))) cleanPath(document, path, [...field, key]);
  }
}

function cleanPath(document: ManifestDocument, written: string, field: FieldPath): string {
  const clean = posix.normalize(written.trim().replaceAll('\\', '/')).replace(/(?<=.)\/$/, '');
  if (!/^(?:\/|[a-z]:|\.\.(?:\/|$))/i.test(clean)) return clean;
  throw document.error(
    field,
    `${quote(written)} must be a relative path that stays inside the extension's folder.`,
  );
}

function listedPaths({ at, lists }: Section): ListedPath[] {
  return ASSET_KINDS.flatMap((kind): ListedPath[] => {
    const list = lists[kind] ?? [];
    if (typeof list === 'string') return [{ kind, written: list, field: [...at, kind] }];
    return list.map((entry, index) => ({
      kind,
      written: typeof entry === 'string' ? entry : (entry.path ?? ''),
      field: [...at, kind, index],
    }));
  }).filter(({ written }) => written.trim() !== '');
}

function findPaths(
  document: ManifestDocument,
  { kind, written, field }: ListedPath,
  folder: string,
): string[] {
  const clean = cleanPath(document, written, field);
  if (kind === 'themes' && /\[[^\]]*$/.test(clean))
    throw document.error(field, 'This glob has a "[" with no "]".');
  return (kind === 'themes' ? expand(folder, clean) : [join(folder, clean)]).filter((path) => {
    const found = unlessMissing(() => ({ real: realpathSync(path), stats: statSync(path) }));
    if (found && !isWithin(found.real, realpathSync(folder))) {
      throw document.error(field, `${quote(written)} leads out of the extension's folder through a link.`);
    }
    if (found && kind === 'themes' && !found.stats.isFile()) {
      throw document.error(field, `A theme must be a regular file, and ${quote(path)} is not.`);
    }
    return found !== undefined;
  });
}

/** A wildcard stands for part of one name, never for several folders. */
function expand(folder: string, glob: string): string[] {
  let paths = [folder];
  for (const step of glob.split('/')) {
    const matches =
      /[*?[]/.test(step) && picomatch(step, { dot: true, nobrace: true, noextglob: true, nonegate: true });
    paths = paths.flatMap((parent) => {
      const names = matches
        ? (unlessMissing(() => readdirSync(parent)) ?? []).filter((name) => matches(name))
        : [step];
      return names.map((name) => join(parent, name));
    });
  }
  return paths;
}

/** A path that the host cannot reach is as good as missing, which is only a warning. */
function unlessMissing<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}
