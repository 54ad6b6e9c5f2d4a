import { readdir, realpath, stat } from 'node:fs/promises';
import { dirname, isAbsolute, join } from 'node:path';
import { suggest } from '../../base/suggest.js';
import { ignoreIfGone, isWithin } from '../../storage/paths.js';
import type { Origin } from '../api.js';
import { quote } from '../../manifest/manifest-error.js';
import { fetchFailed, refused, type InstallJob } from './job.js';
import { fetchCommit } from './git.js';
import { packPackage, readPackage } from './npm.js';
import { withoutCredentials, type Wanted } from './source.js';
import { lazy } from '../../base/transient.js';

export interface Fetched {
  /** The real folder of the extension: the user's own, or one in the staging place. */
  readonly folder: string;
  readonly origin: Origin;
}

export async function fetchSource(wanted: Wanted, job: InstallJob): Promise<Fetched> {
  const { type, source, subfolder } = wanted;
  const origin = { ...wanted, source: withoutCredentials(source) };
  if (type === 'folder') return { folder: await enter(source, subfolder), origin };
  if (type === 'link') {
    const folder = await enter(source, subfolder);
    return { folder, origin: { type, source: folder } };
  }

  const { download, unpack } = await lazy(() => import('./archive.js'))();
  job.report('fetch', `Fetching ${origin.source}`);
  let tarball = join(job.staging, 'source.tar');
  let resolved: string | undefined;
  if (type === 'git') resolved = await fetchCommit(wanted, tarball, job);
  else if (type === 'npm') tarball = await packPackage(wanted, job);
  else if (isAbsolute(source)) tarball = source;
  else await download(source, tarball, job);

  job.report('unpack', 'Unpacking');
  const unpacked = join(job.staging, 'unpacked');
  await unpack(tarball, unpacked, job);
  const top = await topOf(unpacked, subfolder);
  if (type === 'npm') {
    const { version } = await readPackage(top);
    resolved = typeof version === 'string' && /^[\w.+-]+$/.test(version) ? version : undefined;
  }
  return { folder: await enter(top, subfolder), origin: { ...origin, resolved } };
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
