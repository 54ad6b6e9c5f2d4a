import { diffWordsWithSpace } from 'diff';
import { attempt } from '../../../src/base/errors.js';
import { startOf } from '../../../src/base/shorten.js';

/** One place at which two JSON values differ. A side that lacks it is missing. */
export interface Change {
  readonly path: string;
  readonly before?: string;
  readonly after?: string;
}

export function diff(before: unknown, after: unknown, path = ''): Change[] {
  if (isContainer(before) && isContainer(after) && Array.isArray(before) === Array.isArray(after)) {
    const [left, right] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
    const pathTo = (key: string) =>
      Array.isArray(before) ? `${path}[${key}]` : path ? `${path}.${key}` : key;
    return [...new Set([...left.keys(), ...right.keys()])].flatMap((key) =>
      diff(left.get(key), right.get(key), pathTo(key)),
    );
  }
  if (before === after) return [];
  // A tool's arguments are JSON in a text, which is hard to read through its escapes.
  const [parsedBefore, parsedAfter] = [before, after].map(parsed);
  const inner =
    isContainer(parsedBefore) && isContainer(parsedAfter) ? diff(parsedBefore, parsedAfter, path) : [];
  if (inner.length > 0) return inner;
  return [
    {
      path: path || 'payload',
      ...(before !== undefined && { before: JSON.stringify(before) }),
      ...(after !== undefined && { after: JSON.stringify(after) }),
    },
  ];
}

const parsed = (value: unknown) =>
  typeof value === 'string' ? attempt((): unknown => JSON.parse(value)) : undefined;
const isContainer = (value: unknown): value is object => typeof value === 'object' && value !== null;

export interface Piece {
  readonly text: string;
  readonly isChanged: boolean;
}

const CONTEXT = 32;
/** The time of a comparison grows with the square of this. */
const MOST_EDITS = 400;

/** Both sides with their changed words marked, and what lies far from those cut out. Nothing, if too much differs. */
export function markWords(before: string, after: string): { before: Piece[]; after: Piece[] } | undefined {
  const parts = diffWordsWithSpace(before, after, { maxEditLength: MOST_EDITS });
  if (!parts) return undefined;
  const pieces = parts.map(({ value, added, removed }, index) => {
    const isChanged = added || removed;
    const text = isChanged ? value : nearEdges(value, index > 0, index < parts.length - 1);
    return { added, removed, piece: { text, isChanged } };
  });
  return {
    before: pieces.flatMap(({ added, piece }) => (added ? [] : piece)),
    after: pieces.flatMap(({ removed, piece }) => (removed ? [] : piece)),
  };
}

function nearEdges(text: string, keepsStart: boolean, keepsEnd: boolean): string {
  if (text.length <= 3 * CONTEXT) return text;
  const end = text.slice(startOf(text, text.length - CONTEXT).length);
  return `${keepsStart ? startOf(text, CONTEXT) : ''}…${keepsEnd ? end : ''}`;
}
