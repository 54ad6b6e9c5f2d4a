// Finds the programs that a command needs, wherever they are installed. The extension chooses the command, PATH and
// the links in its folder. So a place is shown only if it is plainly a runtime, or on the host's own PATH.
import { existsSync, lstatSync, readdirSync, readFileSync } from 'node:fs';
import { basename, delimiter, dirname, isAbsolute, join } from 'node:path';
import { attempt } from '../../../base/errors.js';
import { KiB } from '../../../base/limits.js';
import { findProgram, interpretersOf } from '../../../manifest/launch-fault.js';
import type { LaunchSpec } from '../../../ports/format.js';
import { trace, upFrom } from './links.js';
import type { View } from './view.js';

const SHELL = /^(?:ba|da|z|k)?sh$/;
/** What a shell's script is likely to start. */
const RUNTIMES = ['node', 'python3', 'python', 'bun', 'deno', 'uv'];
/** Never the whole folder: beside these, `~/.local` has the user's data, and a Conda its tokens. */
const OF_INSTALLATION = ['bin', 'lib', 'lib64', 'ssl', 'pyvenv.cfg'];
/** Of pyenv and nodenv. */
const OF_VERSION_MANAGER = 'shims bin libexec plugins versions version pyenv.d nodenv.d'.split(' ');

/** @param isHome Whether a folder is a home, or has one in it. */
export function addRuntime(view: View, spec: LaunchSpec, isHome: (real: string) => boolean): void {
  const hostPath = (process.env.PATH ?? '').split(delimiter).filter((it) => isAbsolute(it));
  const addParts = (root: string, parts: readonly string[]) => {
    // A link in a folder that only looks like a runtime could lead anywhere.
    for (const path of parts.map((name) => join(root, name)))
      if (upFrom(trace(path).real).includes(root)) view.addCode(path);
  };
  const programs = new Set([spec.command]);
  for (const name of programs) {
    const file = findProgram(name, spec);
    const traced = file === undefined ? undefined : trace(file);
    if (file === undefined || !traced || view.isPlanted(traced)) continue;
    const { real, links } = traced;

    // A link that the extension can see may be its own, and then the command line does not say where it leads.
    const isNamed = file === spec.command && links.every(({ path }) => view.accessAt(path) === 'none');
    const isListed = hostPath.includes(dirname(file)) && view.accessAt(trace(dirname(file)).real) === 'none';
    let isRuntime = isNamed || isListed || real === process.execPath || view.accessAt(real) === 'read';
    for (const place of [...links.map(({ path }) => path), real]) {
      const root = dirname(dirname(place));
      const parts = root === '/usr' || isHome(root) ? undefined : partsOf(root, basename(dirname(place)));
      if (parts) addParts(root, parts);
      if (parts && place === real) isRuntime = true;
      const base = parts && baseOfEnvironment(root);
      if (base) programs.add(base);
    }
    if (!isRuntime) continue;
    view.add(traced, 'code');
    const packages = upFrom(real).findLast((path) => basename(path) === 'node_modules');
    if (packages) view.addCode(packages);
    // A shim's shell starts only what the version manager has.
    if (basename(dirname(real)) === 'shims') continue;
    for (const next of SHELL.test(basename(file)) ? RUNTIMES : interpretersOf(file)) programs.add(next);
  }
}

function partsOf(root: string, folder: string): readonly string[] | undefined {
  const has = (...names: string[]) => existsSync(join(root, ...names));
  if (folder === 'shims') return has('versions') ? OF_VERSION_MANAGER : undefined;
  if (folder !== 'bin') return undefined;
  const hasPython = () =>
    attempt(() => readdirSync(join(root, 'lib')))?.some((name) => has('lib', name, 'os.py'));
  const isInstallation =
    has('pyvenv.cfg') || (has('bin', 'node') && has('lib', 'node_modules')) || hasPython();
  return isInstallation ? OF_INSTALLATION : undefined;
}

/** One that was made with `--copies` has no link to it. */
function baseOfEnvironment(root: string): string | undefined {
  const file = join(root, 'pyvenv.cfg');
  const stats = attempt(() => lstatSync(file));
  if (!stats?.isFile() || stats.size > 64 * KiB) return undefined;
  const home = /^home *= *(\/.*?)\s*$/m.exec(attempt(() => readFileSync(file, 'utf8')) ?? '')?.[1];
  return home && join(home, 'python3');
}
