// All of the SDK that needs zod. Reach it through `loadSchemas`.
import type * as z from 'zod/mini';
import type { HookPoints } from '../contract/hook-point.js';
import { standardHooks, wireHooks } from '../contract/standard-hooks.js';
import { definitionOf } from '../base/validate.js';
import { isRecord } from '../base/json.js';

export { contentReadResult } from '../protocol/v2/intercept.js';
export { chunk } from '../contract/schemas/provider.js';
export { surfacePayloads } from '../contract/schemas/ui.js';
export { decode, problemOf } from '../base/validate.js';

export const standardPoints: HookPoints = standardHooks;

/** A plain host leaves out every field that holds its zero value. This puts them back, and refuses nothing. */
export function withZeroValues(point: string, payload: unknown): unknown {
  if (!Object.hasOwn(wireHooks, point)) return payload;
  return fill(wireHooks[point as keyof typeof wireHooks].payload, payload);
}

function fill(schema: z.core.$ZodType, value: unknown): unknown {
  const def = definitionOf(schema);
  switch (def.type) {
    case 'object': {
      const filled = value ?? {};
      if (!isRecord(filled)) return filled;
      for (const [key, field] of Object.entries(def.shape)) {
        const member = fill(field, filled[key]);
        if (member !== undefined) filled[key] = member;
      }
      return filled;
    }
    case 'array':
      return Array.isArray(value) ? value.map((item) => fill(def.element, item)) : (value ?? []);
    case 'default':
      return fill(def.innerType, value ?? def.defaultValue);
    case 'optional':
      return value === undefined || value === null ? value : fill(def.innerType, value);
    case 'string':
      return value ?? '';
    default:
      return value;
  }
}
