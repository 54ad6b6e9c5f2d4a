import type { StandardSchemaV1 } from '@standard-schema/spec';
import { config } from 'zod/mini';
import { en } from 'zod/locales';

// zod/mini comes without messages. This is what importing `zod` does too, and a locale already chosen stays.
if (!config().localeError) config(en());

export type Validation<T> =
  | { readonly value: T; readonly problem?: undefined }
  | { readonly problem: string };

const ISSUES_SHOWN = 3;
const PROBLEM_LENGTH = 500;

/** Checks a value against any Standard Schema. A problem names the fields, under `root`. */
export function validate<Schema extends StandardSchemaV1>(
  schema: Schema,
  value: unknown,
  root: string,
):
  | Validation<StandardSchemaV1.InferOutput<Schema>>
  | Promise<Validation<StandardSchemaV1.InferOutput<Schema>>> {
  const result = schema['~standard'].validate(value);
  return result instanceof Promise
    ? result.then((late) => toValidation(late, root))
    : toValidation(result, root);
}

/** The same for the wire's own schemas, which never wait. */
export function decode<Schema extends StandardSchemaV1>(schema: Schema, value: unknown, root: string) {
  return validate(schema, value, root) as Validation<StandardSchemaV1.InferOutput<Schema>>;
}

function toValidation<T>(result: StandardSchemaV1.Result<T>, root: string): Validation<T> {
  if (!result.issues) return result;
  const shown = result.issues.slice(0, ISSUES_SHOWN).map(({ path = [], message }) => {
    const keys = path.map((segment) => (typeof segment === 'object' ? segment.key : segment));
    return `${formatPath([root, ...keys])}: ${message.replace(/^Invalid input: /, '')}`.slice(
      0,
      PROBLEM_LENGTH,
    );
  });
  const more = result.issues.length - shown.length;
  return { problem: shown.join('; ') + (more > 0 ? `; and ${more} more` : '') };
}

/** `['runtime', 'args', 0]` reads `runtime.args[0]`. */
export function formatPath(path: readonly PropertyKey[]): string {
  return path
    .map((key, index) =>
      typeof key === 'number' ? `[${key}]` : index === 0 ? String(key) : `.${String(key)}`,
    )
    .join('');
}
