import { parse, TomlError } from 'smol-toml';
import { messageOf } from '../base/errors.js';
import { inexactNumber, isExact } from '../base/json-numbers.js';
import type { ManifestText } from '../ports/manifest-format.js';
import { plainText } from '../base/plain-text.js';
import type { ManifestSource } from './manifest-document.js';
import { FILE_START, manifestError, type FieldPath, type Position } from './manifest-error.js';

/** Comments, the four kinds of string, bare words, and any other character. */
const TOKEN = /#.*|"""(?:\\[^]|[^\\])*?"{3,5}|'''[^]*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|[\w-]+|[^ \t\r]/g;

/** A whole decimal value, and no part of a date or of another number. */
const NUMBER = /(?<=[=,[\s])[+-]?(?:inf|nan|\d[\d_]*(?:\.[\d_]+)?(?:[eE][+-]?[\d_]+)?)(?=[\s,\]}#]|$)/y;

/** Parses TOML, and can tell the place of every field. The id is for the caller to find. */
export function parseTomlSource({ path: file, text: saved }: ManifestText): Omit<ManifestSource, 'id'> {
  // TOML has no lone carriage return, so one can only be meant as the end of a line.
  const text = saved.replace(/\r(?!\n)/g, '\n');
  if (text.trim() === '') {
    const hint = 'Finish the manifest and save it.';
    throw manifestError(file, [{ ...FILE_START, path: [], problem: 'The file is empty.' }], { hint });
  }
  let value: unknown;
  try {
    value = parse(text, { maxDepth: 64 });
  } catch (thrown) {
    const { line, column } = thrown instanceof TomlError ? thrown : FILE_START;
    const problem = syntaxProblem(thrown, text.split('\n')[line - 1] ?? '');
    throw manifestError(file, [{ line, column, path: [], problem }]);
  }
  const places = placesIn(text, (written, path, position) => {
    const number = written.replace(/^\+|_/g, '').replace('inf', 'Infinity').replace(/-?nan/, 'NaN');
    if (isExact(number)) return;
    const problem = `This is not a number that can be kept: ${inexactNumber(number)}.`;
    throw manifestError(file, [{ ...position, path, problem }]);
  });
  const locate = (path: FieldPath): Position =>
    places.get(JSON.stringify(path)) ?? (path.length > 0 ? locate(path.slice(0, -1)) : FILE_START);
  return { file, value, locate };
}

// The parser's own excerpt of the file is left out: it may hold a secret.
function syntaxProblem(thrown: unknown, line: string): string {
  if (line.startsWith('```')) return 'This is a Markdown code fence. Remove it, and the one at the end.';
  const [what = ''] = messageOf(thrown).split('\n');
  const problem = `This is not valid TOML: ${plainText(what.replace('Invalid TOML document: ', ''))}.`;
  if (/[‘’“”„]/.test(line)) return `${problem} TOML takes straight quotes (").`;
  if (/^\s*(?:\/\/|;)/.test(line)) return `${problem} A comment starts with #.`;
  if (/[^\S \t\r]/.test(line)) return `${problem} The line has a space that is not a plain one.`;
  return what.includes('escape') ? `${problem} In a path, write "/", or use single quotes.` : problem;
}

/** An array or an inline table that is still being read. */
interface Open {
  readonly path: FieldPath;
  /** Of the element being read, in an array. */
  index?: number;
}

/** Where each table, key and element is first written, in text that is known to be valid. */
function placesIn(
  text: string,
  onNumber: (written: string, path: FieldPath, position: Position) => void,
): Map<string, Position> {
  const places = new Map<string, Position>();
  const lastElements = new Map<string, number>();
  const open: Open[] = [];
  let [line, lineStart] = [1, 0];
  let expected: 'key' | 'header' | 'value' = 'key';
  let table: FieldPath = [];
  let path: FieldPath = [];
  let isArrayHeader = false;

  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    const mark = (marked: FieldPath) => {
      const key = JSON.stringify(marked);
      if (!places.has(key)) places.set(key, { line, column: index - lineStart + 1 });
    };
    const inner = open.at(-1);
    if (token === '\n') {
      if (!inner) [expected, path] = ['key', table];
    } else if (token.startsWith('#')) {
      continue;
    } else if (expected === 'header' && token === '[') {
      isArrayHeader = true;
    } else if (expected === 'header' && (token === '.' || token === ']')) {
      const name = JSON.stringify(path);
      if (token === ']' && isArrayHeader) lastElements.set(name, (lastElements.get(name) ?? -1) + 1);
      const element = lastElements.get(name);
      if (element !== undefined) path = [...path, element];
      if (!places.has(JSON.stringify(path))) places.set(JSON.stringify(path), { line, column: 1 });
      if (token === ']') [table, expected] = [path, 'value'];
    } else if (token === ']' || token === '}') {
      open.pop();
      expected = 'value';
    } else if (token === ',' && inner) {
      if (inner.index === undefined) [expected, path] = ['key', inner.path];
      else path = [...inner.path, ++inner.index];
    } else if (expected === 'value') {
      mark(path);
      NUMBER.lastIndex = index;
      const [number] = NUMBER.exec(text) ?? [];
      if (number) onNumber(number, path, { line, column: index - lineStart + 1 });
      if (token === '{') expected = 'key';
      if (token === '{' || token === '[') open.push({ path, index: token === '[' ? 0 : undefined });
      if (token === '[') path = [...path, 0];
    } else if (token === '[') {
      [expected, path, isArrayHeader] = ['header', [], false];
    } else if (token === '=') {
      expected = 'value';
    } else if (token !== '.') {
      mark((path = [...path, token.replace(/^["']|["']$/g, '')]));
    }
    for (let at = token.indexOf('\n'); at >= 0; at = token.indexOf('\n', at + 1))
      [line, lineStart] = [line + 1, index + at + 1];
  }
  return places;
}
