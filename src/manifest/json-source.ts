// Node can load only its CommonJS build, and a bundler only its ES one. package.json gives each its own.
import { getNodeValue, parseTree, printParseErrorCode, visit, type JSONVisitor } from '#jsonc-parser';
import { inexactNumber, isExact, isSchemaBound } from '../base/json-numbers.js';
import type { ManifestText } from '../ports/format.js';
import { idIn, type ManifestSource } from './manifest-document.js';
import { FILE_START, manifestError, quote, type FieldPath, type Position } from './manifest-error.js';
import { DEEPEST_NESTING, Places, TOO_DEEP } from './places.js';

const OPTIONS = { allowTrailingComma: true };

/**
 * Parses JSON with comments and trailing commas, and keeps the place of every field. It stops at
 * the first error: what could be recovered from a half-written file is not what its author meant.
 */
export function parseJsonSource({ path: file, text }: ManifestText, idField = 'name'): ManifestSource {
  const places = new Places();
  /** The member being read or, between two, what holds them. */
  let reading: FieldPath = [];
  let depth = 0;

  /** @param offset The text before it may still name the extension. */
  function fail(offset: number, position: Position, problem: string, hint?: string): never {
    const extension = idIn(valueOf(text.slice(0, offset)), idField);
    throw manifestError(file, [{ ...position, path: reading.slice(0, 8), problem }], { hint, extension });
  }

  const begin: JSONVisitor['onObjectBegin'] = (offset, _length, line, column, path) => {
    places.mark((reading = path()), at(line, column));
    if (++depth > DEEPEST_NESTING) fail(offset, at(line, column), TOO_DEEP);
  };
  const end = () => {
    depth--;
    reading = reading.slice(0, -1);
  };
  const visitor: JSONVisitor = {
    onObjectBegin: begin,
    onArrayBegin: begin,
    onObjectEnd: end,
    onArrayEnd: end,
    onObjectProperty(key, offset, _length, line, column, path) {
      const first = places.mark((reading = [...path(), key]), at(line, column));
      if (first) fail(offset, at(line, column), `Given twice, first on line ${first.line}. Keep one.`);
    },
    onLiteralValue(literal, offset, length, line, column, path) {
      places.mark((reading = path()), at(line, column));
      const written = text.slice(offset, offset + length);
      if (typeof literal === 'number' && !isExact(written) && !isSchemaBound(reading, written))
        fail(offset, at(line, column), `This is not a number that can be kept: ${inexactNumber(written)}.`);
      reading = reading.slice(0, -1);
    },
    onError(code, offset, length, line, column) {
      const isUnfinished =
        offset >= text.length || (depth > 0 && offset + length >= text.length && !/[\]}]$/.test(text));
      if (isUnfinished)
        fail(offset, at(line, column), 'The file ends before the manifest does.', UNFINISHED_HINT);
      const error = printParseErrorCode(code);
      const problem =
        error === 'InvalidSymbol'
          ? symbolProblem(text.slice(offset, offset + length))
          : syntaxProblems[error];
      fail(offset, at(line, column), problem ?? 'This is not valid JSON.');
    },
  };

  if (text.trim() === '') fail(0, FILE_START, 'The file is empty.', UNFINISHED_HINT);
  visit(text, visitor, OPTIONS);
  const value = valueOf(text);
  return { file, value, id: idIn(value, idField), locate: (path) => places.locate(path) };
}

/** Its objects have no prototype, so `__proto__` is a key like any other. */
function valueOf(text: string): unknown {
  const tree = parseTree(text, [], OPTIONS);
  return tree && getNodeValue(tree);
}

const UNFINISHED_HINT = 'Finish the manifest and save it. Look for a missing quote or closing bracket.';

const syntaxProblems: Partial<Record<ReturnType<typeof printParseErrorCode>, string>> = {
  InvalidNumberFormat: 'This is not a number. Put text in double quotes.',
  UnexpectedEndOfNumber: 'This is not a number. Put text in double quotes.',
  PropertyNameExpected: 'Expected a field name in double quotes.',
  ValueExpected: 'Expected a value.',
  ColonExpected: 'Expected a colon after the field name.',
  CommaExpected: 'Expected a comma, or a closing bracket, before this.',
  CloseBraceExpected: 'Expected "}".',
  CloseBracketExpected: 'Expected "]".',
  EndOfFileExpected: 'The manifest has ended, and more text follows. Look for a bracket too many or too few.',
  UnexpectedEndOfComment: 'This comment is never closed.',
  UnexpectedEndOfString: 'This string is not closed on its line.',
  InvalidUnicode: 'This string has a bad \\u escape. In a path, write "/" or "\\\\".',
  InvalidEscapeCharacter: 'This string has a backslash that escapes nothing. In a path, write "/" or "\\\\".',
  InvalidCharacter:
    'This string has a tab or another control character. Write it as an escape, such as "\\t".',
};

// Only the first character is shown: the rest may be a secret that lacks its quotes.
function symbolProblem(symbol: string): string {
  const character = String.fromCodePoint(symbol.codePointAt(0) ?? 0);
  if (symbol.startsWith('```')) return 'This is a Markdown code fence. Remove it, and the one at the end.';
  if (/^(?:NaN|Infinity|undefined)$/.test(symbol))
    return `JSON has no ${symbol}. Give a value, or leave the field out.`;
  if (/['`‘’“”„]/.test(character)) return `JSON takes straight double quotes ("), not ${character}.`;
  if (character === '#') return 'A comment starts with //, not #.';
  if (/\w/.test(character))
    return 'Put names and text in double quotes. true, false and null are in lower case.';
  return `Unexpected character ${quote(character)}.`;
}

function at(lineIndex: number, columnIndex: number): Position {
  return { line: lineIndex + 1, column: columnIndex + 1 };
}
