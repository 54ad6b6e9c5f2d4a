// Starting and ending a program where Windows differs. It looks for a bare name in the current folder first, which may
// be a stranger's repository, so no name is left for it to look up.
import { execFile, spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import { statSync } from 'node:fs';
import { basename, delimiter, extname, isAbsolute, join } from 'node:path';
import crossSpawn from 'cross-spawn';
import { attempt } from '../../base/errors.js';

type Options = SpawnOptions & { readonly env: NodeJS.ProcessEnv };

/** With no shell. On Windows cross-spawn runs `.cmd` launchers and shebangs, and quotes their arguments. */
export function spawnProgram(command: string, args: readonly string[], given: Options): ChildProcess {
  const options = { ...given, windowsHide: true };
  if (process.platform !== 'win32') return spawn(command, args, options);
  // cmd has quoting rules of its own: it takes off the outer pair, and reads the rest as it was typed.
  if (command === 'cmd' && args.at(-3) === '/s' && args.at(-2) === '/c')
    return spawn(systemFile('cmd.exe'), [...args.slice(0, -1), `"${args.at(-1)}"`], {
      ...options,
      argv0: 'cmd',
      windowsVerbatimArguments: true,
    });
  const file = basename(command) === command ? findOnPath(command, options.env) : command;
  return file ? crossSpawn(file, args, options) : spawn(systemFile(command), args, options);
}

/** Windows has no groups or signals. What is left if taskkill fails ends with its parent only if that is Node. */
export function killTreeOnWindows(child: ChildProcess): void {
  if (child.pid === undefined || child.exitCode !== null || child.signalCode !== null) return;
  const args = ['/pid', String(child.pid), '/T', '/F'];
  execFile(systemFile('taskkill.exe'), args, { windowsHide: true }, (error) => {
    if (error) child.kill('SIGKILL');
  });
}

const systemFile = (name: string) => join(process.env.SystemRoot ?? 'C:\\Windows', 'System32', name);

function findOnPath(name: string, env: NodeJS.ProcessEnv): string | undefined {
  const listIn = (variable: string) =>
    Object.entries(env)
      .find(([it]) => it.toUpperCase() === variable)?.[1]
      ?.split(delimiter);
  const folders = (listIn('PATH') ?? []).map((it) => it.replaceAll('"', '')).filter((it) => isAbsolute(it));
  const endings = (listIn('PATHEXT') ?? ['.COM', '.EXE', '.BAT', '.CMD']).filter(Boolean);
  const placesOf = (its: string[]) => folders.flatMap((folder) => its.map((it) => join(folder, name + it)));
  // Beside `npm.cmd` lies `npm`, a script for another shell.
  const places = extname(name) ? placesOf(['', ...endings]) : [...placesOf(endings), ...placesOf([''])];
  return places.find((place) => attempt(() => statSync(place, { throwIfNoEntry: false }))?.isFile());
}
