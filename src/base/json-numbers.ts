import { fieldOf } from './field-path.js';
import { shorten } from './shorten.js';

const [QUOTE, MINUS, ZERO, NINE, CAPITAL_I, CAPITAL_N] = [34, 45, 48, 57, 73, 78];
/** With the words that Python writes for what JSON has no number for. */
const NUMBER = /-?(?:\d+(?:\.\d+)?(?:[eE][+-]?\d+)?|Infinity)|NaN/y;
/** A double keeps any decimal of this many digits. */
const SAFE_DIGITS = 15;
/** The most that `toPrecision` gives. */
const MOST_DIGITS = 100;
const SHOWN_LENGTH = 200;

export interface InexactNumbers {
  /** The text with each of them as a string, in which form it survives. */
  readonly json: string;
  /** Names the first, and its field. */
  readonly problem: string;
}

/** Finds the numbers in JSON text that `JSON.parse` would change or cannot read. */
export function quoteInexactNumbers(json: string, root: string): InexactNumbers | undefined {
  let quoted = '';
  let from = 0;
  let problem: string | undefined;
  let pathAt: ReturnType<typeof pathFinder> | undefined;
  for (let index = 0; index < json.length; index++) {
    const code = json.charCodeAt(index);
    if (code === QUOTE) index = endOfString(json, index);
    else if ((code >= ZERO && code <= NINE) || code === MINUS || code === CAPITAL_I || code === CAPITAL_N) {
      NUMBER.lastIndex = index;
      if (!NUMBER.test(json)) continue;
      const written = json.slice(index, NUMBER.lastIndex);
      const path = isExact(written) ? undefined : (pathAt ??= pathFinder(json))(index);
      if (path && !isSchemaBound(path, written)) {
        problem ??= `${fieldOf(root ? [root, ...path] : path)}${inexactNumber(written)}`;
        quoted += `${json.slice(from, index)}"${written}"`;
        from = index + written.length;
      }
      index += written.length - 1;
    }
  }
  return problem === undefined ? undefined : { json: quoted + json.slice(from), problem };
}

/** Whether a decimal number keeps its value when it is read as a double and written again. */
export function isExact(written: string): boolean {
  const value = Number(written);
  if (!Number.isFinite(value)) return false;
  if (written.length <= SAFE_DIGITS && !/e/i.test(written)) return true;
  const printed = String(value);
  if (printed === written) return true;
  const digits = significantDigits(written);
  if (digits === significantDigits(printed)) return true;
  // C and others print a double with more digits than it needs: 0.10000000000000001. An integer means each digit.
  if (/^-?\d+$/.test(written) || digits.length > MOST_DIGITS) return false;
  return digits === significantDigits(value.toPrecision(digits.length));
}

export function inexactNumber(written: string): string {
  if (/^-?[IN]/.test(written)) return `JSON cannot carry ${written}; use null or a string`;
  return `a double cannot carry ${shorten(written, SHOWN_LENGTH)}, which would become ${Number(written)}; use a string`;
}

/** Generated schemas give the range of a 64-bit integer. Rounded, it lets through the same doubles. */
export function isSchemaBound(path: readonly PropertyKey[], written: string): boolean {
  return (
    /^(?:m|exclusiveM)(?:in|ax)imum$/.test(String(path.at(-1))) &&
    path.some((key) => /^(?:\w+Schema|parameters)$/.test(String(key))) &&
    Number.isFinite(Number(written))
  );
}

function significantDigits(number: string): string {
  return /[1-9](?:\d*[1-9])?/.exec(number.replace(/\.|e.*/gi, ''))?.[0] ?? '';
}

/** Gives the path of the value that begins at an offset. Offsets must ascend: the text is read once. */
function pathFinder(json: string): (offset: number) => readonly (string | number)[] {
  const path: (string | number)[] = [];
  let lastString = '';
  let index = 0;
  return (offset) => {
    for (; index < offset; index++) {
      const character = json[index];
      const last = path.at(-1);
      if (character === '"') lastString = json.slice(index + 1, (index = endOfString(json, index)));
      else if (character === '{' || character === '[') path.push(character === '[' ? 0 : '');
      else if (character === '}' || character === ']') path.pop();
      else if (character === ':') path.splice(-1, 1, lastString);
      else if (character === ',' && typeof last === 'number') path.splice(-1, 1, last + 1);
    }
    return path;
  };
}

const BACKSLASH = 0x5c;

/** The index of the quote that closes the string which opens at `start`. */
export function endOfString(json: string, start: number): number {
  for (let quote = json.indexOf('"', start + 1); quote >= 0; quote = json.indexOf('"', quote + 1)) {
    let backslashes = 0;
    while (json.charCodeAt(quote - backslashes - 1) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return quote;
  }
  return json.length;
}
