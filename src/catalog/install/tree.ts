import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { lstat, mkdir, readdir, readlink, realpath, symlink } from 'node:fs/promises';
import { dirname, join, relative, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { ignoreIfGone, isWithin } from '../../storage/paths.js';
import { quote } from '../../manifest/manifest-error.js';
import { Budget, refused, type InstallJob } from './job.js';

/** History, and a file that may hold the author's token or name a program for npm to run. */
const LEFT_BEHIND = new Set(['.git', '.npmrc']);
const LINKED_PACKAGE = /^node_modules\/(?:@[^/]+\/)?[^/]+$/;

export interface Copied {
  /** Of the names, contents, executable bits and links. The same files give the same, from any source. */
  readonly checksum: string;
  readonly warnings: readonly string[];
}

export interface CopyRules {
  /** A local folder may use packages that npm has linked from elsewhere. */
  readonly keepsLinkedPackages: boolean;
  /** A real path that is passed over: the home, should it lie in the source. */
  readonly except?: string;
}

/**
 * Copies an extension from its real folder. Every source passes through here, so that no copy has a link that
 * leaves it, a special file, or a file that others may write.
 */
export async function copyTree(from: string, to: string, rules: CopyRules, job: InstallJob): Promise<Copied> {
  const budget = new Budget();
  const checksum = createHash('sha256');
  const warnings: string[] = [];

  async function copyFolder(prefix: string): Promise<void> {
    await mkdir(join(to, prefix), { mode: 0o755 });
    for (const name of (await readdir(join(from, prefix))).sort()) {
      job.signal?.throwIfAborted();
      const path = prefix + name;
      if (LEFT_BEHIND.has(name) || join(from, path) === rules.except) continue;
      const stats = await lstat(join(from, path));
      budget.spend(path, stats.isFile() ? stats.size : 0);
      if (stats.isDirectory()) await copyFolder(`${path}/`);
      else if (stats.isSymbolicLink()) await copyLink(path);
      else if (stats.isFile()) await copyFile(path, (stats.mode & 0o111) !== 0, stats.size);
    }
  }

  async function copyFile(path: string, isExecutable: boolean, size: number): Promise<void> {
    const hash = createHash('sha256');
    const input = createReadStream(join(from, path), { end: Math.max(size - 1, 0) });
    const output = createWriteStream(join(to, path), { flags: 'wx', mode: isExecutable ? 0o755 : 0o644 });
    await pipeline(
      input.on('data', (chunk) => hash.update(chunk)),
      output,
    );
    checksum.update(`${isExecutable ? 'x' : '-'} ${hash.digest('hex')} ${path}\0`);
  }

  async function copyLink(path: string): Promise<void> {
    const link = join(from, path);
    const real = await realpath(link).catch(ignoreIfGone);
    const isInside = isWithin(real ?? resolve(dirname(link), await readlink(link)), from);
    if (!isInside && !(rules.keepsLinkedPackages && path.startsWith('node_modules/'))) {
      const message = `${quote(path)} is a link that leads out of the extension's folder.`;
      throw refused(message, 'Put the file itself in its place.');
    }
    if (real === undefined) return;
    if (!isInside && LINKED_PACKAGE.test(path)) warnings.push(linkWarning(path, real));
    const target = isInside ? relative(dirname(link), real) || '.' : real;
    await symlink(target, join(to, path));
    checksum.update(`l ${target}\0${path}\0`);
  }

  await copyFolder('');
  return { checksum: `sha256:${checksum.digest('hex')}`, warnings };
}

export function linkWarning(path: string, target: string): string {
  return `${quote(path)} is a link to ${quote(target)}, and changes when that does.`;
}
