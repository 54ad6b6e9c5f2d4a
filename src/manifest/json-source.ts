// Node can load only its CommonJS build, and a bundler only its ES one. package.json gives each its own.
import { printParseErrorCode, visit } from '#jsonc-parser';
import { inexactNumber, isExact, isSchemaBound } from '../base/json-numbers.js';
import type { ManifestText } from '../ports/manifest-format.js';
import { idIn, type ManifestSource } from './manifest-document.js';
import { FILE_START, manifestError, quote, type FieldPath, type Position } from './manifest-error.js';

const DEEPEST_NESTING = 64;

/** The place of an element, or of a field's key, and the places inside its value. */
interface Place extends Position {
  inside?: Map<string | number, Place>;
}

/** An object or a list that is still being read. */
interface Open {
  readonly value: Record<string, unknown> | unknown[];
  readonly places: Map<string | number, Place>;
  /** The key or index of the member being read, until its value is whole. */
  reading?: string | number;
}

/**
 * Parses JSON with comments and trailing commas, and keeps the place of every field. It stops at
 * the first error: what could be recovered from a half-written file is not what its author meant.
 */
export function parseJsonSource({ path: file, text }: ManifestText, idField = 'name'): ManifestSource {
  const stack: Open[] = [];
  let value: unknown;
  let root: Place = FILE_START;

  const pathBeingRead = () => stack.flatMap(({ reading }) => reading ?? []);

  function fail(position: Position, problem: string, hint?: string): never {
    const path = pathBeingRead().slice(0, 8);
    throw manifestError(file, [{ ...position, path, problem }], { hint, extension: idIn(value, idField) });
  }

  function add(member: unknown, place: Place): void {
    const parent = stack.at(-1);
    if (!parent) {
      [value, root] = [member, place];
    } else if (Array.isArray(parent.value)) {
      parent.reading = parent.value.push(member) - 1;
      parent.places.set(parent.reading, place);
    } else {
      const key = parent.reading as string;
      parent.value[key] = member;
      (parent.places.get(key) as Place).inside = place.inside;
    }
  }

  function begin(container: Open['value'], position: Position): void {
    if (stack.length === DEEPEST_NESTING) fail(position, `Nested more than ${DEEPEST_NESTING} levels deep.`);
    const places = new Map<string | number, Place>();
    add(container, { ...position, inside: places });
    stack.push({ value: container, places });
  }

  function finishMember(): void {
    const parent = stack.at(-1);
    if (parent) parent.reading = undefined;
  }

  function end(): void {
    stack.pop();
    finishMember();
  }

  if (text.trim() === '') fail(FILE_START, 'The file is empty.', UNFINISHED_HINT);
  visit(
    text,
    {
      // No prototype, so that `__proto__` is a key like any other.
      onObjectBegin: (_offset, _length, line, column) => begin(Object.create(null), at(line, column)),
      onArrayBegin: (_offset, _length, line, column) => begin([], at(line, column)),
      onObjectEnd: end,
      onArrayEnd: end,
      onObjectProperty(key, _offset, _length, line, column) {
        const parent = stack.at(-1) as Open;
        const first = parent.places.get(key);
        parent.reading = key;
        if (first) fail(at(line, column), `Given twice, first on line ${first.line}. Keep one.`);
        parent.places.set(key, at(line, column));
      },
      onLiteralValue(literal, offset, length, line, column) {
        add(literal, at(line, column));
        const written = text.slice(offset, offset + length);
        if (typeof literal === 'number' && !isExact(written) && !isSchemaBound(pathBeingRead(), written))
          fail(at(line, column), `This is not a number that can be kept: ${inexactNumber(written)}.`);
        finishMember();
      },
      onError(code, offset, length, line, column) {
        const error = printParseErrorCode(code);
        const unfinished =
          offset >= text.length ||
          (stack.length > 0 && offset + length >= text.length && !/[\]}]$/.test(text));
        if (unfinished) fail(at(line, column), 'The file ends before the manifest does.', UNFINISHED_HINT);
        const problem =
          error === 'InvalidSymbol'
            ? symbolProblem(text.slice(offset, offset + length))
            : syntaxProblems[error];
        fail(at(line, column), problem ?? 'This is not valid JSON.');
      },
    },
    { allowTrailingComma: true },
  );
  return { file, value, id: idIn(value, idField), locate: (path) => locate(root, path) };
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

function locate(place: Place, [key, ...rest]: FieldPath): Position {
  const inner = key === undefined ? undefined : place.inside?.get(key);
  return inner ? locate(inner, rest) : { line: place.line, column: place.column };
}
