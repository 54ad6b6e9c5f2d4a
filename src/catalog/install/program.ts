import { once } from 'node:events';
import { lstat, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { exhaustMap, filter, fromEvent, interval, map, merge, NEVER, timer } from 'rxjs';
import { killTreeOnWindows, spawnProgram } from '../../actors/process/spawn.js';
import { abortError, attempt } from '../../base/errors.js';
import { formatBytes } from '../../base/limits.js';
import { shortenStart } from '../../base/shorten.js';
import { hasCode } from '../../storage/storage-error.js';
import { fetchFailed, installLimits, type InstallJob } from './job.js';

const OUTPUT_KEPT = 2_000;
const SIZE_CHECK_MS = 1_000;

export interface Run {
  readonly cwd: string;
  readonly env: NodeJS.ProcessEnv;
  /** The first words of the error, should it fail. */
  readonly doing: string;
  readonly hint: string;
  /** The folder that it fills, if not the staging place. */
  readonly writes?: string;
}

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
 * Runs git, npm or Python with no shell and no terminal to ask on, and resolves to its output. It is killed,
 * with all that it started, on an abort, or when it takes too long or fills the staging place.
 * execa, in its releases for Node 20, would kill the program alone.
 */
export async function runProgram(
  program: string,
  args: readonly string[],
  run: Run,
  job: InstallJob,
): Promise<string> {
  const { signal } = job;
  if (signal?.aborted) throw abortError(signal);
  const failure = (why: string, hint = run.hint) => fetchFailed(`${run.doing}: ${why}`, hint);
  const detached = process.platform !== 'win32';
  const child = spawnProgram(program, args, {
    cwd: run.cwd,
    env: run.env,
    stdio: ['ignore', 'pipe', 'pipe'],
    detached,
  });
  const output = { stdout: '', stderr: '' };
  child.stderr?.setEncoding('utf8').on('data', (text: string) => {
    output.stderr = shortenStart(output.stderr + text, OUTPUT_KEPT);
  });
  child.stdout?.setEncoding('utf8').on('data', (text: string) => {
    if (output.stdout.length <= installLimits.outputBytes) output.stdout += text;
  });

  let stoppedFor: Error | undefined;
  const watching = reasonsToStop(program, run.writes ?? job.staging, job, failure).subscribe((reason) => {
    stoppedFor ??= reason;
    const { pid } = child;
    if (!detached) killTreeOnWindows(child);
    // It may just have ended by itself.
    else if (pid !== undefined) attempt(() => process.kill(-pid, 'SIGKILL'));
    child.stdout?.destroy();
    child.stderr?.destroy();
  });
  try {
    const [code] = await once(child, 'close');
    if (stoppedFor) throw stoppedFor;
    if (code !== 0)
      throw failure(output.stderr.trim() || `${program} ended with ${code ?? child.signalCode}.`);
    if (output.stdout.length > installLimits.outputBytes)
      throw failure(`${program} printed more than ${formatBytes(installLimits.outputBytes)}.`);
    return output.stdout.trim();
  } catch (thrown) {
    if (!hasCode(thrown, 'ENOENT')) throw thrown;
    throw failure(`the program ${program} was not found.`, `Install ${program}, and put it on PATH.`);
  } finally {
    watching.unsubscribe();
  }
}

function reasonsToStop(
  program: string,
  folder: string,
  { signal }: InstallJob,
  failure: (why: string) => Error,
) {
  const { stepMs, unpackedBytes } = installLimits;
  return merge(
    signal ? fromEvent(signal, 'abort', () => abortError(signal)) : NEVER,
    timer(stepMs).pipe(map(() => failure(`${program} did not finish in ${stepMs / 1000} s.`))),
    interval(SIZE_CHECK_MS).pipe(
      exhaustMap(() => sizeOf(folder)),
      filter((size) => size > unpackedBytes),
      map(() => failure(`it is over ${formatBytes(unpackedBytes)}.`)),
    ),
  );
}

/** Of a folder that is being written: what vanishes counts for nothing. */
async function sizeOf(path: string): Promise<number> {
  const stats = await lstat(path).catch(() => undefined);
  if (!stats?.isDirectory()) return stats?.size ?? 0;
  let total = 0;
  for (const name of await readdir(path).catch(() => [])) total += await sizeOf(join(path, name));
  return total;
}
