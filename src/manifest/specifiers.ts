import { tryStat } from '../storage/paths.js';

export const SCRIPT = /\.[cm]?[jt]sx?$/;
const SPECIFIER = /\b(?:from|import|require)[\s(]{0,8}['"`]([^'"`\s\0]{1,200})['"`]/g;
const ENDINGS = [
  '',
  '.js',
  '.json',
  '.node',
  '.ts',
  '.mjs',
  '.cjs',
  '.tsx',
  '.jsx',
  '.py',
  '/index.js',
  '/index.ts',
  '/__main__.py',
];

export const matchesIn = (text: string, pattern: RegExp) =>
  Array.from(text.matchAll(pattern), ([, name = '']) => name);

export const specifiersIn = (script: string) => matchesIn(script, SPECIFIER);

export const packageNameOf = (specifier: string) => /^(?:@[\w.-]+\/)?\w[\w.-]*(?=\/|$)/.exec(specifier)?.[0];

/** TypeScript names a source by what it compiles to. */
export async function sourceAt(path: string): Promise<string | undefined> {
  for (const ending of ['js', 'ts', 'tsx']) {
    const file = await moduleAt(path.replace(/js$/, ending));
    if (file !== undefined || !path.endsWith('js')) return file;
  }
  return undefined;
}

/** The file that a runtime loads for this path. Node's own resolver would answer from its cache. */
export async function moduleAt(path: string): Promise<string | undefined> {
  for (const ending of ENDINGS) if ((await tryStat(path + ending))?.isFile()) return path + ending;
  return undefined;
}
