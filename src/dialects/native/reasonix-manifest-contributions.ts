import { isAbsolute } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { ASSET_KINDS, cleanPath, findAssets, type ListedPath } from '../../manifest/asset-paths.js';
import type { Asset } from '../../ports/descriptor.js';
import type { ManifestDocument } from '../../manifest/manifest-document.js';
import { quote, type FieldPath } from '../../manifest/manifest-error.js';
import { suggest } from '../../base/suggest.js';
import type { CommandHook, ReasonixManifest } from './reasonix-manifest-schema.js';

type Contributions = NonNullable<ReasonixManifest['contributes']>;

/** One of the two places where a manifest may list contributions. */
interface Section {
  readonly at: FieldPath;
  readonly lists: Contributions;
}

export const sectionsOf = (manifest: ReasonixManifest): Section[] => [
  { at: [], lists: manifest },
  { at: ['contributes'], lists: manifest.contributes ?? {} },
];

const SHELLS = ['auto', 'bash', 'powershell', 'pwsh', 'cmd'];
const REDEFINED = 'The top level defines this too, and differently. Keep one.';

/** Checks what a manifest offers besides its runtime, and finds the files that it names. */
export function readContributions(
  document: ManifestDocument,
  manifest: ReasonixManifest,
  folder: string,
): { assets: Asset[]; warnings: string[] } {
  const sections = sectionsOf(manifest);
  checkHooks(document, sections);
  checkServers(document, manifest);
  return findAssets(document, sections.flatMap(listedPaths), folder);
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

function listedPaths({ at, lists }: Section): ListedPath[] {
  return ASSET_KINDS.flatMap((kind): ListedPath[] => {
    const list = lists[kind] ?? [];
    const isGlob = kind === 'themes';
    if (typeof list === 'string') return [{ kind, isGlob, written: list, field: [...at, kind] }];
    return list.map((entry, index) => ({
      kind,
      isGlob,
      written: typeof entry === 'string' ? entry : (entry.path ?? ''),
      field: [...at, kind, index],
    }));
  }).filter(({ written }) => written.trim() !== '');
}
