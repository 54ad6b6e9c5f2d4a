import * as z from 'zod/mini';
import { jsonObject, name } from '../schemas/primitives.js';
import { defineKind } from '../kind.js';
import { exclusive } from './exclusive.js';
import { identifier, optionalShownText } from './shown-text.js';

const metadata = z.optional(jsonObject);
const recollection = z.looseObject({
  id: z.optional(name),
  text: z.string(),
  score: z.optional(z.number()),
  metadata,
});
export type Recollection = z.output<typeof recollection>;

const byId = z.looseObject({ id: name });

/** Every operation is optional: a memory that works through tools and hooks alone still takes the one place. */
export const memory = defineKind({
  noun: 'memory',
  descriptor: z.strictObject({ id: identifier, label: optionalShownText }),
  idField: 'id',
  operations: {
    search: {
      input: z.looseObject({ query: z.string(), limit: z._default(z.int().check(z.minimum(1)), 10) }),
      output: z.array(recollection),
      optional: true,
    },
    store: { input: z.looseObject({ text: name, metadata }), output: byId, optional: true },
    get: { input: byId, output: z.nullish(recollection), optional: true },
    /** Gives whether there was such an entry. */
    forget: { input: byId, output: z.boolean(), optional: true },
  },
  defaultOperation: 'search',
  ...exclusive,
});
