import { existsSync } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { delimiter, isAbsolute, join, relative, resolve } from 'node:path';
import { MiB } from '../protocol/limits.js';
import { checkConfigSchema } from './config-check.js';
import type { ExtensionDescriptor } from './descriptor.js';
import { CODE_FILE } from './file-set.js';
import { isWithin } from './list-files.js';
import { quote } from './manifest-error.js';
import type { Settings } from './settings.js';
import { launchOf } from './validate.js';

const IMPORTS_SDK = /(?:from|import|require)\s*\(?\s*['"]pillion\/sdk['"]/;

/**
 * What will probably keep an extension from starting, a sentence each. Throws for a config schema that is none.
 *
 * @param coming The packages that are still to be installed, as `name@range`.
 */
export async function lint(
  extension: ExtensionDescriptor,
  settings: Settings,
  coming: readonly string[] = [],
): Promise<string[]> {
  const warnings = [...(await checkConfigSchema(extension))];
  const { folder, runtime } = extension;
  const launch = launchOf(extension, settings);
  if (!launch || !runtime) return warnings;
  const isComing = (path: string) => coming.length > 0 && isWithin(path, join(folder, 'node_modules'));

  if (!isComing(launch.command) && !isProgram(launch.command, runtime.env.PATH ?? process.env.PATH))
    warnings.push(`Its command ${quote(runtime.command)} is not a program that can be found.`);
  for (const arg of launch.args.filter((each) => CODE_FILE.test(each) && !/^-|\s-|:\/\//.test(each))) {
    const path = resolve(launch.cwd, arg);
    const stats = await stat(path).catch(() => undefined);
    if (launch.cwd !== folder && !isAbsolute(arg)) {
      warnings.push(`It runs in the workspace, so ${quote(arg)} is a file of whichever workspace is open.`);
    } else if (!isWithin(path, folder)) {
      warnings.push(`It runs ${quote(path)}, which lies outside its folder.`);
    } else if (!stats) {
      if (!isComing(path)) warnings.push(`Its file ${quote(arg)} does not exist. Does it have to be built?`);
    } else if (stats.isFile() && stats.size < MiB && IMPORTS_SDK.test(await readFile(path, 'utf8'))) {
      if (coming.some((name) => name.startsWith('pillion@')) || resolvesSdk(path)) continue;
      warnings.push(
        `${quote(relative(folder, path))} imports pillion/sdk, which it will not find. List "pillion" under "dependencies" in its package.json.`,
      );
    }
  }
  return warnings;
}

function isProgram(command: string, searchPath = ''): boolean {
  const endings = process.platform === 'win32' ? ['', ...(process.env.PATHEXT ?? '.EXE').split(';')] : [''];
  const places = isAbsolute(command) ? [command] : searchPath.split(delimiter).map((it) => join(it, command));
  return places.some((place) => endings.some((ending) => existsSync(place + ending)));
}

/** Finds the file, and does not load it. */
function resolvesSdk(from: string): boolean {
  try {
    createRequire(from).resolve('pillion/sdk');
    return true;
  } catch {
    return false;
  }
}
