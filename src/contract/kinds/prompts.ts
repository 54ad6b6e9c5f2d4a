import * as z from 'zod/mini';
import { PillionError } from '../../base/errors.js';
import { defineKind } from '../kind.js';
import { name, optionalFlag, optionalText } from '../schemas/primitives.js';
import { complete } from './completion.js';
import { description, optionalShownText } from './shown-text.js';

const descriptor = z.strictObject({
  name: z
    .string()
    .check(z.regex(/^\P{C}{1,256}$/u, 'must be 1 to 256 characters, with no control character')),
  /** For people. */
  label: optionalShownText,
  description,
  /** What a person fills in. Each is a string. */
  arguments: z._default(
    z.array(z.strictObject({ name, label: optionalShownText, description, required: optionalFlag })),
    () => [],
  ),
});
export type PromptDescriptor = z.output<typeof descriptor>;

const result = z.looseObject({
  description: optionalText,
  messages: z.array(
    z.looseObject({
      role: z.enum(['user', 'assistant']),
      /** One block, as in a tool's result. */
      content: z.looseObject({ type: z.string(), text: optionalText }),
    }),
  ),
});
export type PromptResult = z.output<typeof result>;

export const prompts = defineKind({
  noun: 'prompt',
  descriptor,
  idField: 'name',
  operations: {
    /** Its input is the arguments, by name. */
    get: { input: z._default(z.record(z.string(), z.string()), () => ({})), output: result },
    /** Suggests values for an argument. */
    complete,
  },
  defaultOperation: 'get',
  authorize({ contribution, operation, input }) {
    if (operation !== 'get') return;
    const missing = contribution.arguments.find(
      (it) => it.required && !Object.hasOwn(input as object, it.name),
    );
    if (!missing) return;
    throw new PillionError('INVALID_PAYLOAD', {
      message: `The prompt "${contribution.id}" needs the argument "${missing.name}".`,
      hint: 'Pass it as a string. The extension was not called.',
    });
  },
});
