import * as z from 'zod/mini';
import { name } from '../schemas/primitives.js';

const options = z.strictObject({
  /** The one to be in force, by its id or its extension's, or `false` for none. Default: the first. */
  use: z.optional(z.union([name, z.literal(false)], 'expected an id, or false')),
});

/** The part of a kind of which one contribution is in force, and the host may say which. */
export const exclusive = {
  options,
  conflicts: { exclusive: true, choice: ({ use }: z.output<typeof options>) => use },
};
