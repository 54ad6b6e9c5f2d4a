import * as z from 'zod/mini';
import { jsonProblem } from './json.js';
import { invalidOptions, noSuchOption } from './option-names.js';
import { decode } from './validate.js';

export { invalidOptions };

export const text = z.string().check(z.minLength(1));

/** A function among a host's options. Only that it is one is checked. */
export function functionOf<Signature>(problem = 'expected a function') {
  return z.custom<Signature>((value) => typeof value === 'function', problem);
}

export const callable = functionOf();

export const abortSignal = z.custom(
  (value) => typeof (value as AbortSignal | null)?.aborted === 'boolean',
  'expected an AbortSignal',
);

/** Any value that JSON can carry. */
export const json = z.unknown().check(
  z.refine((value) => jsonProblem(value, '') === undefined, {
    error: ({ input }) => jsonProblem(input, ''),
  }),
);

/** Every field of `shape` may be left out, and a misspelt one is named with the nearest. */
export function options<Shape extends z.core.$ZodShape>(shape: Shape, required: z.core.$ZodShape = {}) {
  const known = Object.keys({ ...required, ...shape });
  const error = (issue: { code?: string; keys?: string[] }) => {
    const [key] = issue.code === 'unrecognized_keys' ? (issue.keys ?? []) : [];
    return key === undefined ? undefined : noSuchOption(key, known);
  };
  return z.strictObject(
    {
      ...Object.fromEntries(Object.entries(shape).map(([key, field]) => [key, z.optional(field)])),
      ...required,
    },
    { error },
  );
}

export function checkOptions(optionsSchema: z.ZodMiniType, given: unknown, caller: string): void {
  const { problem } = decode(optionsSchema, given, 'options');
  if (problem !== undefined) throw invalidOptions(`${caller}: ${problem}`);
}
