import * as z from 'zod/mini';
import { empty, opaque } from './schemas/primitives.js';
import { defineService } from './service.js';

const KEY_LENGTH = 1024;
const key = z.string().check(z.minLength(1), z.maxLength(KEY_LENGTH));

/** An extension's own JSON values, by key. They outlive its crashes, reloads and the host itself. */
export const stateService = defineService({
  name: 'state',
  methods: {
    get: {
      params: z.strictObject({ key }),
      result: z.strictObject({ value: z.optional(z.unknown()) }),
      readOnly: true,
    },
    keys: { params: empty, result: z.array(z.string()), readOnly: true },
    set: { params: z.strictObject({ key, value: opaque }), result: empty },
    delete: { params: z.strictObject({ key }), result: empty },
    /** Sets the key only if it still holds `expected` (absent: nothing). Otherwise gives what it holds now. */
    swap: {
      params: z.strictObject({ key, expected: z.optional(z.unknown()), value: opaque }),
      result: z.strictObject({ swapped: z.boolean(), current: z.optional(z.unknown()) }),
    },
  },
});
