import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';

export const repository = resolve(import.meta.dirname, '../..');
export const read = (path: string) => readFileSync(join(repository, path), 'utf8');

/** Every page of the manual. */
export const pages = [
  'README.md',
  ...readdirSync(join(repository, 'docs'), { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name.replaceAll('\\', '/')}`),
];

export interface Block {
  readonly page: string;
  /** Of its opening fence. */
  readonly line: number;
  readonly language: string;
  /** What follows the language on the fence: a file's name, or `data`. */
  readonly label: string;
  /** The declarations in a `<!-- given … -->` comment right above it. */
  readonly given: string;
  readonly code: string;
}

const BLOCK = /(?:<!-- given\s((?:(?!-->)[^])*)-->\s*?)?^([ >]*)(`{3,}|~{3,})(\S*) ?(.*)\n([^]*?)^\2\3$/dgm;

export function blocksIn(page: string, text = read(page)): Block[] {
  return [...text.matchAll(BLOCK)].map((match) => {
    const [, given = '', indent, , language, label, code] = match;
    const line = text.slice(0, match.indices[3][0]).split('\n').length;
    return { page, line, language, label, given, code: code.replace(new RegExp(`^${indent}`, 'gm'), '') };
  });
}
