import * as z from 'zod/mini';
import { isBase64 } from '../base/base64.js';
import { defineService } from './service.js';

const path = z.string().check(z.minLength(1), z.maxLength(4096));
const kind = z.enum(['file', 'folder', 'link', 'other']);
const mode = z.int().check(z.minimum(0), z.maximum(0o777));
const nothing = z.strictObject({});
const base64 = z.string().check(z.refine(isBase64, 'expected base64'));
const file = z.strictObject({ path, base64, mode: z.optional(mode) });

/** The files of the workspace. Changes are atomic, made under the write lease, and can be rewound. */
export const workspaceService = defineService({
  name: 'workspace',
  methods: {
    read: {
      params: z.strictObject({ path }),
      result: z.strictObject({ base64: z.string(), digest: z.string() }),
      readOnly: true,
    },
    stat: {
      params: z.strictObject({ path }),
      result: z.strictObject({
        info: z.optional(
          z.strictObject({ path: z.string(), kind, size: z.number(), mode, modifiedAt: z.number() }),
        ),
      }),
      readOnly: true,
    },
    list: {
      params: z.strictObject({ path }),
      result: z.array(z.strictObject({ name: z.string(), kind })),
      readOnly: true,
    },
    write: { params: file, result: nothing },
    create: { params: file, result: nothing },
    /** Writes only if the file still has the `expected` digest (`null`: does not exist). */
    swap: {
      params: z.strictObject({ path, base64, expected: z.nullable(z.string()) }),
      result: z.strictObject({ swapped: z.boolean() }),
    },
    remove: { params: z.strictObject({ path }), result: z.strictObject({ removed: z.boolean() }) },
  },
});
