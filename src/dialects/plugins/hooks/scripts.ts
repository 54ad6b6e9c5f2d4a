import { copyFile, mkdir, mkdtemp, readFile, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, extname, join, parse, posix, relative } from 'node:path';
import { CODE_FILE, fileSetOf } from '../../../manifest/file-set.js';
import { listFiles } from '../../../manifest/list-files.js';
import type { Link } from '../../../ports/connector.js';
import type { LaunchSpec } from '../../../ports/format.js';
import { ignoreIfGone, namesIn, removeTree, stampOf, tryStat } from '../../../storage/paths.js';
import { pluginLimits, type Parts } from '../parts.js';

/** The fingerprint has bounded this listing already. */
const UNLIMITED = { files: Infinity, entries: Infinity };
/** What Node looks for in the folders above a script. */
const INHERITED = ['node_modules', 'package.json'];

interface Script {
  readonly content: Buffer;
  readonly mode: number;
  readonly stamp: string;
}

/** The code of a plugin's hooks as its generation found it, so that a rollback and a pinned turn run their own. */
export class Scripts {
  /** By their paths in the plugin. */
  readonly kept = new Map<string, Script>();
  #temporary: string | undefined;
  #copy: Promise<string> | undefined;

  constructor(private readonly link: Link) {}

  async load(): Promise<void> {
    const { extension } = this.link;
    const { hooks } = extension.details as Parts;
    if (!hooks.some(({ action }) => action.type === 'command')) return;
    const files = await listFiles(extension.folder, fileSetOf(extension), UNLIMITED);
    let room = pluginLimits.scriptsBytes;
    for (const { path, stats } of files) {
      const isCode = CODE_FILE.test(path) || (!extname(path) && (stats.mode & 0o100) !== 0);
      if (!isCode || stats.size > room) continue;
      const content = await readFile(join(extension.folder, path)).catch(ignoreIfGone);
      if (content) this.kept.set(path, { content, mode: stats.mode, stamp: stampOf(stats) });
      room -= stats.size;
    }
  }

  /** The plugin's own folder or, while a script there is no longer the one that was kept, a copy. */
  async root(): Promise<string> {
    const { folder } = this.link.extension;
    const intact = [...this.kept].map(async ([path, { content, stamp }]) => {
      const stats = await tryStat(join(folder, path));
      if (!stats?.isFile()) return false;
      return (
        stampOf(stats) === stamp || (await readFile(join(folder, path)).catch(ignoreIfGone))?.equals(content)
      );
    });
    if ((await Promise.all(intact)).every(Boolean)) return folder;
    return (this.#copy ??= this.#makeCopy().catch(async (error: unknown) => {
      await this.#removeCopy();
      this.#copy = undefined;
      throw error;
    }));
  }

  /** What a process must be given to run from the copy. */
  get needs(): Pick<LaunchSpec, 'needs'> {
    return this.link.sandbox && this.#temporary ? { needs: { read: [this.#temporary] } } : {};
  }

  async dispose(): Promise<void> {
    await this.#copy?.catch(() => {});
    await this.#removeCopy();
  }

  async #removeCopy(): Promise<void> {
    if (this.#temporary) await removeTree(this.#temporary).catch(() => {});
  }

  /** All but the scripts are links, so a hook still reads and writes the plugin's own files. */
  async #makeCopy(): Promise<string> {
    const { extension, dataDir, sandbox } = this.link;
    const { folder } = extension;
    // In its data folder, a confined hook could lay a link in the way of these writes.
    const place = (!sandbox && dataDir) || tmpdir();
    const temporary = (this.#temporary = await mkdtemp(join(place, '.scripts-')));
    const copyOf = (path: string) => join(temporary, relative(parse(path).root, path));
    const folders = new Set(['.']);
    for (const [path, { content, mode }] of this.kept) {
      await mkdir(dirname(copyOf(join(folder, path))), { recursive: true });
      await writeFile(copyOf(join(folder, path)), content, { mode });
      for (let at = posix.dirname(path); !folders.has(at); at = posix.dirname(at)) folders.add(at);
    }
    const others: string[] = [];
    for (const at of folders)
      for (const path of (await namesIn(join(folder, at))).map((name) => posix.join(at, name)))
        if (!this.kept.has(path) && !folders.has(path) && !path.endsWith('__pycache__'))
          others.push(join(folder, path));
    for (let at = folder; at !== dirname(at); at = dirname(at))
      others.push(...INHERITED.map((name) => join(dirname(at), name)));
    for (const path of others) {
      const stats = await tryStat(path);
      // Windows lets only administrators link to a file.
      if (stats?.isFile() && process.platform === 'win32') await copyFile(path, copyOf(path));
      else if (stats) await symlink(path, copyOf(path), 'junction');
    }
    return copyOf(folder);
  }
}
