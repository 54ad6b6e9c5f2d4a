import { PillionError } from '../base/errors.js';
import { formatPath } from '../base/field-path.js';
import { shorten } from '../base/shorten.js';

export type FieldPath = readonly (string | number)[];

/** Both count from 1. */
export interface Position {
  readonly line: number;
  readonly column: number;
}

export interface ManifestProblem extends Position {
  /** Empty when the problem is the file's as a whole. */
  readonly path: FieldPath;
  /** Whole sentences. */
  readonly problem: string;
}

export const FILE_START: Position = { line: 1, column: 1 };

const PROBLEMS_SHOWN = 5;
const TEXT_SHOWN = 120;

/** One line for each problem. `details` has the place of the first. */
export function manifestError(
  file: string,
  problems: readonly [ManifestProblem, ...ManifestProblem[]],
  facts: { readonly hint?: string; readonly extension?: string; readonly cause?: unknown } = {},
): PillionError {
  const lines = problems
    .slice(0, PROBLEMS_SHOWN)
    .map((each) => `${formatPlace(file, each)}: ${each.problem}`);
  if (problems.length > PROBLEMS_SHOWN) lines.push(`And ${problems.length - PROBLEMS_SHOWN} more.`);
  const [{ line, column, path }] = problems;
  return new PillionError('MANIFEST_INVALID', {
    ...facts,
    message: lines.join('\n'),
    hint: facts.hint ?? `Correct line ${line} of the manifest, and load the extension again.`,
    details: { file, line, column, ...(path.length > 0 && { field: formatField(path) }) },
  });
}

/** As `<file>:<line>:<column>: <field>`, which editors and terminals make a link of. */
export function formatPlace(file: string, { line, column, path }: Omit<ManifestProblem, 'problem'>): string {
  return `${file}:${line}:${column}${path.length > 0 ? `: ${formatField(path)}` : ''}`;
}

function formatField(path: FieldPath): string {
  return formatPath(
    path.map((key) => (typeof key === 'number' || /^[\w$-]{1,64}$/.test(key) ? key : quote(key))),
  );
}

/** Text from a manifest for a message: short, and with nothing that is invisible or that a terminal acts on. */
export function quote(text: string): string {
  return quoteWhole(shorten(text, TEXT_SHOWN));
}

export function quoteWhole(text: string): string {
  return JSON.stringify(text).replace(
    /(?! )[\p{C}\p{Z}]/gu,
    (character) => `\\u${character.codePointAt(0)?.toString(16).padStart(4, '0')}`,
  );
}
