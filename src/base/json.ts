// JSON.stringify and JSON.parse change what they cannot carry, in silence. These refuse it, naming the field.
import { messageOf } from './errors.js';
import { fieldOf } from './field-path.js';
import { quoteInexactNumbers } from './json-numbers.js';

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** `JSON.stringify` that throws a `TypeError` for what `jsonProblem` finds. `undefined` itself is `null`. */
export function toJson(value: unknown, root: string): string {
  return JSON.stringify(checked(value, root ? [root] : [], [])) ?? 'null';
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

/**
 * Names the first field under `root` that JSON would lose or change. `undefined` stands for
 * an absent value, and an object with `toJSON`, such as a date, for what that returns.
 */
export function jsonProblem(value: unknown, root: string): string | undefined {
  try {
    checked(value, root ? [root] : [], []);
    return undefined;
  } catch (thrown) {
    return messageOf(thrown);
  }
}

/** `given`, with what each `toJSON` in it has returned in its place, so that none runs twice. */
function checked(given: unknown, path: PropertyKey[], ancestors: object[]): unknown {
  if (typeof given === 'string') return given;
  const value = hasToJson(given) ? given.toJSON() : given;
  switch (typeof value) {
    case 'number':
      if (!Number.isFinite(value)) throw cannotCarry(path, `${value}; use null or a string`);
      return value;
    case 'bigint':
      throw cannotCarry(path, 'a BigInt; use a string');
    case 'function':
    case 'symbol':
      throw cannotCarry(path, `a ${typeof value}; leave it out`);
    case 'object':
      if (value !== null) return checkedMembers(value, path, ancestors);
      if (given instanceof Date) throw cannotCarry(path, 'an invalid Date; use null');
      return value;
    default:
      return value;
  }
}

function checkedMembers(value: object, path: PropertyKey[], ancestors: object[]): object {
  if (ancestors.includes(value)) throw cannotCarry(path, 'a circular reference');
  const isList = Array.isArray(value);
  if (!isList && Object.getPrototypeOf(value) !== Object.prototype) {
    // A Map, a Set, an Error, a Promise and their like keep their content where JSON does not look.
    const type = Object.prototype.toString.call(value).slice('[object '.length, -1);
    if (type !== 'Object' && type !== 'Module')
      throw cannotCarry(
        path,
        `${/^[AEIO]/.test(type) ? 'an' : 'a'} ${type}; use a plain object, an array or a string`,
      );
  }
  let copy: object | undefined;
  ancestors.push(value);
  for (const key of isList ? value.keys() : Object.keys(value)) {
    const member = (value as Record<PropertyKey, unknown>)[key];
    path.push(key);
    const its = checked(member, path, ancestors);
    path.pop();
    if (its !== member) Reflect.set((copy ??= isList ? [...value] : { ...value }), key, its);
  }
  ancestors.pop();
  return copy ?? value;
}

function cannotCarry(path: readonly PropertyKey[], what: string): TypeError {
  return new TypeError(`${fieldOf(path)}JSON cannot carry ${what}`);
}

function hasToJson(value: unknown): value is { toJSON(): unknown } {
  return typeof (value as { toJSON?: unknown } | null | undefined)?.toJSON === 'function';
}

/** What lies at `path`, through objects alone. */
export const valueAt = (root: unknown, path: readonly (string | number)[]): unknown =>
  path.reduce((value, key) => (isRecord(value) && Object.hasOwn(value, key) ? value[key] : undefined), root);
