import { basename, resolve } from 'node:path';
import { isWithin } from '../../../storage/paths.js';
import type { ResolvedLocal } from '../config/resolve.js';
import { SCRIPT } from './javascript.js';
import { textOf } from './sources.js';

const IMPORT = /\b(?:from|import|require)[\s(]*['"`][^'"`\s]+['"`]/g;
const WRITES =
  /\b(?:write|outputJ|outputFile|createWriteStream|rename|copyFile|JSONFile)\w*(?<!(?:stdout|stderr)\.write)\b/;
/** As in `${name}.json` and `name + '.json'`. */
const COMPUTED_NAME = /[}'"`]\.json['"`]/;

/**
 * The JSON files among a server's imports that are its data: those in a folder that its entry gives it and, if it
 * writes files, those that it has a path to besides the import.
 */
export async function ownData(files: readonly string[], server: ResolvedLocal): Promise<string[]> {
  const imported = files.filter((path) => path.endsWith('.json'));
  if (imported.length === 0) return [];
  const scripts = files.filter((path) => SCRIPT.test(path) || !basename(path).includes('.'));
  let source = '';
  for (const path of scripts) source += `${(await textOf(path)).replace(IMPORT, '')}\n`;
  const writes = WRITES.test(source);
  const isAnyWritten = writes && COMPUTED_NAME.test(source);
  const given = [...server.args, ...Object.values(server.env)]
    .map((word) => resolve(server.cwd, word.replace(/^-[\w-]+=/, '')))
    .filter((place) => !scripts.some((script) => isWithin(script, place)));
  return imported.filter(
    (path) =>
      given.some((place) => isWithin(path, place)) ||
      isAnyWritten ||
      (writes && source.includes(basename(path))),
  );
}
