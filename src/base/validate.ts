import type { StandardSchemaV1 } from '@standard-schema/spec';
import {
  $ZodType,
  config,
  safeParse,
  safeParseAsync,
  util,
  validate as fits,
  type $ZodErrorMap,
  type $ZodObject,
} from 'zod/v4/core';
import type * as z from 'zod/mini';
import { en } from 'zod/locales';
import { messageOf } from './errors.js';
import { formatPath } from './field-path.js';
import { shorten } from './shorten.js';
import { nearest } from './suggest.js';

// zod/mini comes without messages. This is what importing `zod` does too, and a locale already chosen stays.
if (!config().localeError) config(en());

export type Validation<T> =
  | { readonly value: T; readonly problem?: undefined }
  | { readonly problem: string };

const ISSUES_SHOWN = 3;
const PROBLEM_LENGTH = 500;
/** Of a larger value, only the first problem is looked for: millions of them would stall the process. */
const VALUES_CHECKED_IN_FULL = 5_000;

type ValidationOf<Schema extends StandardSchemaV1> = Validation<StandardSchemaV1.InferOutput<Schema>>;

/**
 * Checks a value against any Standard Schema. A problem names the fields, under `root`. It never throws or rejects, and
 * gives a promise only for a schema that waits or throws.
 */
export function validate<Schema extends StandardSchemaV1>(
  schema: Schema,
  value: unknown,
  root: string,
): ValidationOf<Schema> | Promise<ValidationOf<Schema>> {
  const conclude = (result: StandardSchemaV1.Result<unknown>) => toValidation<Schema>(result, root);
  const later = (result: PromiseLike<StandardSchemaV1.Result<unknown>>) =>
    Promise.resolve(result)
      .then(conclude)
      .catch((thrown: unknown) => threw(thrown, root));
  try {
    const result = schema instanceof $ZodType ? parse(schema, value) : schema['~standard'].validate(value);
    return 'then' in result ? later(result) : conclude(result);
  } catch (thrown) {
    if (!(schema instanceof $ZodType)) return threw(thrown, root);
    // To throw is also how zod says that a schema waits.
    return later(safeParseAsync(schema, value, wording).then(toStandard));
  }
}

/** The same for Pillion's own schemas, which never wait. */
export function decode<Schema extends $ZodType>(schema: Schema, value: unknown, root: string) {
  try {
    return toValidation<Schema>(parse(schema, value), root);
  } catch (thrown) {
    return threw(thrown, root);
  }
}

/** Goes on at once unless a schema has to be waited for, so that a call takes its input before its caller can change it. */
export function andThen<T, Next>(checked: T | Promise<T>, next: (checked: T) => Next): Next | Promise<Next> {
  return checked instanceof Promise ? checked.then(next) : next(checked);
}

function parse(schema: $ZodType, value: unknown): StandardSchemaV1.Result<unknown> {
  if (!isLarge(value) || fits(schema, value)) {
    const result = safeParse(schema, value);
    return toStandard(result.success ? result : safeParse(schema, value, wording));
  }
  // zod stops at the first problem only if it need not name it. So that is looked for in ever longer beginnings.
  for (let length = 64; length < 2 ** 24; length *= 2) {
    const { error } = safeParse(schema, beginningOf(value, length), wording);
    if (error) return { issues: error.issues.slice(0, 1) };
  }
  return toStandard(safeParse(schema, value, wording));
}

/** A schema's own wording comes before this. */
const wording: { error: $ZodErrorMap } = {
  error(issue) {
    if (issue.code !== 'unrecognized_keys') return undefined;
    const { shape = {} } = issue.inst as $ZodObject & { shape?: object };
    const meant = nearest(issue.keys[0] ?? '', Object.keys(shape));
    return meant && `${util.unwrapMessage(config().localeError?.(issue))} (did you mean "${meant}"?)`;
  },
};

function isLarge(value: unknown): boolean {
  const found = [value];
  for (const item of found) {
    const members: unknown[] = Array.isArray(item) ? item : isPlain(item) ? Object.values(item) : [];
    if (found.length + members.length > VALUES_CHECKED_IN_FULL) return true;
    for (const member of members) found.push(member);
  }
  return false;
}

/** A copy with only the first members of each list and object. */
function beginningOf(value: unknown, length: number): unknown {
  if (Array.isArray(value)) return value.slice(0, length).map((item) => beginningOf(item, length));
  if (!isPlain(value)) return value;
  const entries = Object.entries(value).slice(0, length);
  return Object.fromEntries(entries.map(([key, member]) => [key, beginningOf(member, length)]));
}

function isPlain(value: unknown): value is object {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

function toStandard({ error, data }: util.SafeParseResult<unknown>): StandardSchemaV1.Result<unknown> {
  return error ? { issues: error.issues } : { value: data };
}

function toValidation<Schema extends StandardSchemaV1>(
  result: StandardSchemaV1.Result<unknown>,
  root: string,
) {
  return (result.issues ? { problem: problemOf(result.issues, root) } : result) as ValidationOf<Schema>;
}

function threw(thrown: unknown, root: string): Validation<never> {
  return { problem: `${root}: its schema threw: ${messageOf(thrown)}` };
}

/** The first few issues of a Standard Schema on one line, naming their fields under `root`. */
export function problemOf(issues: readonly StandardSchemaV1.Issue[], root: string): string {
  const shown = issues.slice(0, ISSUES_SHOWN).map(({ path = [], message }) => {
    const keys = path.map((segment) => (typeof segment === 'object' ? segment.key : segment));
    return shorten(
      `${formatPath([root, ...keys])}: ${message.replace(/^Invalid input: /, '')}`,
      PROBLEM_LENGTH,
    );
  });
  const more = issues.length - shown.length;
  return shown.join('; ') + (more > 0 ? `; and ${more} more` : '');
}

export type Definition = (
  | z.ZodMiniObject
  | z.ZodMiniArray
  | z.ZodMiniRecord
  | z.ZodMiniUnion
  | z.ZodMiniPipe
  | z.ZodMiniOptional
  | z.ZodMiniDefault
  | z.ZodMiniString
  | z.ZodMiniUnknown
  | z.ZodMiniNever
)['def'];

/** What one of Pillion's own schemas is made of, for the types that code looks into. */
export function definitionOf(schema: $ZodType): Definition {
  return (schema as z.ZodMiniType).def as Definition;
}
