import * as z from 'zod/mini';
import { PillionError } from '../../base/errors.js';
import { jsonObject, optionalNames } from '../schemas/primitives.js';
import { defineKind } from '../kind.js';
import { description, shownText } from './shown-text.js';

const any = z.optional(z.unknown());

const answer = z.discriminatedUnion('ok', [
  z.strictObject({ ok: z.literal(true), payload: any }),
  z.strictObject({
    ok: z.literal(false),
    error: z.strictObject({ code: shownText.check(z.minLength(1)), message: shownText, details: any }),
  }),
]);
export type GatewayAnswer = z.output<typeof answer>;

export const gatewayMethods = defineKind({
  noun: 'gateway method',
  descriptor: z.strictObject({
    name: z
      .string()
      .check(
        z.regex(
          /^[a-z][\w.:/-]{0,127}$/i,
          'must be a letter, then up to 127 letters, digits or any of . : / _ -',
        ),
      ),
    description,
    /** A JSON Schema of its params. */
    parameters: z.optional(jsonObject),
  }),
  idField: 'name',
  operations: {
    run: {
      input: z._default(z.unknown(), () => ({})),
      // A handler gives an answer, and `invoke` its payload.
      output: answer as z.ZodMiniType<unknown, GatewayAnswer>,
      schemaField: 'parameters',
    },
  },
  options: z.strictObject({ reserved: optionalNames }),
  conflicts: { reserved: ({ reserved }) => reserved },
  async around(invocation) {
    const answered = (await invocation.proceed(invocation.input)) as GatewayAnswer;
    if (answered.ok) return answered.payload;
    const { id, extension } = invocation.contribution;
    const conceal = (_: string, value: unknown) =>
      typeof value === 'string' ? invocation.show(value) : value;
    const error = JSON.parse(JSON.stringify(answered.error), conceal) as typeof answered.error;
    throw new PillionError('METHOD_REFUSED', {
      extension,
      message: `The gateway method "${id}" refused with ${error.code}: ${error.message}`,
      hint: "The method's own code, message and details are this error's details.",
      details: error,
    });
  },
});
