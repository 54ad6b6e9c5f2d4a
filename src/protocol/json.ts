// JSON.stringify and JSON.parse change what they cannot carry, in silence. These refuse it, naming the field.
import { formatPath } from './field-path.js';
import { quoteInexactNumbers } from './json-numbers.js';

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** `JSON.stringify` that throws a `TypeError` for what `jsonProblem` finds. `undefined` itself is `null`. */
export function toJson(value: unknown, root: string): string {
  const problem = jsonProblem(value, root);
  if (problem !== undefined) throw new TypeError(problem);
  return JSON.stringify(value) ?? 'null';
}

/** `JSON.parse` that throws a `TypeError` for a number that a double would change, naming its field under `root`. */
export function parseJson(text: string, root = ''): unknown {
  const value: unknown = JSON.parse(text);
  const inexact = quoteInexactNumbers(text, root);
  if (inexact) throw new TypeError(inexact.problem);
  return value;
}

/** The value as it would come back from a file or a wire. Throws for what JSON cannot carry. */
export function jsonCopy<T>(value: T, root = 'value'): T {
  if (value === undefined) throw new TypeError(`${root}: JSON cannot carry undefined`);
  return JSON.parse(toJson(value, root)) as T;
}

export function isSerializable(value: unknown): boolean {
  return value !== undefined && jsonProblem(value, '') === undefined;
}

/**
 * Names the first field under `root` that JSON would lose or change. `undefined` stands for
 * an absent value, and an object with `toJSON`, such as a date, for what that returns.
 */
export function jsonProblem(value: unknown, root: string): string | undefined {
  const found = findUnfit(value, []);
  if (!found) return undefined;
  const field = formatPath(root ? [root, ...found.path] : found.path);
  return `${field && `${field}: `}JSON cannot carry ${found.what}`;
}

interface Unfit {
  readonly path: PropertyKey[];
  readonly what: string;
}

const unfit = (what: string): Unfit => ({ path: [], what });

function findUnfit(given: unknown, ancestors: object[]): Unfit | undefined {
  if (typeof given === 'string') return undefined;
  const value = hasToJson(given) ? given.toJSON() : given;
  switch (typeof value) {
    case 'number':
      return Number.isFinite(value) ? undefined : unfit(`${value}; use null or a string`);
    case 'bigint':
      return unfit('a BigInt; use a string');
    case 'function':
    case 'symbol':
      return unfit(`a ${typeof value}; leave it out`);
    case 'object':
      if (value !== null) return findUnfitMember(value, ancestors);
      return given instanceof Date ? unfit('an invalid Date; use null') : undefined;
    default:
      return undefined;
  }
}

function findUnfitMember(value: object, ancestors: object[]): Unfit | undefined {
  if (ancestors.includes(value)) return unfit('a circular reference');
  const isList = Array.isArray(value);
  if (!isList && Object.getPrototypeOf(value) !== Object.prototype) {
    // A Map, a Set, an Error, a Promise and their like keep their content where JSON does not look.
    const type = Object.prototype.toString.call(value).slice('[object '.length, -1);
    if (type !== 'Object' && type !== 'Module')
      return unfit(`${/^[AEIO]/.test(type) ? 'an' : 'a'} ${type}; use a plain object, an array or a string`);
  }
  ancestors.push(value);
  for (const key of isList ? value.keys() : Object.keys(value)) {
    const found = findUnfit((value as Record<PropertyKey, unknown>)[key], ancestors);
    if (found) return { ...found, path: [key, ...found.path] };
  }
  ancestors.pop();
  return undefined;
}

function hasToJson(value: unknown): value is { toJSON(): unknown } {
  return typeof (value as { toJSON?: unknown } | null | undefined)?.toJSON === 'function';
}
