import { lstat, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import spawn from 'cross-spawn';
import { abortError } from '../../base/errors.js';
import { formatBytes } from '../../base/limits.js';
import { shortenStart } from '../../base/shorten.js';
import { onAbort } from '../../base/signals.js';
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
  let hasEnded = false;
  const stop = (reason: Error) => {
    if (hasEnded || child.pid === undefined) return;
    stoppedFor ??= reason;
    try {
      process.kill(detached ? -child.pid : child.pid, 'SIGKILL');
    } catch {
      // It has just ended by itself.
    }
    child.stdout?.destroy();
    child.stderr?.destroy();
  };
  const { stepMs, unpackedBytes } = installLimits;
  const deadline = setTimeout(
    () => stop(failure(`${program} did not finish in ${stepMs / 1000} s.`)),
    stepMs,
  );
  const checkSize = async () => {
    if ((await sizeOf(job.staging)) > unpackedBytes)
      stop(failure(`it is over ${formatBytes(unpackedBytes)}.`));
    if (!hasEnded) meter.refresh();
  };
  const meter = setTimeout(() => void checkSize(), SIZE_CHECK_MS);
  const unlisten = signal && onAbort(signal, () => stop(abortError(signal)));

  try {
    const code = await new Promise<number | null>((resolve, reject) =>
      child.on('close', resolve).on('error', reject),
    );
    if (stoppedFor) throw stoppedFor;
    if (code !== 0)
      throw failure(output.stderr.trim() || `${program} ended with ${code ?? child.signalCode}.`);
    return output.stdout.trim();
  } catch (thrown) {
    if (!hasCode(thrown, 'ENOENT')) throw thrown;
    throw failure(`the program ${program} was not found.`, `Install ${program}, and put it on PATH.`);
  } finally {
    hasEnded = true;
    clearTimeout(deadline);
    clearTimeout(meter);
    unlisten?.();
  }
}

/** Of a folder that is being written: what vanishes counts for nothing. */
async function sizeOf(path: string): Promise<number> {
  const stats = await lstat(path).catch(() => undefined);
  if (!stats?.isDirectory()) return stats?.size ?? 0;
  let total = 0;
  for (const name of await readdir(path).catch(() => [])) total += await sizeOf(join(path, name));
  return total;
}
