// smol-toml gives the value, and puts a syntax error on the line that has it, but knows no field's place.
// toml-eslint-parser knows those, and often blames the next line for an error.
import { parse, TomlError } from 'smol-toml';
import { getStaticTOMLValue, parseTOML, type AST } from 'toml-eslint-parser';
import { messageOf } from '../base/errors.js';
import { inexactNumber, isExact } from '../base/json-numbers.js';
import { jsonProblem } from '../base/json.js';
import { KiB } from '../base/limits.js';
import { plainText } from '../base/plain-text.js';
import type { ManifestText } from '../ports/format.js';
import type { ManifestSource } from './manifest-document.js';
import { FILE_START, manifestError, type FieldPath, type Position } from './manifest-error.js';
import { DEEPEST_NESTING, Places, TOO_DEEP } from './places.js';

/** Finding places costs over 500 bytes for each character. In more text than this, a message names only the field. */
const LONGEST_OUTLINE = 128 * KiB;
const LONGEST_STRING = 1_000;
const COMMENT_OR_STRING = /#.*|"""(?:\\[^]|[^\\])*?"{3,5}|'{3}[^]*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'/g;

/** Parses TOML, and can tell the place of every field. The id is for the caller to find. */
export function parseTomlSource({ path: file, text: saved }: ManifestText): Omit<ManifestSource, 'id'> {
  // TOML has no lone carriage return, so one can only be meant as the end of a line.
  const text = saved.replace(/\r(?!\n)/g, '\n');
  if (text.trim() === '') {
    const hint = 'Finish the manifest and save it.';
    throw manifestError(file, [{ ...FILE_START, path: [], problem: 'The file is empty.' }], { hint });
  }
  let value: unknown;
  let program: AST.TOMLProgram | undefined;
  try {
    value = parse(text, { maxDepth: DEEPEST_NESTING });
    const outline = outlineOf(text);
    if (outline.length <= LONGEST_OUTLINE) program = parseTOML(outline, { tomlVersion: '1.1' });
  } catch (thrown) {
    const { line, column } = thrown instanceof TomlError ? thrown : FILE_START;
    const problem = syntaxProblem(thrown, text.split('\n')[line - 1] ?? '');
    throw manifestError(file, [{ line, column, path: [], problem }]);
  }
  if (!program) {
    const problem = isTooDeep(value) ? TOO_DEEP : jsonProblem(value, '');
    if (problem === undefined) return { file, value, locate: () => FILE_START };
    throw manifestError(file, [{ ...FILE_START, path: [], problem: plainText(problem) }]);
  }
  const places = placesIn(program, (position, path, problem) => {
    throw manifestError(file, [{ ...position, path: path.slice(0, 8), problem }]);
  });
  return { file, value, locate: (path) => places.locate(path) };
}

function isTooDeep(value: unknown, depth = 0): boolean {
  if (depth > DEEPEST_NESTING) return true;
  return typeof value === 'object' && Object.values(value ?? {}).some((it) => isTooDeep(it, depth + 1));
}

/** Valid TOML without its comments and the content of its long strings. Every field stays on its line. */
function outlineOf(text: string): string {
  return text.replace(COMMENT_OR_STRING, (token, offset: number) => {
    if (token.startsWith('#')) return '';
    // The offset keeps two long keys apart.
    return token.length > LONGEST_STRING ? `"${offset}"${token.replace(/[^\n]+/g, '')}` : token;
  });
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

function placesIn(program: AST.TOMLProgram, fail: (at: Position, path: FieldPath, problem: string) => never) {
  const places = new Places();
  const positionOf = ({ loc: { start } }: AST.TOMLNode) => ({ line: start.line, column: start.column + 1 });

  function mark(path: FieldPath, node: AST.TOMLNode): void {
    if (path.length > DEEPEST_NESTING) fail(positionOf(node), path, TOO_DEEP);
    places.mark(path, positionOf(node));
  }

  function visit(node: AST.TOMLTable | AST.TOMLKeyValue | AST.TOMLContentNode, path: FieldPath): void {
    mark(path, node);
    switch (node.type) {
      case 'TOMLTable': {
        // Its resolved key has an index after the name of each list of tables.
        const names = node.key.keys.values();
        for (const key of node.resolvedKey)
          mark((path = [...path, key]), typeof key === 'number' ? node : (names.next().value ?? node));
        return node.body.forEach((pair) => visit(pair, path));
      }
      case 'TOMLKeyValue':
        for (const key of node.key.keys) mark((path = [...path, getStaticTOMLValue(key)]), key);
        return visit(node.value, path);
      case 'TOMLInlineTable':
        return node.body.forEach((pair) => visit(pair, path));
      case 'TOMLArray':
        return node.elements.forEach((element, index) => visit(element, [...path, index]));
      case 'TOMLValue': {
        if (node.kind !== 'float') return;
        const written = /\d/.test(node.number) ? node.number.replace(/^\+/, '') : String(node.value);
        if (!isExact(written))
          fail(positionOf(node), path, `This is not a number that can be kept: ${inexactNumber(written)}.`);
      }
    }
  }

  places.mark([], FILE_START);
  for (const node of program.body[0].body) visit(node, []);
  return places;
}
