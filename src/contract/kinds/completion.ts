import * as z from 'zod/mini';
import { optionalCount, optionalFlag } from '../schemas/primitives.js';

const input = z.strictObject({
  /** The name of the argument, or of the template's variable. */
  argument: z.string(),
  /** What has been typed of it. */
  value: z._default(z.string(), ''),
  /** The others that are filled in already. */
  others: z._default(z.record(z.string(), z.string()), () => ({})),
});
export type CompletionInput = z.output<typeof input>;

const output = z.object({
  /** The best first. */
  values: z.array(z.string()),
  /** How many there are in all, if that is known. */
  total: optionalCount,
  hasMore: optionalFlag,
});
export type Completion = z.output<typeof output>;

/** The operation that suggests values while a person types. */
export const complete = { input, output, optional: true } as const;
