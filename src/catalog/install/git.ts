import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { PillionError } from '../../base/errors.js';
import type { InstallJob } from './job.js';
import { runProgram } from './program.js';
import { withoutCredentials, type Wanted } from './source.js';

/** Inside a git hook these are set, and would point git at the user's own repository. */
const NAMES_A_REPOSITORY =
  /^GIT_(?:DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|SHALLOW_FILE|(?:ALTERNATE_)?OBJECT_DIRECTOR(?:Y|IES))$/;

/** For git, and for npm, which runs it. */
export function gitEnvironment(): NodeJS.ProcessEnv {
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !NAMES_A_REPOSITORY.test(name))),
    GIT_ALLOW_PROTOCOL: 'file:git:http:https:ssh',
    GIT_TERMINAL_PROMPT: '0',
    GIT_ASKPASS: '',
    SSH_ASKPASS_REQUIRE: 'never',
    GCM_INTERACTIVE: 'never',
  };
}

/**
 * Fetches one commit and writes it as a tarball, which is then checked like any other. Nothing is checked out, so
 * no hook runs and no submodule is followed. Resolves to the commit.
 */
export async function fetchCommit(
  { source, ref = 'HEAD', subfolder }: Wanted,
  tarball: string,
  job: InstallJob,
): Promise<string> {
  const repository = join(job.staging, 'repository');
  const run = {
    cwd: job.staging,
    env: { ...gitEnvironment(), GIT_LITERAL_PATHSPECS: '1' },
    doing: `${ref} of ${withoutCredentials(source)} could not be fetched`,
    hint: 'Check the URL, the ref and the subfolder. git may not ask for a password here: use a credential helper or an ssh agent.',
  };
  const config = ['-c', `core.hooksPath=${join(job.staging, 'no-hooks')}`, '-c', 'core.autocrlf=false'];
  const git = (...args: string[]) =>
    runProgram('git', [`--git-dir=${repository}`, ...config, ...args], run, job);
  const fetch = (options: string[], ...refs: string[]) =>
    git('fetch', '--quiet', '--no-tags', '--no-recurse-submodules', ...options, '--', source, ...refs);

  await git('init', '--quiet', '--bare', '--template=');
  // These outrank the source's own attributes, which could have git run a filter, or gpg for a placeholder.
  await mkdir(join(repository, 'info'), { recursive: true });
  await writeFile(join(repository, 'info', 'attributes'), '* -filter -export-subst\n');
  let revision = 'FETCH_HEAD';
  try {
    await fetch(['--depth=1'], ref);
  } catch (thrown) {
    // A short hash can only be looked up in the history, and a plain web server has no shallow fetch.
    const isHash = /^[\da-f]{7,64}$/i.test(ref);
    if (!(thrown instanceof PillionError) || thrown.code !== 'INSTALL_FAILED') throw thrown;
    if (!isHash && !thrown.message.includes('shallow')) throw thrown;
    await fetch([], ...(isHash ? ['refs/heads/*:refs/heads/*', 'refs/tags/*:refs/tags/*'] : [ref]));
    if (isHash) revision = ref;
  }
  const commit = await git('rev-parse', '--verify', `${revision}^{commit}`);
  const paths = subfolder === undefined ? [] : [subfolder];
  await git('archive', '--format=tar', '--prefix=repository/', `--output=${tarball}`, commit, '--', ...paths);
  return commit;
}
