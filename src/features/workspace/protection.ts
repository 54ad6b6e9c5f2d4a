import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import { isWithin, realPathOf } from '../../storage/paths.js';
import type { ResolvedPath } from '../../contract/workspace.js';
import { protectedPath } from './errors.js';
import { statIfThere } from './reader.js';

/** With the short names that Windows gives them. Their config and hooks name programs to run. */
const VERSION_CONTROL =
  /^(?:\.(?:git|hg|svn|bzr|jj|sl|pijul|fslckout)|_darcs|_fossil_|(?:git|hg|svn|bzr|jj|sl|pijul)~\d)$/;
/** git takes any folder with these for a repository: a bare one, or one that a `.git` file or link leads to. */
const GIT_FOLDER = ['HEAD', 'objects', 'refs'];
/** What is Pillion's in a home that is the workspace's root as well. */
const IN_HOME =
  /^(?:catalog\.json.*|audit.*\.jsonl.*|checkpoints|data|extensions|installed|inventories|kept|leases|mcp|offers|openclaw|owners|runs|staging|state)$/;

export interface ProtectionOptions {
  /** Where Pillion keeps consent, installed code, state and locks. */
  readonly ownFolders: readonly string[];
  /** Paths from the root that are open all the same, with what is below them. */
  readonly allowProtected: readonly string[];
}

/** Keeps a path from a model or a repository away from the files that decide what runs. */
export class Protection {
  constructor(
    private readonly realRoot: () => Promise<string>,
    private readonly options: ProtectionOptions,
  ) {}

  /** Throws `PROTECTED_PATH`. Both the path as it was given and the place that it leads to count. */
  async assertMayChange(given: string, place: ResolvedPath): Promise<void> {
    const root = await this.realRoot();
    for (const path of new Set([resolve(root, given), place.realPath])) {
      if (!isWithin(path, root) || this.#isAllowed(path, root)) continue;
      if (await this.#isOwn(path, root)) throw protectedPath(given, "Pillion's own files");
      if (await isVersionControl(path, root)) throw protectedPath(given, 'version control');
    }
  }

  /** Pillion's own files hold the state, and so the secrets, of every extension. */
  async assertMayRead({ path, realPath }: ResolvedPath): Promise<void> {
    const root = await this.realRoot();
    if (!this.#isAllowed(realPath, root) && (await this.#isOwn(realPath, root)))
      throw protectedPath(path, "Pillion's own files");
  }

  #isAllowed(path: string, root: string): boolean {
    return this.options.allowProtected.some((allowed) => isWithin(path, resolve(root, allowed)));
  }

  async #isOwn(path: string, root: string): Promise<boolean> {
    const names = namesOf(path, root);
    for (const own of this.options.ownFolders) {
      // The link by which it is reached counts too: without that, a folder could take its place.
      for (const folder of [await realPathOf(own), join(await realPathOf(dirname(own)), basename(own))]) {
        if (!isWithin(folder, root)) continue;
        const isBelow = () => namesOf(folder, root).every((name, index) => name === names[index]);
        if (folder === root ? IN_HOME.test(names[0] ?? '') : isBelow()) return true;
      }
    }
    return false;
  }
}

async function isVersionControl(path: string, root: string): Promise<boolean> {
  if (namesOf(path, root).some((name) => VERSION_CONTROL.test(name))) return true;
  let folder = root;
  for (const next of relative(root, path).split(sep)) {
    // The change that would make a folder one counts too.
    const has = async (name: string) => name === next || !!(await statIfThere(join(folder, name)));
    if ((await Promise.all(GIT_FOLDER.map(has))).every(Boolean)) return true;
    folder = join(folder, next);
  }
  return false;
}

/**
 * Each name as the most lenient file system reads it, since a workspace may be shared with another system. macOS skips
 * invisible characters, and Windows a stream's name and trailing dots and spaces.
 */
function namesOf(path: string, root: string): string[] {
  return relative(root, path)
    .split(/[\\/]/)
    .map((name) =>
      name
        .normalize()
        .toLowerCase()
        .replace(/\p{Cf}|:.*/gsu, '')
        .replace(/(?<![. ])[. ]+$/, ''),
    );
}
