// Schemas that read JSON as the format's Go host does, which is what its extensions are tested against.
import * as z from 'zod/mini';
import { isRecord } from '../../base/json.js';

type Shape = z.core.$ZodShape;
type Schema = z.ZodMiniType;

export type Struct<S extends Shape> = z.ZodMiniType<
  z.output<z.ZodMiniObject<S>>,
  z.input<z.ZodMiniObject<S>>
>;

/** An object whose keys match in any letter case. Unknown keys vanish unless refused, and `null` counts as absent. */
export function struct<S extends Shape>(shape: S, unknownKeys?: 'refuse'): Struct<S> {
  const keys = new Map(Object.keys(shape).map((key) => [key.toLowerCase(), key]));
  const isCanonical = (value: Record<string, unknown>) => {
    for (const key in value) if (value[key] === null || !Object.hasOwn(shape, key)) return false;
    return true;
  };
  const respell = (value: unknown) => {
    if (!isRecord(value) || isCanonical(value)) return value;
    const copy: Record<string, unknown> = {};
    // The last spelling wins, and a patch's keys come after those of the payload.
    for (const [written, member] of Object.entries(value)) {
      const key = keys.get(written.toLowerCase());
      if (key !== undefined && member !== null) copy[key] = member;
      else if (key !== undefined) delete copy[key];
      else if (unknownKeys) Object.defineProperty(copy, written, { enumerable: true });
    }
    return copy;
  };
  return z.pipe(
    z.transform(respell),
    (unknownKeys ? z.strictObject(shape) : z.object(shape)) as Schema,
  ) as Struct<S>;
}

// A field that is always present has its zero value when it is not given.
export const text = z._default(z.string(), '');
export const whole = z._default(z.int(), 0);
export const flag = z._default(z.boolean(), false);

export function nested<S extends Schema>(schema: S) {
  return z.prefault(schema, () => ({}) as z.input<S> & {});
}

export function orNull<S extends Schema>(schema: S) {
  return z._default(z.nullable(schema), null as never);
}

export const maybeText = z.optional(z.string());
export const maybeWhole = z.optional(z.int());
export const maybeFlag = z.optional(z.boolean());

export const texts = z.array(z.string());
export const textMap = z.record(z.string(), z.string());
