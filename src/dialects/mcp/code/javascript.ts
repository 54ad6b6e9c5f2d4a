import { realpath } from 'node:fs/promises';
import { dirname, join, parse, resolve } from 'node:path';
import { valueAt, isRecord } from '../../../base/json.js';
import { isInstalled, resolveImport } from '../../../catalog/code/imports.js';
import { moduleAt, sourceAt, specifiersIn } from '../../../manifest/specifiers.js';
import { filesIn, findUp, settingsIn, textOf } from './sources.js';

export const SCRIPT = /\.[cm]?[jt]sx?$/;
const COMPUTED_IMPORT = /\b(?:import|require)\s*\(\s*(?:[^'"`\s)]|`[^`]*\$\{|['"][^'"]*['"]\s*\+)/;
const SUBFOLDER = /['"`](?:\.\/)?(\w[\w/-]*?)\/?(?:['"`]|(?<=\/)\$\{)/g;

/** The file that runs for a path, which may lack its ending or be a package's folder. */
export async function javascriptEntry(path: string): Promise<string | undefined> {
  const manifest = await settingsIn(join(path, 'package.json'));
  const first = (value: unknown): unknown =>
    isRecord(value) ? first(Object.values(value).at(value['.'] ? 0 : -1)) : value;
  const main = ['main', 'exports', 'bin']
    .map((key) => first(valueAt(manifest, [key])))
    .find((it) => typeof it === 'string');
  return moduleAt(main === undefined ? path : resolve(path, main));
}

/** What a script loads of the user's own code. Installed packages are not that, unless they are links to it. */
export async function javascriptImports(path: string): Promise<string[]> {
  const text = await textOf(path);
  const specifiers = [...new Set(specifiersIn(text))];
  const found: (string | undefined)[] = [];
  for (const specifier of specifiers) {
    const imported = await resolveImport(specifier, dirname(path), parse(path).root);
    if (imported === undefined) continue;
    const real = await realpath(imported).catch(() => imported);
    if (!isInstalled(real)) found.push(await javascriptEntry(real));
  }
  for (const target of await aliased(specifiers, dirname(path))) found.push(await sourceAt(target));
  // A folder of tools that is loaded file by file is named in the script, though its files are not.
  if (COMPUTED_IMPORT.test(text))
    for (const name of new Set(Array.from(text.matchAll(SUBFOLDER), ([, its = '']) => its)))
      found.push(...(await filesIn(join(dirname(path), name), SCRIPT)));
  return found.filter((it) => it !== undefined);
}

/** The paths that specifiers stand for by a project's own maps. */
async function aliased(specifiers: readonly string[], folder: string): Promise<string[]> {
  const bare = specifiers.filter((it) => !/^(?:\.|node:)/.test(it));
  const maps = {
    'tsconfig.json': ['compilerOptions', 'paths'],
    'package.json': ['imports'],
    'deno.json': ['imports'],
  };
  const targets: string[] = [];
  for (const [name, field] of bare.length > 0 ? Object.entries(maps) : []) {
    const file = await findUp(name, folder);
    const settings = file && (await settingsIn(file));
    const map = valueAt(settings, field);
    if (!file || !isRecord(map)) continue;
    const baseUrl = valueAt(settings, ['compilerOptions', 'baseUrl']);
    const base = resolve(dirname(file), typeof baseUrl === 'string' ? baseUrl : '.');
    for (const [alias, value] of Object.entries(map)) {
      const [target] = [value].flat();
      const prefix = alias.replace(/\*$/, '');
      const covers = (it: string) => (/[*/]$/.test(alias) ? it.startsWith(prefix) : it === alias);
      if (typeof target !== 'string') continue;
      for (const rest of bare.filter(covers).map((it) => it.slice(prefix.length)))
        targets.push(resolve(base, target.includes('*') ? target.replace('*', () => rest) : target + rest));
    }
  }
  return targets;
}
