import { execFile } from 'node:child_process';
import { cp, mkdir, mkdtemp, readFile, realpath, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

/** A temporary folder with a copy of the extensions, a home and a workspace: all that the example writes to. */
export class Playground {
  static async create() {
    return new Playground(await realpath(await mkdtemp(join(tmpdir(), 'pillion-example-'))));
  }

  constructor(root) {
    this.root = root;
    this.extensions = join(root, 'extensions');
    this.home = join(root, 'home');
    this.workspace = join(root, 'workspace');
  }

  async fill() {
    await cp(join(import.meta.dirname, '../extensions'), this.extensions, { recursive: true });
    for (const folder of ['home', 'workspace', 'node_modules']) await mkdir(join(this.root, folder));
    await this.link('pillion');
  }

  /** In place of `npm install`, so that the copies find a package. */
  async link(name) {
    const path = join(this.root, 'node_modules', name);
    await mkdir(dirname(path), { recursive: true });
    await symlink(dirname(fileURLToPath(import.meta.resolve(`${name}/package.json`))), path, 'junction');
  }

  /** Replaces text in an extension's file, and returns a function that undoes it. */
  async edit(file, from, to) {
    const path = join(this.extensions, file);
    const before = await readFile(path, 'utf8');
    if (!before.includes(from)) throw new Error(`${file} does not contain ${from}`);
    await writeFile(
      path,
      before.replace(from, () => to),
    );
    return () => writeFile(path, before);
  }

  remove() {
    return rm(this.root, { recursive: true, force: true });
  }
}

/**
 * The interpreter behind `python3`, if there is one. Being on PATH is not enough: it may be a version
 * manager's shim that fails, or that works only with variables which a sidecar does not inherit.
 */
export async function findPython(signal) {
  const probe = 'import json, sys; assert sys.version_info >= (3, 6); print(json.dumps(sys.executable))';
  const limits = { signal, timeout: 20_000, killSignal: 'SIGKILL' };
  try {
    const { stdout } = await promisify(execFile)('python3', ['-I', '-B', '-c', probe], limits);
    return JSON.parse(stdout) || undefined;
  } catch {
    signal.throwIfAborted();
    return undefined;
  }
}
