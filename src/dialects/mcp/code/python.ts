import { dirname, join, resolve } from 'node:path';
import { filesIn, isFile, textOf } from './sources.js';

const FROM_IMPORT = /^[ \t]*from[ \t]+(\.*)([\w.]*)[ \t]+import[ \t]*(\([^)]*\)|.*)/gm;
const PLAIN_IMPORT = /^[ \t]*import[ \t]+([\w., \t]+)/gm;
const COMPUTED_IMPORT =
  /\b(?:import_module|iter_modules|walk_packages|spec_from_file_location|__import__)\s*\(/;
const NAMED_MODULE = /['"]\.?(\w[\w.]*?)\.?['"{]/g;

/** The files that importing a dotted name runs, from the first root that has any. */
export async function pythonModule(name: string, roots: readonly string[]): Promise<string[]> {
  const steps = name.split('.').filter(Boolean);
  for (const root of roots) {
    const candidates = steps.flatMap((_, index) => {
      const path = join(root, ...steps.slice(0, index + 1));
      return [join(path, '__init__.py'), `${path}.py`];
    });
    const exists = await Promise.all(candidates.map(isFile));
    if (exists.includes(true)) return candidates.filter((_, index) => exists[index]);
  }
  return [];
}

export async function pythonImports(path: string, roots: readonly string[]): Promise<string[]> {
  const text = (await textOf(path)).replace(/\\\r?\n/g, ' ');
  const namesIn = (list: string) =>
    list
      .replace(/#.*/g, '')
      .split(',')
      .flatMap((it) => /[\w.]+/.exec(it)?.[0] ?? []);
  const found: string[] = [];
  for (const [, list = ''] of text.matchAll(PLAIN_IMPORT))
    for (const name of namesIn(list)) found.push(...(await pythonModule(name, roots)));
  for (const [, dots = '', name, list = ''] of text.matchAll(FROM_IMPORT)) {
    const from = dots ? [resolve(path, ...Array.from(dots, () => '..'))] : roots;
    // What is imported from a package may be a module itself.
    for (const member of ['', ...namesIn(list)])
      found.push(...(await pythonModule(`${name}.${member}`, from)));
  }
  if (!COMPUTED_IMPORT.test(text)) return found;

  // A package whose modules are loaded one by one is named in the source, or is the source's own.
  const named = new Set(Array.from(text.matchAll(NAMED_MODULE), ([, name = '']) => name));
  const packages = [path, ...found].filter((it) => it.endsWith('__init__.py')).map((it) => dirname(it));
  for (const root of new Set([dirname(path), ...roots]))
    for (const name of named) packages.push(join(root, ...name.split('.')));
  for (const folder of new Set(packages)) found.push(...(await filesIn(folder, /\.py$/)));
  return found;
}
