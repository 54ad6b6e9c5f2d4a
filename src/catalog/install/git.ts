import { mkdir, mkdtemp, realpath, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { PillionError } from '../../base/errors.js';
import { quote } from '../../manifest/manifest-error.js';
import { ignoreIfGone, removeTree } from '../../storage/paths.js';
import { unpack } from './archive.js';
import { fetchFailed, installLimits, isFailure, refused, type InstallJob } from './job.js';
import { gitEnvironment, runProgram } from './program.js';
import { isGitUrl, isLocal, withoutCredentials, type Wanted } from './source.js';

type Git = (...args: string[]) => Promise<string>;

/** What the repositories of one source share. */
interface Progress {
  submodules: number;
  readonly leftOut: string[];
}

interface Checkout {
  readonly source: string;
  readonly ref: string;
  readonly folder: string;
  /** Its place in the outermost repository, with a slash at the end unless it is that one. */
  readonly prefix: string;
  /** The paths that are needed. None stands for all. */
  readonly paths: readonly string[];
}

const contains = (folder: string, path: string) => `${path}/`.startsWith(`${folder}/`);

/**
 * Writes the files of one commit and of its submodules to `folder`, as a clone would have them. They go through a
 * tarball, which is checked like any other. Nothing is checked out, so no hook runs.
 */
export async function fetchRepository(
  { source, ref = 'HEAD', subfolder }: Wanted,
  folder: string,
  job: InstallJob,
): Promise<{ commit: string; leftOut: string[] }> {
  const progress: Progress = { submodules: 0, leftOut: [] };
  const paths = subfolder === undefined ? [] : [subfolder];
  const commit = await checkOut({ source, ref, folder, prefix: '', paths }, progress, job);
  return { commit, leftOut: progress.leftOut };
}

async function checkOut(checkout: Checkout, progress: Progress, job: InstallJob): Promise<string> {
  const { source, folder, prefix } = checkout;
  const { git, commit, tarball } = await fetchCommit(checkout, job);
  const submodules = await submodulesOf(git, commit);
  const paths = [...checkout.paths];
  const specOf = (path: string) => submodules.find((it) => contains(it.path, path))?.path ?? path;
  const isCovered = (path: string) => paths.length === 0 || paths.some((it) => contains(it, path));
  // What the links of a subfolder lead to is needed too, and may hold further links.
  for (let round = 0; round < installLimits.linkSteps; round++) {
    const listed = paths.length > 0 ? await git('ls-tree', '-z', commit, '--', ...paths.map(specOf)) : '';
    const specs = [...listed.matchAll(/\t([^\0]+)/g)].map(([, path = '']) => path);
    if (paths.length > 0 && specs.length === 0) return mkdir(folder, { recursive: true }).then(() => commit);
    await git('archive', '--format=tar', '--prefix=./', `--output=${tarball}`, commit, '--', ...specs);
    await removeTree(folder);
    const more = (await unpack(tarball, folder, job)).filter((it) => it !== '.' && !isCovered(it));
    if (more.length === 0) break;
    paths.push(...more);
  }

  for (const { path, ref, url } of submodules) {
    const inner = paths.filter((it) => it.startsWith(`${path}/`)).map((it) => it.slice(path.length + 1));
    if (!isCovered(path) && inner.length === 0) continue;
    if (++progress.submodules > installLimits.submodules)
      throw refused(
        `The source has more than ${installLimits.submodules} submodules.`,
        'Name the subfolder of the extension.',
      );
    const place = join(folder, path);
    try {
      if ((await realpath(place).catch(ignoreIfGone)) !== place) throw unusable('its path is not a folder');
      const address = addressOf(url, source);
      job.report('fetch', `Fetching ${withoutCredentials(address)}`);
      const needed = isCovered(path) ? [] : inner;
      await checkOut(
        { source: address, ref, folder: place, prefix: `${prefix}${path}/`, paths: needed },
        progress,
        job,
      );
    } catch (thrown) {
      const holdsExtension = checkout.paths.some((it) => contains(path, it));
      if (holdsExtension || !isFailure(thrown)) throw thrown;
      progress.leftOut.push(`The submodule ${quote(prefix + path)} is left out: ${thrown.message}`);
    }
  }
  return commit;
}

async function fetchCommit({ source, ref }: Checkout, job: InstallJob) {
  const place = await mkdtemp(join(job.staging, 'git-'));
  const repository = join(place, 'repository');
  const run = {
    cwd: place,
    env: { ...gitEnvironment(), GIT_LITERAL_PATHSPECS: '1' },
    doing: `${ref} of ${withoutCredentials(source)} could not be fetched`,
    hint: 'Check the URL, the ref and the subfolder. git may not ask for a password here: use a credential helper or an ssh agent.',
  };
  const config = ['-c', `core.hooksPath=${join(place, 'no-hooks')}`, '-c', 'core.autocrlf=false'];
  const git: Git = (...args) => runProgram('git', [`--git-dir=${repository}`, ...config, ...args], run, job);
  const fetch = (options: string[], ...refs: string[]) =>
    git('fetch', '--quiet', '--no-tags', '--no-recurse-submodules', ...options, '--', source, ...refs);
  const hasTip = () => fetch(['--depth=1'], ref).then(() => true, orFalse);
  const init = async (hash: string) => {
    await removeTree(repository);
    const env = { ...run.env, GIT_DEFAULT_HASH: hash };
    await runProgram('git', ['init', '--quiet', '--bare', '--template=', repository], { ...run, env }, job);
    // These outrank the source's own attributes, which could leave files out, or have git run a filter or gpg.
    await mkdir(join(repository, 'info'), { recursive: true });
    await writeFile(join(repository, 'info', 'attributes'), '* -filter -export-subst -export-ignore\n');
  };

  await init('sha1');
  let revision = 'FETCH_HEAD';
  // git tells why it failed only in words, which change with its version and language. So each remedy is tried.
  if (!(await hasTip())) {
    const isSha256 = /^[\da-f]{64}\t/m.test(await git('ls-remote', '--', source));
    if (isSha256) await init('sha256');
    if (!isSha256 || !(await hasTip())) {
      // A short hash can only be looked up in the history, and a plain web server has no shallow fetch.
      const isHash = /^[\da-f]{7,64}$/i.test(ref);
      await fetch([], ...(isHash ? ['refs/heads/*:refs/heads/*', 'refs/tags/*:refs/tags/*'] : [ref]));
      if (isHash) revision = ref;
    }
  }
  const commit = await git('rev-parse', '--verify', `${revision}^{commit}`);
  return { git, commit, tarball: join(place, 'files.tar') };
}

/** Of `.gitmodules` only paths and addresses are read: it can also name a command. */
async function submodulesOf(git: Git, commit: string) {
  const tree = await git('ls-tree', '-r', '-d', '-z', commit);
  const links = [...tree.matchAll(/(?:^|\0)160000 commit (\w+)\t([^\0]+)/g)];
  if (links.length === 0) return [];
  const listed = await git('config', '--no-includes', '-z', `--blob=${commit}:.gitmodules`, '--list').catch(
    orFalse,
  );
  const settings = [...(listed || '').matchAll(/submodule\.([^\n\0]+)\.(path|url)\n([^\0]*)/g)];
  return links.map(([, ref = '', path = '']) => {
    const name = settings.find(([, , key, value]) => key === 'path' && value === path)?.[1];
    return { path, ref, url: settings.findLast(([, of, key]) => key === 'url' && of === name)?.[3] };
  });
}

/** A repository from elsewhere may not have one from this machine copied into it. */
function addressOf(url: string | undefined, parent: string): string {
  if (url === undefined) throw unusable('.gitmodules gives no address for it');
  let address = url;
  if (/^\.\.?\//.test(url)) {
    address = parent.replace(/\/+$/, '');
    for (const step of url.split('/').filter((it) => it !== '' && it !== '.'))
      address =
        step === '..'
          ? address.replace(/[\\/]?[^\\/:]*$/, '')
          : `${address}${address.endsWith(':') ? '' : '/'}${step}`;
  }
  if (isLocal(address) ? isLocal(parent) : isGitUrl(address)) return address;
  throw unusable(`${quote(withoutCredentials(address))} is not an address that it may name`);
}

function unusable(why: string): PillionError {
  return fetchFailed(`${why}.`, 'Tell the author of the repository.');
}

function orFalse(thrown: unknown): false {
  if (isFailure(thrown)) return false;
  throw thrown;
}
