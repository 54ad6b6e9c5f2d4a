// The system says ENOENT or EACCES for a dozen mistakes. This looks at the files to tell which, and runs nothing.
import {
  accessSync,
  closeSync,
  constants,
  existsSync,
  lstatSync,
  openSync,
  readSync,
  statSync,
} from 'node:fs';
import { basename, delimiter, resolve } from 'node:path';
import { attempt } from '../base/errors.js';
import { exceedsBytes, formatBytes, KiB } from '../base/limits.js';
import type { LaunchSpec } from '../ports/format.js';
import { quote, quoteWhole } from './manifest-error.js';

export interface LaunchFault {
  readonly problem: string;
  readonly hint: string;
}

/** As much of a #! line as Linux reads. */
const HEAD_BYTES = 256;
/** The most that Linux takes in one argument or variable. */
const STRING_BYTES = 128 * KiB;
const DEFAULT_PATH = '/usr/bin:/bin';
const isWindows = process.platform === 'win32';

/** What keeps this process from being created, as far as the files show. */
export function findLaunchFault(spec: LaunchSpec): LaunchFault | undefined {
  return folderFault(spec.cwd) ?? commandFault(spec) ?? findScriptFault(spec) ?? sizeFault(spec);
}

function folderFault(cwd: string): LaunchFault | undefined {
  const stats = attempt(() => statSync(cwd));
  if (stats?.isDirectory() && mayExecute(cwd)) return undefined;
  const state = !stats ? 'does not exist' : stats.isDirectory() ? 'may not be entered' : 'is not a folder';
  return {
    problem: `Its working folder ${cwd} ${state}.`,
    hint: "Restore that folder, which is the workspace or the extension's own, then reload.",
  };
}

function commandFault(spec: LaunchSpec): LaunchFault | undefined {
  const places = placesOf(spec.command, spec);
  if (places.some(isProgram)) return undefined;
  const found = places.find((place) => attempt(() => lstatSync(place)));
  const fault = (state: string, hint: string) => ({
    problem: `Its command ${quoteWhole(found ?? spec.command)} ${state}.`,
    hint,
  });
  if (found === undefined)
    return fault(
      'is not a program that can be found',
      "Install that program, or correct the manifest's command.",
    );
  if (!existsSync(found))
    return fault('is a link to nothing', 'Restore its target. A virtual environment has to be made anew.');
  return attempt(() => statSync(found))?.isDirectory()
    ? fault('is a folder', "Name the program itself in the manifest's command.")
    : fault('is not executable', 'Run chmod +x on it, and check that its disk is not mounted noexec.');
}

/** What is wrong with the command's #! line. */
export function findScriptFault(spec: LaunchSpec): LaunchFault | undefined {
  const file = findProgram(spec.command, spec);
  if (file === undefined || isWindows) return undefined;
  const line = firstLineOf(file);
  const fault = (state: string, hint: string) => ({
    problem: `Its command ${quoteWhole(file)} ${state}.`,
    hint,
  });
  if (line.startsWith('\uFEFF#!'))
    return fault('has a byte order mark before its #! line', 'Save it as UTF-8 without one.');
  if (!line.startsWith('#!')) return undefined;
  if (line.endsWith('\r'))
    return fault('has CRLF line ends, which spoil its #! line', 'Save it with LF line ends.');

  const missing = interpretersOf(file).find((name) => !findProgram(name, spec));
  if (missing === undefined) return undefined;
  const state = `is a script whose #! line names ${quote(missing)}, which is not a program that can be found`;
  return fault(state, 'Install that interpreter, or correct the line.');
}

/** The file that the system would run for a command. */
export function findProgram(command: string, spec: Pick<LaunchSpec, 'cwd' | 'env'>): string | undefined {
  return placesOf(command, spec).find(isProgram);
}

/** The programs that a script's #! line names. */
export function interpretersOf(file: string): string[] {
  const line = firstLineOf(file);
  if (!line.startsWith('#!')) return [];
  const [interpreter = '', ...args] = line.slice(2).trim().split(/\s+/);
  // With options or variables, only env knows what it will run.
  const byEnv = basename(interpreter) === 'env' ? args.slice(0, 1).filter((it) => !/^-|=/.test(it)) : [];
  return [interpreter, ...byEnv];
}

const firstLineOf = (file: string) => attempt(() => headOf(file).split('\n', 1)[0]) ?? '';

function sizeFault(spec: LaunchSpec): LaunchFault | undefined {
  const isOver = [...spec.args, ...Object.values(spec.env)].some((text) => exceedsBytes(text, STRING_BYTES));
  return isOver && process.platform === 'linux' ? tooLarge(spec) : undefined;
}

/** For E2BIG. It shows no value. */
export function tooLarge({ args, env }: LaunchSpec): LaunchFault {
  const [largest] = [
    ...args.map((text, index) => ({ name: `argument ${index + 1}`, text })),
    ...Object.entries(env).map(([name, text]) => ({ name: `the variable ${name}`, text })),
  ].sort((a, b) => b.text.length - a.text.length);
  const size = formatBytes(Buffer.byteLength(largest?.text ?? ''));
  return {
    problem: `Its arguments and environment are more than the system takes. The largest is ${largest?.name}, with ${size}.`,
    hint: 'Pass large values in a file, or in its config.',
  };
}

function placesOf(command: string, { cwd, env }: Pick<LaunchSpec, 'cwd' | 'env'>): string[] {
  const searchPath = (isWindows ? (env.PATH ?? env.Path) : env.PATH) ?? DEFAULT_PATH;
  const folders = basename(command) === command ? searchPath.split(delimiter) : [''];
  const endings = isWindows ? ['', ...(process.env.PATHEXT ?? '.EXE').split(';')] : [''];
  return folders.flatMap((folder) => endings.map((ending) => resolve(cwd, folder, command + ending)));
}

const isProgram = (path: string) => !!attempt(() => statSync(path))?.isFile() && mayExecute(path);
const mayExecute = (path: string) => attempt(() => (accessSync(path, constants.X_OK), true)) ?? false;

function headOf(file: string): string {
  const descriptor = openSync(file, 'r');
  try {
    const head = Buffer.alloc(HEAD_BYTES);
    return head.toString('utf8', 0, readSync(descriptor, head));
  } finally {
    closeSync(descriptor);
  }
}
