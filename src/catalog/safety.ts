import type { Stats } from 'node:fs';
import { lstat, readdir, realpath, stat } from 'node:fs/promises';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { PillionError } from '../base/errors.js';
import type { LaunchSpec } from '../ports/format.js';
import { ignoreIfGone, isWithin } from '../storage/paths.js';
import type { ExtensionDescriptor } from '../ports/descriptor.js';
import { CODE_FILE, fileSetOf } from '../manifest/file-set.js';
import { quote } from '../manifest/manifest-error.js';
import { isInterpreterLink } from '../manifest/python-environment.js';

const MOST_ENTRIES = 200_000;
const WRITABLE_BY_ALL = 0o002;
const STICKY = 0o1000;

/**
 * Throws `UNSAFE_FILES` when a path or a link leads out of the extension's real folder, or when anyone may
 * change its code. An absolute path in the command line may lie outside: the consent shows it as it is.
 * Of dependencies and dot folders it sees only the top, and what the command line names.
 */
export async function checkFiles(
  extension: ExtensionDescriptor,
  launch: LaunchSpec | undefined,
): Promise<void> {
  const { id, folder, runtime } = extension;
  const refuse = (message: string, hint: string) =>
    new PillionError('UNSAFE_FILES', { extension: id, message, hint });
  const escapes = (path: string) =>
    refuse(
      `${quote(path)} leads out of the folder of "${id}", ${folder}.`,
      'Put the file itself in the folder. Name a program from elsewhere by its absolute path.',
    );
  const checkMode = (path: string, stats: Stats | undefined) => {
    if (process.platform === 'win32' || !stats || !(stats.mode & WRITABLE_BY_ALL)) return;
    if (!stats.isFile() && !stats.isDirectory()) return;
    // In a sticky folder, such as /tmp, nobody can replace what another has put there.
    if (stats.isDirectory() && stats.mode & STICKY && (extension.isFile || !isWithin(path, folder))) return;
    throw refuse(
      `Every user of this machine may write to ${quote(path)}, and so change the code of "${id}".`,
      'Take that right away, with chmod o-w.',
    );
  };
  const checked = new Set<string>();
  const checkPath = async (path: string, written: string, mayLieOutside = false) => {
    if (checked.has(path)) return;
    const real = await realpath(path).catch(() => undefined);
    const isPython = real !== undefined && isWithin(path, folder) && isInterpreterLink(path, real);
    if (!mayLieOutside && !isPython && !isWithin(real ?? path, folder)) throw escapes(written);
    if (real !== undefined) checkMode(real, await stat(real).catch(ignoreIfGone));
  };

  const files = fileSetOf({ ...extension, files: undefined });
  let seen = 0;
  const walk = async (prefix: string): Promise<void> => {
    const entries = await readdir(join(folder, prefix), { withFileTypes: true });
    if ((seen += entries.length) > MOST_ENTRIES)
      throw new Error(`it holds more than ${MOST_ENTRIES} entries`);
    for (const entry of entries) {
      const name = prefix + entry.name;
      const path = join(folder, name);
      if (entry.isSymbolicLink()) {
        if (files.enters(name) && files.includes(name)) await checkPath(path, name);
      } else if (entry.isDirectory()) {
        const enters = files.enters(name);
        if (enters || entry.name === 'node_modules') checkMode(path, await lstat(path).catch(ignoreIfGone));
        if (enters) await walk(`${name}/`).catch(ignoreIfGone);
      } else if (files.includes(name)) {
        checked.add(path);
        checkMode(path, await lstat(path).catch(ignoreIfGone));
      }
    }
  };

  // The rest of a project is not the extension's.
  if (extension.isFile) {
    for (const path of [extension.manifestPath, ...(extension.sources ?? [])])
      for (const each of [path, dirname(path)]) await checkPath(each, each, true);
    return;
  }
  for (const path of [dirname(folder), folder]) checkMode(path, await stat(path));
  await walk('');
  if (!launch || !runtime) return;
  if (isAbsolute(launch.command) && launch.command !== process.execPath) {
    const isNamedOutright = isAbsolute(runtime.command) && !isWithin(resolve(launch.command), folder);
    await checkPath(resolve(launch.command), runtime.command, isNamedOutright);
  }
  for (const arg of launch.args) {
    const written = arg.replace(/^-[^=]*=/, '');
    if (launch.cwd !== folder && !isAbsolute(written)) continue;
    const path = resolve(folder, written);
    const isElsewhere = isAbsolute(written) && !isWithin(path, folder);
    if (!isElsewhere || CODE_FILE.test(path)) await checkPath(path, written, isElsewhere);
  }
}
