import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream, type Stats } from 'node:fs';
import { lstat, mkdir, readdir, readlink, realpath, stat, symlink } from 'node:fs/promises';
import { dirname, join, relative, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { ignoreIfGone, isWithin } from '../../storage/paths.js';
import { quote } from '../../manifest/manifest-error.js';
import { isInterpreterLink } from '../../manifest/python-environment.js';
import { Budget, refused, type InstallJob } from './job.js';
import { listOf } from './undone.js';

const LFS_POINTER = /^version https:\/\/git-lfs\.github\.com\/spec\/v1\r?\n[^]*^oid sha256:/m;
const LFS_POINTER_BYTES = 1024;
/** Why a file is not in the copy. `.npmrc` may hold the author's token, or name a program for npm to run. */
const LEFT_OUT = {
  lfs: 'The content of these files is in Git LFS, and is left out',
  npmrc: 'These files are left out, since npm has only your own settings',
  dangling: 'These links lead nowhere, and are left out',
  special: 'These are pipes, sockets or devices, and are left out',
};
const LINKED_PACKAGE = /^node_modules\/(?:@[^/]+\/)?[^/]+$/;

export interface Copied {
  /** Of the names, contents, executable bits and links. The same files give the same, from any source. */
  readonly checksum: string;
  readonly warnings: readonly string[];
  readonly undone: readonly string[];
}

export interface CopyRules {
  /** A local folder may use packages that npm has linked from elsewhere, and the Python of this machine. */
  readonly isLocal: boolean;
  /** The source in which the folder lies. What a link leads to there is copied in the link's place. */
  readonly root: string;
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
  const leftOut = new Map<keyof typeof LEFT_OUT, string[]>();
  function leaveOut(why: keyof typeof LEFT_OUT, path: string): void {
    if (!leftOut.has(why)) leftOut.set(why, []);
    leftOut.get(why)?.push(path);
  }

  async function copyEntry(path: string, stats: Stats): Promise<void> {
    job.signal?.throwIfAborted();
    budget.spend(path, stats.isFile() ? stats.size : 0);
    if (stats.isDirectory()) await copyFolder(`${path}/`);
    else if (stats.isSymbolicLink()) await copyLink(path);
    else if (stats.isFile()) await copyFile(path, (stats.mode & 0o111) !== 0, stats.size);
    else leaveOut('special', path);
  }

  async function copyFolder(prefix: string): Promise<void> {
    await mkdir(join(to, prefix), { mode: 0o755 });
    for (const name of (await readdir(join(from, prefix))).sort()) {
      const path = prefix + name;
      if (name === '.git' || join(from, path) === rules.except) continue;
      if (name !== '.npmrc') await copyEntry(path, await lstat(join(from, path)));
      else if (!path.includes('node_modules/')) leaveOut('npmrc', path);
    }
  }

  async function copyFile(path: string, isExecutable: boolean, size: number): Promise<void> {
    const hash = createHash('sha256');
    const input = createReadStream(join(from, path), { end: Math.max(size - 1, 0) });
    const output = createWriteStream(join(to, path), { flags: 'wx', mode: isExecutable ? 0o755 : 0o644 });
    input.on('data', (chunk) => {
      hash.update(chunk);
      if (size < LFS_POINTER_BYTES && LFS_POINTER.exec(chunk.toString())?.index === 0) leaveOut('lfs', path);
    });
    await pipeline(input, output);
    checksum.update(`${isExecutable ? 'x' : '-'} ${hash.digest('hex')} ${path}\0`);
  }

  async function copyLink(path: string): Promise<void> {
    const link = join(from, path);
    const real = await realpath(link).catch(ignoreIfGone);
    const meant = real ?? resolve(await realpath(dirname(link)), await readlink(link));
    const isInside = isWithin(meant, from);
    const isPython = isInterpreterLink(link, meant);
    const isKept = isInside || (rules.isLocal && (isPython || path.startsWith('node_modules/')));
    if (!isKept && (!isWithin(meant, rules.root) || isWithin(from, meant))) {
      const message = `${quote(path)} is a link that leads out of the extension's folder.`;
      throw refused(message, 'Put the file itself in its place.');
    }
    if (real === undefined) return isPython ? undefined : leaveOut('dangling', path);
    if (!isKept) return copyEntry(path, await stat(real));
    if (!isInside && LINKED_PACKAGE.test(path)) warnings.push(linkWarning(path, real));
    const target = isInside ? relative(dirname(link), real) || '.' : real;
    await symlink(target, join(to, path));
    checksum.update(`l ${target}\0${path}\0`);
  }

  await copyFolder('');
  const undone = [...leftOut].map(([why, paths]) => `${LEFT_OUT[why]}: ${listOf(paths)}.`);
  return { checksum: `sha256:${checksum.digest('hex')}`, warnings, undone };
}

export function linkWarning(path: string, target: string): string {
  return `${quote(path)} is a link to ${quote(target)}, and changes when that does.`;
}
