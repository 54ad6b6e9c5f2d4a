import type { StandardSchemaV1 } from '@standard-schema/spec';
import { config, type core } from 'zod/mini';
import { util } from 'zod/v4/core';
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
/** Of a larger value, only the first problems are looked for: millions of them would stall the process. */
const VALUES_CHECKED_IN_FULL = 5_000;

/** zod schemas that were seen to wait, and so cannot be run in one go. */
const waiting = new WeakSet<StandardSchemaV1>();

type ValidationOf<Schema extends StandardSchemaV1> = Validation<StandardSchemaV1.InferOutput<Schema>>;

/** Checks a value against any Standard Schema. A problem names the fields, under `root`. It never throws or rejects. */
export function validate<Schema extends StandardSchemaV1>(
  schema: Schema,
  value: unknown,
  root: string,
): ValidationOf<Schema> | Promise<ValidationOf<Schema>> {
  const threw = (thrown: unknown) => ({ problem: `${root}: its schema threw: ${messageOf(thrown)}` });
  try {
    const result = runZod(schema, value) ?? schema['~standard'].validate(value);
    return 'then' in result
      ? Promise.resolve(result)
          .then((late) => toValidation(late, root))
          .catch(threw)
      : toValidation(result, root);
  } catch (thrown) {
    return threw(thrown);
  }
}

/** The same for the wire's own schemas, which never wait. */
export function decode<Schema extends StandardSchemaV1>(schema: Schema, value: unknown, root: string) {
  return validate(schema, value, root) as ValidationOf<Schema>;
}

/** zod's own entry point collects every problem, and turns a throw into a promise that rejects. */
function runZod(schema: StandardSchemaV1, value: unknown): StandardSchemaV1.Result<unknown> | undefined {
  if (!('_zod' in schema) || waiting.has(schema)) return undefined;
  const run = (abortEarly: boolean) => {
    const context = { async: false, abortEarly };
    return (schema as unknown as core.$ZodType)._zod.run({ value, issues: [] }, context);
  };
  try {
    const first = run(true);
    if (!(first instanceof Promise)) {
      if (first.issues.length === 0) return { value: first.value };
      const { issues } = isLarge(value) ? first : (run(false) as typeof first);
      return { issues: issues.map((issue, index) => (index < ISSUES_SHOWN ? worded(issue) : UNWORDED)) };
    }
  } catch (thrown) {
    // The schema may come from another copy of zod, with its own error class.
    if (!messageOf(thrown).includes('synchronous parse')) throw thrown;
  }
  waiting.add(schema);
  return undefined;
}

const UNWORDED = { message: '' };

function worded(raw: core.$ZodRawIssue): StandardSchemaV1.Issue {
  const issue = util.finalizeIssue(raw, undefined, config());
  if (issue.code !== 'unrecognized_keys') return issue;
  const { shape = {}, error } = (raw.inst as core.$ZodObject | undefined)?._zod.def ?? {};
  // A schema with its own wording has said all that it wants to.
  const meant = error ? undefined : nearest(issue.keys[0] ?? '', Object.keys(shape));
  return meant === undefined ? issue : { ...issue, message: `${issue.message} (did you mean "${meant}"?)` };
}

function isLarge(value: unknown): boolean {
  const found = [value];
  for (const item of found) {
    if (typeof item !== 'object' || item === null) continue;
    const members: unknown[] = Array.isArray(item) ? item : Object.values(item);
    if (found.length + members.length > VALUES_CHECKED_IN_FULL) return true;
    found.push(...members);
  }
  return false;
}

function toValidation<T>(result: StandardSchemaV1.Result<T>, root: string): Validation<T> {
  return result.issues ? { problem: problemOf(result.issues, root) } : result;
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
