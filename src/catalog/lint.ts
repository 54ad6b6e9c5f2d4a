import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { delimiter, isAbsolute, join, resolve } from 'node:path';
import { MiB } from '../base/limits.js';
import { resolveFrom, isWithin, tryStat } from '../storage/paths.js';
import { checkConfigSchema } from '../manifest/config-check.js';
import type { ExtensionDescriptor } from '../ports/descriptor.js';
import { CODE_FILE } from '../manifest/file-set.js';
import { quote, quoteWhole } from '../manifest/manifest-error.js';
import { environmentOf } from '../manifest/python-environment.js';
import type { Settings } from './settings.js';
import { launchOf } from './validate.js';
import { findLaunchFault } from '../manifest/launch-fault.js';

const IMPORTS_SDK = /(?:from|import|require)[ (]{0,3}['"]pillion\/sdk['"]/;

/**
 * What will probably keep an extension from starting, a sentence each. Throws for a config schema that is none.
 *
 * @param coming The packages that are still to be installed, as `name@range`.
 * @param getsPython Its Python environment is still to be made.
 */
export async function lint(
  extension: ExtensionDescriptor,
  settings: Settings,
  coming: readonly string[] = [],
  getsPython = false,
): Promise<string[]> {
  if (extension.units) return coming.length > 0 ? [] : extension.units.flatMap(lintServer);
  const warnings = [...(await checkConfigSchema(extension))];
  const { folder, runtime } = extension;
  const launch = launchOf(extension, settings);
  if (!launch || !runtime) return warnings;
  const python = environmentOf(extension);
  const isComing = (path: string) =>
    (coming.length > 0 && isWithin(path, join(folder, 'node_modules'))) ||
    (getsPython && isWithin(resolve(python.programs, path), python.root));

  const env = {
    ...launch.env,
    PATH: [python.programs, runtime.env.PATH ?? process.env.PATH].join(delimiter),
  };
  const fault = isComing(launch.command) ? undefined : findLaunchFault({ ...launch, env });
  if (fault) warnings.push(`${fault.problem} ${fault.hint}`);
  for (const arg of launch.args.filter((each) => CODE_FILE.test(each) && !/^-|\s-|:\/\//.test(each))) {
    const path = resolve(launch.cwd, arg);
    if (launch.cwd !== folder && !isAbsolute(arg)) {
      warnings.push(`It runs in the workspace, so ${quote(arg)} is a file of whichever workspace is open.`);
    } else if (!isWithin(path, folder)) {
      warnings.push(`It runs ${quote(path)}, which lies outside its folder.`);
    } else if (!existsSync(path) && !isComing(path)) {
      warnings.push(`Its file ${quote(arg)} does not exist. Does it have to be built?`);
    }
  }
  const importer = coming.some((name) => name.startsWith('pillion@'))
    ? undefined
    : await missesSdk(extension);
  if (importer !== undefined) {
    const advice = 'List "pillion" under "dependencies" in its package.json.';
    warnings.push(`${quote(importer)} imports pillion/sdk, which it will not find. ${advice}`);
  }
  return warnings;
}

function lintServer({ id, folder, runtime, sources = [] }: ExtensionDescriptor): string[] {
  const { command = '', env } = runtime ?? {};
  // A path is among the sources, and a variable has its value only at the start.
  const launch = { id, command, args: [], cwd: folder, env: { PATH: process.env.PATH ?? '' } };
  const fault = /^[\w.+-]+$/.test(command) && !env?.PATH && findLaunchFault(launch);
  return [
    ...(fault ? [`${id}: ${fault.problem} ${fault.hint}`] : []),
    ...sources
      .filter((path) => !existsSync(path))
      .map((path) => `${id}: Its file ${quoteWhole(path)} does not exist. Does it have to be built?`),
  ];
}

/** The file in its command line that imports the SDK in vain, if one does. */
export async function missesSdk({ folder, runtime }: ExtensionDescriptor): Promise<string | undefined> {
  for (const arg of runtime?.args.filter((each) => CODE_FILE.test(each)) ?? []) {
    const path = resolve(folder, arg);
    const stats = await tryStat(path);
    if (!stats?.isFile() || stats.size > MiB || resolveFrom(path, 'pillion/sdk') !== undefined) continue;
    if (IMPORTS_SDK.test(await readFile(path, 'utf8'))) return arg;
  }
  return undefined;
}
