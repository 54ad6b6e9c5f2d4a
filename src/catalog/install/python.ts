import { existsSync } from 'node:fs';
import { copyFile, rename, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { environmentOf, isEnvironment, PYTHON } from '../../manifest/python-environment.js';
import type { ExtensionDescriptor } from '../../ports/descriptor.js';
import { removeTree } from '../../storage/paths.js';
import { isFailure, type InstallJob } from './job.js';
import { runProgram } from './program.js';
import type { Requirements } from './requirements.js';

const NOT_INSTALLED = 'Its Python packages could not be installed';

/** Whether it lists packages, or has an environment that lacks only the Python of this machine. */
export function needsEnvironment(extension: ExtensionDescriptor, { packages }: Requirements): boolean {
  const { root, python, isNamed } = environmentOf(extension);
  return packages.length > 0 || ((isNamed || isEnvironment(root)) && !existsSync(python));
}

export function hasEnvironment(extension: ExtensionDescriptor, undone: readonly string[] = []): boolean {
  return existsSync(environmentOf(extension).python) && !undone.some((it) => it.startsWith(NOT_INSTALLED));
}

/**
 * Fills the extension's virtual environment, where it will stay: its programs name their Python by its whole path.
 * pip works in a folder of its own and takes only wheels, so it runs no build script. Resolves to what is undone.
 *
 * @param mayFail The packages may be on this machine already, and no working version would be lost.
 */
export async function installRequirements(
  extension: ExtensionDescriptor,
  requirements: Requirements,
  mayFail: boolean,
  job: InstallJob,
): Promise<string[]> {
  const { folder, runtime } = extension;
  const { root, programs, python } = environmentOf(extension);
  const hint = 'Check that Python has its venv module, and that pip finds a wheel of each package.';
  const env = { ...process.env, PIP_USER: '0', PIP_NO_INPUT: '1', PIP_DISABLE_PIP_VERSION_CHECK: '1' };
  const run = (program: string, ...args: string[]) =>
    runProgram(
      program,
      ['-I', '-m', ...args],
      { cwd: job.staging, env, doing: NOT_INSTALLED, hint, writes: root },
      job,
    );
  const listed = async (name: string, lines: readonly string[]) => {
    const whole = lines.map((line) =>
      line.replace(
        /(?<=^|@ *|^--find-links )\.\/(\S*)/,
        (_, path: string) => pathToFileURL(join(folder, decodeURIComponent(path))).href,
      ),
    );
    await writeFile(join(job.staging, name), whole.join('\n'));
    return join(job.staging, name);
  };

  const { packages, constraints, options } = requirements;
  const isBrought = existsSync(root);
  // pip runs in the environment, and with it all that the extension has put there. So it gets a new one.
  const aside = isBrought && packages.length > 0 ? join(job.staging, 'brought-environment') : undefined;
  if (aside) await rename(root, aside);
  try {
    if (!existsSync(python)) await run(basePython(runtime?.command), 'venv', '--without-pip', root);
    if (process.platform === 'win32') await copyFile(python, join(programs, 'python3.exe'));
    if (packages.length === 0) return [];
    await run(python, 'ensurepip');
    const files = ['-r', await listed('requirements.txt', [...options, ...packages])];
    files.push('-c', await listed('constraints.txt', constraints));
    await run(python, 'pip', 'install', '--quiet', '--only-binary=:all:', ...files);
    return [];
  } catch (thrown) {
    if (!mayFail || !isFailure(thrown)) throw thrown;
    // An empty environment would hide the packages that the machine has.
    if (!isBrought || aside) await removeTree(root);
    if (aside) await rename(aside, root);
    return [`${thrown.message} ${hint} Then update the extension.`];
  }
}

function basePython(command = ''): string {
  if (PYTHON.test(command) && basename(command) === command) return command;
  return process.platform === 'win32' ? 'python' : 'python3';
}
