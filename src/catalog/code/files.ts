import type { Stats } from 'node:fs';
import { open, realpath, stat } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { ignoreIfGone, isWithin, realPathOf } from '../../storage/paths.js';
import type { ExtensionDescriptor } from '../../ports/descriptor.js';
import { listTree } from '../../manifest/digests.js';
import { CODE_FILE, entryFiles, fileSetOf, isByProduct } from '../../manifest/file-set.js';
import { DEFAULT_LIMITS } from '../../manifest/fingerprint.js';
import { listFiles } from '../../manifest/list-files.js';
import type { Settings } from '../settings.js';
import { launchOf } from '../validate.js';
import { moduleAt } from '../../manifest/specifiers.js';
import { importsOf } from './imports.js';

/** What a runtime reads unasked, to decide which code it loads. */
const STEERS_LOADING =
  /^(?:package\.json|[jt]sconfig\.json|deno\.jsonc?|bunfig\.toml|pyvenv\.cfg|\.env(?:\..*)?)$|\.(?:pth|pyc)$/i;
const DATA_FILE = /\.(?:jsonl?|ndjson|txt|md|csv|tsv|ya?ml|xml|dat|lock)$/i;
const IN_PACKAGES = /^(?:.*?\/)??(?:node_modules|site-packages)\//;

export interface CodeFile {
  readonly stats: Stats;
  /** It counts even when it is new. Any other file may be one that the extension has made itself. */
  readonly isCode: boolean;
}

/** Whether a file can run, or decides what does. Its path has forward slashes. */
export function isCode(path: string, stats: Stats): boolean {
  const isProgram =
    stats.isFile() && (stats.mode & 0o111) !== 0 && !DATA_FILE.test(path) && !isByProduct(path);
  return isProgram || CODE_FILE.test(path) || STEERS_LOADING.test(basename(path)) || IN_PACKAGES.test(path);
}

/** The arguments that may name a script of whichever workspace is open. */
export function workspaceScripts(extension: ExtensionDescriptor, settings: Settings): string[] {
  const launch = launchOf(extension, settings);
  if (!launch || launch.cwd === extension.folder) return [];
  // An interpreter needs no file ending. To a program of the extension's own, a plain word means something else.
  const isOwnProgram = isWithin(launch.command, extension.folder);
  return launch.args
    .map((arg) => arg.replace(/^-[^=]*=/, ''))
    .filter((arg) => arg !== '' && !arg.startsWith('-') && !isAbsolute(arg))
    .filter((arg) => !isOwnProgram || CODE_FILE.test(arg));
}

/**
 * By real path, the files by which a repository decides what an extension does: the scripts of the workspace that its
 * command line names, with `ownFolder` all of its folder, and what those import from elsewhere in the workspace.
 */
export async function codeFilesOf(
  extension: ExtensionDescriptor,
  settings: Settings,
  ownFolder: boolean,
): Promise<Map<string, CodeFile>> {
  const { folder, manifestPath, assets = [] } = extension;
  const [workspace, home] = await Promise.all([
    realPathOf(settings.workspaceRoot),
    realPathOf(settings.home),
  ]);
  const files = new Map<string, CodeFile>();
  const visited = new Set<string>();
  const watched = fileSetOf(extension);
  const always = [manifestPath, ...entryFiles(extension), ...assets.map(({ path }) => path)].map((path) =>
    resolve(folder, path),
  );

  async function add(path: string, file: CodeFile): Promise<void> {
    if (files.get(path)?.isCode) return;
    files.set(path, file);
    if (file.stats.isSymbolicLink()) await follow(path);
    else for (const imported of await importsOf(path, file.stats, workspace)) await follow(imported);
  }

  /** What lies outside the workspace is not the repository's. */
  async function follow(path: string): Promise<void> {
    const real = await realpath(path).catch(ignoreIfGone);
    if (real === undefined || visited.has(real) || isWithin(real, home)) return;
    visited.add(real);
    if (isWithin(real, folder) ? !ownFolder : !isWithin(real, workspace)) return;
    const stats = await stat(real);
    if (stats.isFile()) await add(real, { stats, isCode: true });
    else if (real !== workspace && !isWithin(folder, real)) await addFolder(real);
  }

  async function addFolder(root: string): Promise<void> {
    const tree = await listTree(root, (name) => name === '.git');
    for (const [name, stats] of tree) {
      const path = join(root, name);
      if (stats.isDirectory() || isWithin(path, home) !== isWithin(folder, home)) continue;
      if (await isCache(path, name)) continue;
      // `require('./a')` prefers `a` to `a.js`.
      const shadows = ['.js', '.json', '/index.js'].some((ending) => tree.has(name + ending));
      const isNamed = always.some((it) => isWithin(path, it));
      if (isNamed || shadows || stats.isSymbolicLink() || isCode(name, stats))
        await add(path, { stats, isCode: true });
      else if (!isByProduct(name) && (!DATA_FILE.test(name) || root !== folder || watched.includes(name)))
        await add(path, { stats, isCode: false });
    }
  }

  if (extension.isFile) for (const path of await programsOf(extension)) await follow(path);
  else if (ownFolder) await addFolder(folder);
  const launch = ownFolder ? launchOf(extension, settings) : undefined;
  const outright = launch ? [launch.command, ...launch.args].filter((word) => isAbsolute(word)) : [];
  for (const word of [...workspaceScripts(extension, settings), ...outright]) {
    const script = await scriptAt(resolve(workspace, word));
    if (script !== undefined) await follow(script);
  }
  return files;
}

/** Of a config file's servers: their sources, what their entries list, and what tells `npx` or `uvx` where to fetch from. */
async function programsOf({ folder, sources = [], units = [] }: ExtensionDescriptor): Promise<string[]> {
  const listed = await Promise.all(
    units.map(({ files = [] }) => listFiles(folder, fileSetOf({ folder, files }), DEFAULT_LIMITS)),
  );
  const names = [...listed.flat().map(({ path }) => path), '.npmrc', 'uv.toml'];
  return [...sources, ...names.map((name) => join(folder, name))];
}

/** An argument may as well name a folder or a file to work on. */
async function scriptAt(path: string): Promise<string | undefined> {
  const file = await moduleAt(path);
  if (file === undefined) return undefined;
  const name = basename(file);
  return CODE_FILE.test(name) || !(DATA_FILE.test(name) || isByProduct(name)) ? file : undefined;
}

/** Python checks its cache against the source's time, unless the flags in its header say otherwise. */
async function isCache(path: string, name: string): Promise<boolean> {
  if (
    /(?:^|\/)node_modules\/(?:.*\/)?\.(?:cache|vite)\/|(?:^|\/)node_modules\/\.package-lock\.json$/.test(name)
  )
    return true;
  if (basename(dirname(path)) !== '__pycache__' || CODE_FILE.test(name)) return false;
  await using file = await open(path).catch(ignoreIfGone);
  return !file || (await file.read(Buffer.alloc(8), 0, 8, 0)).buffer.readUInt32LE(4) === 0;
}

/** How a consent names a file: from the extension's folder if it lies there, and all of its packages as one. */
export function nameOf(path: string, folder: string): string {
  const name = (isWithin(path, folder) ? relative(folder, path) : path).replaceAll(sep, '/');
  return IN_PACKAGES.exec(name)?.[0] ?? name;
}
