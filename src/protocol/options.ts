import * as z from 'zod/mini';
import { PillionError } from './errors.js';
import { functionOf } from './schemas/primitives.js';
import { suggest } from './suggest.js';
import { decode } from './validate.js';

export const text = z.string().check(z.minLength(1));

export const callable = functionOf();

/** Every field of `shape` may be left out, and a misspelt one is named with the nearest. */
export function options<Shape extends z.core.$ZodShape>(shape: Shape, required: z.core.$ZodShape = {}) {
  const known = Object.keys({ ...required, ...shape });
  const error = (issue: { code?: string; keys?: string[] }) => {
    const [key] = issue.code === 'unrecognized_keys' ? (issue.keys ?? []) : [];
    return key === undefined ? undefined : `there is no option "${key}". ${suggest(key, known)}`;
  };
  return z.strictObject(
    {
      ...required,
      ...Object.fromEntries(Object.entries(shape).map(([key, field]) => [key, z.optional(field)])),
    },
    { error },
  );
}

export function checkOptions(optionsSchema: z.ZodMiniType, given: unknown, caller: string): void {
  const { problem } = decode(optionsSchema, given, 'options');
  if (problem !== undefined) throw invalidOptions(`${caller}: ${problem}`);
}

export function invalidOptions(message: string): PillionError {
  return new PillionError('INVALID_OPTIONS', {
    message,
    hint: 'Correct the option. Its type says what it takes.',
  });
}
