import * as z from 'zod/mini';
import { isRecord } from '../base/json.js';
import { suggest } from '../base/suggest.js';
import { definitionOf, type Definition } from '../base/validate.js';
import { quote, type FieldPath } from './manifest-error.js';

export interface FieldProblem {
  readonly path: FieldPath;
  readonly problem: string;
  readonly missing?: boolean;
}

type Checked<T> =
  | { readonly value: T; readonly problems?: undefined }
  | { readonly problems: readonly [FieldProblem, ...FieldProblem[]] };

type Schema = z.core.$ZodType;
type Issue = z.core.$ZodIssue;

/**
 * Checks a manifest as people write one: a key may be in any letter case, `null` counts as absent,
 * and a key that a strict object lacks is named with the one that it was probably meant to be.
 */
export function checkFields<S extends z.ZodMiniType>(schema: S, written: unknown): Checked<z.output<S>> {
  const keyProblems: FieldProblem[] = [];
  const value = respell(schema, written, [], { root: schema, problems: keyProblems });
  const result = z.safeParse(schema, value, { reportInput: true, error: wordIssue });
  const [first, ...others] = [
    ...keyProblems,
    ...(result.error?.issues.flatMap((issue) => toProblems(issue, [])) ?? []),
  ];
  return first ? { problems: [first, ...others] } : { value: result.data as z.output<S> };
}

/** The key of `object` that stands for `key`: itself, or else the same in another letter case. */
export function keyIn(object: object, key: string): string {
  if (Object.hasOwn(object, key)) return key;
  const lower = key.toLowerCase();
  return Object.keys(object).find((candidate) => candidate.toLowerCase() === lower) ?? key;
}

interface Respelling {
  readonly root: Schema;
  readonly problems: FieldProblem[];
}

/** A copy of `value` with the schema's own spelling of each key, and without nulls and unknown keys. */
function respell(schema: Schema, value: unknown, path: FieldPath, respelling: Respelling): unknown {
  const def = definitionFor(schema, value);
  if (def.type === 'array' && Array.isArray(value)) {
    return value.map((element, index) => respell(def.element, element, [...path, index], respelling));
  }
  if (!isRecord(value) || (def.type !== 'object' && def.type !== 'record')) return value;

  const copy: Record<string, unknown> = {};
  const spellings = new Map<string, string>();
  for (const [written, member] of Object.entries(value)) {
    const key = def.type === 'object' ? keyIn(def.shape, written) : written;
    const report = (problem: string) => respelling.problems.push({ path: [...path, written], problem });
    const memberSchema =
      def.type === 'record' ? def.valueType : Object.hasOwn(def.shape, key) ? def.shape[key] : undefined;
    if (spellings.has(key)) {
      report(`Given twice, first as ${quote(spellings.get(key) as string)}. Keep one.`);
    } else if (key === '__proto__') {
      report('This name is reserved.');
    } else if (memberSchema) {
      spellings.set(key, written);
      // In a value that is not ours to read, such as a JSON Schema, null has a meaning.
      const isKept = member !== null || definitionOf(memberSchema).type === 'unknown';
      if (isKept) copy[key] = respell(memberSchema, member, [...path, key], respelling);
    } else if (def.type === 'object' && def.catchall && definitionOf(def.catchall).type === 'never') {
      report(`Unknown field. ${adviceFor(written, def.shape, respelling.root, path)}`);
    } else {
      copy[key] = member;
    }
  }
  return copy;
}

/** Looks through wrappers, and takes from a union the branch for a value of this kind. */
function definitionFor(schema: Schema, value: unknown): Definition {
  const def = definitionOf(schema);
  if ('innerType' in def) return definitionFor(def.innerType, value);
  if (def.type === 'pipe') return definitionFor(def.in, value);
  if (def.type !== 'union') return def;
  const kinds = Array.isArray(value) ? ['array'] : ['object', 'record'];
  return (
    def.options.map((option) => definitionFor(option, value)).find(({ type }) => kinds.includes(type)) ?? def
  );
}

function adviceFor(key: string, shape: z.core.$ZodShape, root: Schema, path: FieldPath): string {
  const known = Object.keys(shape).filter((name) => name !== '$schema');
  const advice = suggest(key, known);
  if (path.length > 1) return advice;
  const has = (fields: z.core.$ZodShape) => Object.hasOwn(fields, keyIn(fields, key));
  if (has(fieldsOf(root))) return 'It belongs at the top level.';
  const section = Object.entries(fieldsOf(root)).find(([, member]) => has(fieldsOf(member)));
  return section ? `It belongs in "${section[0]}".` : advice;
}

function fieldsOf(schema: Schema): z.core.$ZodShape {
  const def = definitionFor(schema, {});
  return def.type === 'object' ? def.shape : {};
}

function toProblems(issue: Issue, parent: FieldPath): FieldProblem[] {
  const path = [...parent, ...(issue.path as FieldPath)];
  if (issue.code === 'invalid_key') return issue.issues.flatMap((inner) => toProblems(inner, path));
  if (issue.code === 'invalid_union') {
    // The branch that takes values of this kind has the useful complaint.
    const meant = issue.errors.find((branch) => !branch.some(isWrongKind));
    if (meant) return meant.flatMap((inner) => toProblems(inner, path));
  }
  return [{ path, problem: issue.message, missing: issue.input === undefined }];
}

function isWrongKind(issue: Issue): boolean {
  if (issue.path.length > 0) return false;
  if (issue.code === 'invalid_value') return typeof issue.values[0] !== typeof issue.input;
  return issue.code === 'invalid_type';
}

const kindNames: Record<string, string> = {
  string: 'a string',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'an object',
  record: 'an object',
};

/** A value is named by its kind, unless it is one of a fixed choice: it may be a secret. */
const wordIssue: z.core.$ZodErrorMap = (issue) => {
  const { input } = issue;
  switch (issue.code) {
    case 'invalid_type': {
      const expected = kindNames[issue.expected] ?? issue.expected;
      if (input === undefined) return `Missing. Expected ${expected}.`;
      return `Expected ${expected}, but found ${kindOf(input)}.${quotingAdvice(issue.expected, input)}`;
    }
    case 'invalid_value': {
      const choice = issue.values.map((value) => JSON.stringify(value)).join(', ');
      const expected = `Expected ${issue.values.length > 1 ? 'one of ' : ''}${choice}`;
      if (input === undefined) return `Missing. ${expected}.`;
      if (typeof input !== 'string')
        return `${expected}, but found ${typeof input === 'number' ? input : kindOf(input)}.`;
      if (issue.values.length === 1) return `${expected}, but found ${quote(input)}.`;
      return `Unknown value ${quote(input)}. ${suggest(input, issue.values.map(String))}`;
    }
    case 'too_small':
      return `Must be at least ${issue.minimum}.`;
    case 'too_big':
      return `Must be at most ${issue.maximum}.`;
    default:
      return 'This is not valid here.';
  }
};

function kindOf(value: unknown): string {
  if (value === null || typeof value === 'boolean') return String(value);
  if (typeof value === 'number' && !Number.isFinite(value)) return 'one too large';
  if (typeof value === 'number' && !Number.isInteger(value)) return 'a number with a fraction';
  return kindNames[Array.isArray(value) ? 'array' : typeof value] ?? typeof value;
}

function quotingAdvice(expected: string, input: unknown): string {
  if (expected === 'string' && typeof input !== 'object') return ' Put it in double quotes.';
  if (typeof input !== 'string') return '';
  if (expected === 'array') return ' Put it in square brackets.';
  const literal = expected === 'boolean' ? /^(?:true|false)$/ : /^-?\d+(?:\.\d+)?$/;
  return ['number', 'int', 'boolean'].includes(expected) && literal.test(input)
    ? ' Write it without quotes.'
    : '';
}
