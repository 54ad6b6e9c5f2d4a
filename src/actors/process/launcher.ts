import type { ChildProcess } from 'node:child_process';
import { constants } from 'node:os';
import { PassThrough, type Duplex, type Readable, type Writable } from 'node:stream';
import type { ProcessExit } from '../../ports/connector.js';
import type { LaunchSpec } from '../../ports/format.js';
import { signalGroup, signalMembers, sweepGroup } from './process-group.js';
import { killTreeOnWindows, spawnProgram } from './spawn.js';
import { Watchdog } from './watchdog.js';
import type { PillionError } from '../../base/errors.js';

/** How a process is started. A host supplies its own for Electron, a container or a fake. */
export type Launcher = (spec: LaunchSpec) => SidecarProcess;

export interface SidecarProcess {
  readonly pid?: number;
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** Resolves when the process and all that it started are gone. It never rejects. */
  readonly exited: Promise<ProcessExit>;
  /** It was given the spec's `sandboxInputs`. Only the default launcher does that. */
  readonly isConfined?: boolean;
  /** Signals the process and all that it started. */
  kill(signal: 'SIGTERM' | 'SIGKILL'): void;
  /** Takes the host's listener for trouble that the process survives. */
  onWarning?(listener: (error: PillionError) => void): void;
}

export type { ProcessExit };

/** The default launcher. A launcher that only changes the command line can wrap it. */
export function createProcessLauncher(platform: NodeJS.Platform = process.platform): Launcher {
  if (platform === 'win32') return launchOnWindows;
  const watchdog = new Watchdog();
  return (spec) => launchInGroup(spec, watchdog);
}

function launchInGroup(spec: LaunchSpec, watchdog: Watchdog): SidecarProcess {
  const child = spawnPiped(spec, true);
  const group = child.pid;
  const isConfined = spec.sandboxInputs !== undefined;
  if (group === undefined) return { ...pipesOf(child), isConfined, exited: exitOf(child), kill() {} };

  let warn: ((error: PillionError) => void) | undefined;
  watchdog.add(group, (error) => warn?.(error));
  const init = spec.sandboxInputs && attend(child, spec.sandboxInputs);
  let swept = false;
  const exited = exitOf(child).then(async (exit) => {
    await sweepGroup(group, init?.pid);
    swept = true;
    await watchdog.remove(group);
    return isConfined ? exitWithin(exit) : exit;
  });
  // Once the group is gone its number may be someone else's.
  return {
    ...pipesOf(child),
    pid: group,
    isConfined,
    exited,
    onWarning: (listener) => (warn = listener),
    kill(signal) {
      if (swept) return;
      // bubblewrap leads the group. It would die of SIGTERM at once, and the sweep would cut the shutdown short.
      if (isConfined && signal === 'SIGTERM') signalMembers(group, signal);
      else signalGroup(group, signal);
    },
  };
}

/** Gives bubblewrap its inputs. On the pipe after those, it soon names the sandbox's init. */
function attend({ stdio }: ChildProcess, inputs: readonly Uint8Array[]): { readonly pid?: number } {
  const pipes = stdio.slice(3).map((pipe) => (pipe as Duplex).on('error', () => {}));
  for (const [index, bytes] of inputs.entries()) pipes[index]!.end(bytes, () => pipes[index]!.destroy());
  let info = '';
  pipes.at(-1)!.on('data', (chunk: Buffer) => (info += chunk.toString()));
  return {
    get pid() {
      return Number(/"child-pid": *(\d+)\D/.exec(info)?.[1]) || undefined;
    },
  };
}

/** bubblewrap reports a signal as a shell does, by 128 plus its number. */
function exitWithin(exit: ProcessExit): ProcessExit {
  const [signal] = Object.entries(constants.signals).find(([, number]) => number + 128 === exit.code) ?? [];
  return signal ? { code: null, signal } : exit;
}

/** Node puts a child that is not detached in a job that ends with the host. */
function launchOnWindows(spec: LaunchSpec): SidecarProcess {
  const child = spawnPiped(spec, false);
  return { ...pipesOf(child), pid: child.pid, exited: exitOf(child), kill: () => killTreeOnWindows(child) };
}

function spawnPiped({ command, args, cwd, env, sandboxInputs }: LaunchSpec, detached: boolean): ChildProcess {
  const stdio = Array<'pipe'>(sandboxInputs ? 4 + sandboxInputs.length : 3).fill('pipe');
  return spawnProgram(command, args, { cwd, env, detached, stdio });
}

/** Out of file descriptors, Node gives a child no pipes and reports the error later. */
function pipesOf({ stdin, stdout, stderr }: ChildProcess) {
  return {
    stdin: stdin ?? new PassThrough(),
    stdout: stdout ?? new PassThrough().end(),
    stderr: stderr ?? new PassThrough().end(),
  };
}

function exitOf(child: ChildProcess): Promise<ProcessExit> {
  return new Promise((resolve) => {
    child.on('exit', (code, signal) => resolve({ code, signal }));
    child.on('error', (error) => resolve({ error }));
  });
}
