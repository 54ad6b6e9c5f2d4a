import { once } from 'node:events';
import { lstat, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import spawn from 'cross-spawn';
import { exhaustMap, filter, fromEvent, interval, map, merge, NEVER, timer } from 'rxjs';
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
}

/**
 * Runs git or npm with no shell and no terminal to ask on, and resolves to the end of its output. It is killed,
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
  const child = spawn(program, [...args], {
    cwd: run.cwd,
    env: run.env,
    stdio: ['ignore', 'pipe', 'pipe'],
    detached,
    windowsHide: true,
  });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name]?.setEncoding('utf8').on('data', (text: string) => {
      output[name] = shortenStart(output[name] + text, OUTPUT_KEPT);
    });
  }

  let stoppedFor: Error | undefined;
  const watching = reasonsToStop(program, job, failure).subscribe((reason) => {
    stoppedFor ??= reason;
    const { pid } = child;
    // It may just have ended by itself.
    if (pid !== undefined) attempt(() => process.kill(detached ? -pid : pid, 'SIGKILL'));
    child.stdout?.destroy();
    child.stderr?.destroy();
  });
  try {
    const [code] = await once(child, 'close');
    if (stoppedFor) throw stoppedFor;
    if (code !== 0)
      throw failure(output.stderr.trim() || `${program} ended with ${code ?? child.signalCode}.`);
    return output.stdout.trim();
  } catch (thrown) {
    if (!hasCode(thrown, 'ENOENT')) throw thrown;
    throw failure(`the program ${program} was not found.`, `Install ${program}, and put it on PATH.`);
  } finally {
    watching.unsubscribe();
  }
}

function reasonsToStop(program: string, { signal, staging }: InstallJob, failure: (why: string) => Error) {
  const { stepMs, unpackedBytes } = installLimits;
  return merge(
    signal ? fromEvent(signal, 'abort', () => abortError(signal)) : NEVER,
    timer(stepMs).pipe(map(() => failure(`${program} did not finish in ${stepMs / 1000} s.`))),
    interval(SIZE_CHECK_MS).pipe(
      exhaustMap(() => sizeOf(staging)),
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
