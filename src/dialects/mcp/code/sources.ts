import { readdir, readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { parseJsonSource } from '../../../manifest/json-source.js';
import { parseTomlSource } from '../../../manifest/toml-source.js';
import { tryStat } from '../../../storage/paths.js';
import { LARGEST_SOURCE } from '../../../catalog/code/imports.js';
import { attempt } from '../../../base/errors.js';

export const isFile = async (path: string) => (await tryStat(path))?.isFile() === true;

/** Empty for what cannot be read: the server's own start will say why. */
export async function textOf(path: string): Promise<string> {
  const stats = await tryStat(path);
  return stats?.isFile() && stats.size <= LARGEST_SOURCE ? readFile(path, 'utf8').catch(() => '') : '';
}

/** The content of a JSON or TOML file, if it has any. */
export async function settingsIn(path: string): Promise<unknown> {
  const source = { path, folder: dirname(path), text: await textOf(path) };
  return attempt(() => (path.endsWith('.toml') ? parseTomlSource(source) : parseJsonSource(source)).value);
}

/** The nearest file of this name, in the folder or above it. */
export async function findUp(name: string, folder: string): Promise<string | undefined> {
  if (await isFile(join(folder, name))) return join(folder, name);
  return dirname(folder) === folder ? undefined : findUp(name, dirname(folder));
}

export async function filesIn(folder: string, ending: RegExp): Promise<string[]> {
  const names = await readdir(folder).catch(() => []);
  return names
    .filter((name) => ending.test(name) && !/^[.#]|\.(?:test|spec|d)\./.test(name))
    .map((name) => join(folder, name));
}
