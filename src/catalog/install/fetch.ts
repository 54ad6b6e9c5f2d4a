import { readdir, realpath, stat } from 'node:fs/promises';
import { dirname, isAbsolute, join } from 'node:path';
import { suggest } from '../../base/suggest.js';
import { ignoreIfGone, isWithin } from '../../storage/paths.js';
import type { Origin } from '../api.js';
import { quote } from '../../manifest/manifest-error.js';
import { fetchFailed, refused, type InstallJob } from './job.js';
import { download, unpack } from './archive.js';
import { fetchRepository } from './git.js';
import { packPackage } from './npm.js';
import { readPackage } from './package.js';
import { withoutCredentials, type Wanted } from './source.js';

export interface Fetched {
  /** The real folder of the extension: the user's own, or one in the staging place. */
  readonly folder: string;
  /** The whole source, in which that lies. */
  readonly root: string;
  readonly origin: Origin;
  /** What belongs to it and could not be had, a sentence each. */
  readonly leftOut: readonly string[];
}

export async function fetchSource(wanted: Wanted, job: InstallJob): Promise<Fetched> {
  const { type, source, subfolder } = wanted;
  const origin = { ...wanted, source: withoutCredentials(source) };
  const within = async (root: string) => ({
    folder: await enter(root, subfolder),
    root: await realpath(root),
    leftOut: [],
  });
  if (type === 'folder') return { ...(await within(source)), origin };
  if (type === 'link') {
    const found = await within(source);
    return { ...found, origin: { type, source: found.folder } };
  }

  job.report('fetch', `Fetching ${origin.source}`);
  const unpacked = join(job.staging, 'unpacked');
  if (type === 'git') {
    const { commit, leftOut } = await fetchRepository(wanted, unpacked, job);
    job.report('unpack', 'Unpacking');
    return { ...(await within(unpacked)), origin: { ...origin, resolved: commit }, leftOut };
  }
  let tarball = join(job.staging, 'source.tar');
  if (type === 'npm') tarball = await packPackage(wanted, job);
  else if (isAbsolute(source)) tarball = source;
  else await download(source, tarball, job);

  job.report('unpack', 'Unpacking');
  await unpack(tarball, unpacked, job);
  const top = await topOf(unpacked, subfolder);
  const { version } = type === 'npm' ? await readPackage(top) : {};
  const resolved = typeof version === 'string' && /^[\w.+-]+$/.test(version) ? version : undefined;
  return { ...(await within(top)), origin: { ...origin, resolved } };
}

/** Most archives wrap all in one folder, such as `package`. */
async function topOf(unpacked: string, subfolder: string | undefined): Promise<string> {
  const entries = await readdir(unpacked, { withFileTypes: true });
  const [only, ...others] = entries.filter(({ name }) => !name.startsWith('._'));
  if (!only?.isDirectory() || others.length > 0) return unpacked;
  const top = join(unpacked, only.name);
  const has = (folder: string) => stat(join(folder, subfolder ?? '')).catch(ignoreIfGone);
  return !(await has(top)) && (await has(unpacked)) ? unpacked : top;
}

async function enter(given: string, subfolder = ''): Promise<string> {
  const root = await realpath(given).catch(ignoreIfGone);
  if (root === undefined) throw fetchFailed(`Nothing is at ${given}.`, 'Install it from where it is now.');
  const folder = await realpath(join(root, subfolder)).catch(ignoreIfGone);
  if (folder === undefined) {
    const beside = await readdir(dirname(join(root, subfolder))).catch(() => []);
    const advice = suggest(subfolder.replace(/.*\//, ''), beside);
    throw refused(
      `The source has no subfolder ${quote(subfolder)}. ${advice}`,
      'Check the subfolder and the ref.',
    );
  }
  if (isWithin(folder, root)) return folder;
  throw refused(
    `The subfolder ${quote(subfolder)} is a link that leads out of the source.`,
    'Name the folder itself.',
  );
}
