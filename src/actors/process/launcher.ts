import type { ChildProcess } from 'node:child_process';
import { PassThrough, type Readable, type Writable } from 'node:stream';
import type { ProcessExit } from '../../ports/connector.js';
import type { LaunchSpec } from '../../ports/format.js';
import { signalGroup, sweepGroup } from './process-group.js';
import { killTreeOnWindows, spawnProgram } from './spawn.js';
import { Watchdog } from './watchdog.js';
import type { PillionError } from '../../base/errors.js';

/** How a process is started. A host supplies its own for Electron, a sandbox or a fake. */
export type Launcher = (spec: LaunchSpec) => SidecarProcess;

export interface SidecarProcess {
  readonly pid?: number;
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** Resolves when the process and all that it started are gone. It never rejects. */
  readonly exited: Promise<ProcessExit>;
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
  if (group === undefined) return { ...pipesOf(child), exited: exitOf(child), kill() {} };

  let warn: ((error: PillionError) => void) | undefined;
  watchdog.add(group, (error) => warn?.(error));
  let swept = false;
  const exited = exitOf(child).then(async (exit) => {
    await sweepGroup(group);
    swept = true;
    await watchdog.remove(group);
    return exit;
  });
  // Once the group is gone its number may be someone else's.
  return {
    ...pipesOf(child),
    pid: group,
    exited,
    onWarning: (listener) => (warn = listener),
    kill(signal) {
      if (!swept) signalGroup(group, signal);
    },
  };
}

/** Node puts a child that is not detached in a job that ends with the host. */
function launchOnWindows(spec: LaunchSpec): SidecarProcess {
  const child = spawnPiped(spec, false);
  return { ...pipesOf(child), pid: child.pid, exited: exitOf(child), kill: () => killTreeOnWindows(child) };
}

function spawnPiped({ command, args, cwd, env }: LaunchSpec, detached: boolean): ChildProcess {
  return spawnProgram(command, args, { cwd, env, detached, stdio: 'pipe' });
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
