import { delimiter, isAbsolute } from 'node:path';
import { text } from 'node:stream/consumers';
import { PillionError } from '../../../base/errors.js';
import { findProgram } from '../../../manifest/launch-fault.js';
import type { LaunchSpec } from '../../../ports/format.js';
import type { Launcher, SidecarProcess } from '../launcher.js';
import { trace } from './links.js';
import { seccompFilter } from './seccomp.js';
import { CERTIFICATE_VARIABLE, SESSION_VARIABLE, systemPaths } from './system.js';
import { View } from './view.js';

const OR_WITHOUT = "To run it with all of the user's rights, set `sandbox: false` for it.";
const INSTALL =
  'Install bubblewrap: `apt install bubblewrap`, `dnf install bubblewrap` or `pacman -S bubblewrap`.';
const ALLOW_NAMESPACES =
  'bubblewrap needs user namespaces. Allow them: set the sysctl user.max_user_namespaces above 0, on Ubuntu 24.04 load the AppArmor profile bwrap-userns-restrict from the package apparmor-profiles, and in a container lift its seccomp and /proc masks.';

function unavailable(extension: string, why: string, remedy: string): PillionError {
  return new PillionError('SANDBOX_UNAVAILABLE', {
    extension,
    message: `"${extension}" is to run in a sandbox, and cannot be started: ${why}`,
    hint: `${remedy} ${OR_WITHOUT}`,
  });
}

export function assertLinux(extension: string): void {
  if (process.platform === 'linux') return;
  const remedy = 'Run the host on Linux, in WSL 2 or in a virtual machine, and install bubblewrap there.';
  throw unavailable(extension, `there is none for ${process.platform}.`, remedy);
}

/** The launchers that have been seen to confine a process. */
const proven = new WeakSet<Launcher>();

/** Rejects with `SANDBOX_UNAVAILABLE` unless a confined shell runs here. */
export async function trySandbox(id: string, launcher: Launcher): Promise<void> {
  assertLinux(id);
  if (proven.has(launcher)) return;
  const view = new View();
  for (const path of systemPaths(false)) view.addCode(path);
  const trial = { id, command: '/bin/sh', args: ['-c', ':'], cwd: '/', env: {} };
  const { stdin, stdout, stderr, exited } = launchConfined(trial, view, false, launcher);
  stdin.on('error', () => {}).end();
  stdout.resume();
  const [{ code, error }, said] = await Promise.all([exited, text(stderr)]);
  if (code !== 0)
    throw unavailable(
      id,
      `bubblewrap cannot make one here. ${error?.message ?? said}`.trim(),
      ALLOW_NAMESPACES,
    );
  proven.add(launcher);
}

export function launchConfined(
  spec: LaunchSpec,
  view: View,
  network: boolean,
  launcher: Launcher,
): SidecarProcess {
  const process = launcher(inBubblewrap(spec, view, network));
  if (process.isConfined) return process;
  // Without its inputs, bubblewrap has run nothing.
  process.kill('SIGKILL');
  for (const pipe of [process.stdin, process.stdout, process.stderr]) pipe.destroy();
  const remedy =
    'Have the launcher pass its whole spec on to createProcessLauncher(), and keep all fields of the result.';
  throw unavailable(spec.id, "the host's own launcher cannot make one.", remedy);
}

/**
 * The same process, confined. bubblewrap itself is not, so it gets none of the variables, of which `LD_PRELOAD` would
 * run code in it. It reads them with its other options from a pipe, where `ps` does not show them.
 */
function inBubblewrap(spec: LaunchSpec, view: View, network: boolean): LaunchSpec {
  const { id, command, args, cwd } = spec;
  const filter = seccompFilter();
  if (!filter) throw unavailable(id, `there is none for ${process.arch}.`, 'Run the host on x64 or arm64.');
  const env = { ...spec.env, TMPDIR: view.accessAt('/tmp') === 'read' ? '/dev/shm' : '/tmp' };
  // Node warns of a file of certificates that it cannot read.
  const isUseless = (name: string) =>
    SESSION_VARIABLE.test(name) || (!network && CERTIFICATE_VARIABLE.test(name));
  const options = [
    // Not --die-with-parent, nor --new-session: the watchdog ends the whole group, after the time for a shutdown.
    ...['--unshare-all', ...(network ? ['--share-net'] : []), '--cap-drop', 'ALL'],
    ...view.toArguments(cwd),
    ...Object.entries(env).flatMap(([name, value]) => (isUseless(name) ? [] : ['--setenv', name, value])),
  ];
  // It would end an option, and begin one of the extension's choice.
  if (options.some((word) => word.includes('\0'))) throw new Error('a variable or a path has a NUL in it');
  return {
    id,
    command: findBubblewrap(id, view),
    args: ['--args', '3', '--seccomp', '4', '--info-fd', '5', '--', command, ...args],
    cwd,
    env: {},
    sandboxInputs: [Buffer.from(`${options.join('\0')}\0`), filter],
  };
}

/** On the host's PATH, but not where a package or the extension could have put one. */
function findBubblewrap(extension: string, view: View): string {
  const folders = (process.env.PATH ?? '').split(delimiter);
  for (const PATH of folders.filter((it) => isAbsolute(it) && !it.includes('node_modules'))) {
    const file = findProgram('bwrap', { cwd: '/', env: { PATH } });
    if (file && view.accessAt(trace(file).real) !== 'write' && !view.isPlanted(trace(file))) return file;
  }
  throw unavailable(extension, 'the program bwrap is not on PATH.', INSTALL);
}
