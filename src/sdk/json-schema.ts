import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import type { $ZodType, JSONSchema } from 'zod/v4/core';

export type JsonSchema = Readonly<Record<string, unknown>>;

/** Some libraries' schemas are functions. */
export function isStandardSchema(value: unknown): value is StandardSchemaV1 {
  return '~standard' in Object(value);
}

const zodOptions = {
  unrepresentable: 'any',
  /** A JSON Schema's pattern has no flags, and without them the host would refuse good input. */
  override({ zodSchema, jsonSchema }: { zodSchema: $ZodType; jsonSchema: JSONSchema.BaseSchema }) {
    // A check has no accessors. `_zod.def` is how zod's manual for libraries reads one.
    const patterns = (zodSchema._zod.def.checks ?? []).map(
      ({ _zod }) => (_zod.def as { pattern?: RegExp }).pattern,
    );
    if (!patterns.some((pattern) => /[imsv]/.test(pattern?.flags ?? ''))) return;
    delete jsonSchema.pattern;
    delete jsonSchema.allOf;
  },
} as const;

/** Left to themselves, these throw on what a JSON Schema cannot say, such as a refinement. */
const optionsByVendor = new Map<string, Record<string, unknown>>([
  ['zod', zodOptions],
  ['valibot', { errorMode: 'ignore' }],
]);

/** The JSON Schema of what a Standard Schema takes, if its library can say. */
export async function jsonSchemaOf(schema: StandardSchemaV1): Promise<JsonSchema | undefined> {
  const target = 'draft-07';
  const libraryOptions = optionsByVendor.get(schema['~standard'].vendor);
  const { jsonSchema } = schema['~standard'] as Partial<StandardJSONSchemaV1.Props>;
  if (jsonSchema) return jsonSchema.input({ target, libraryOptions });
  // zod/mini has no JSON Schema of its own, and zod 3, which has no `def`, none at all.
  if (schema['~standard'].vendor !== 'zod' || !('def' in schema)) return undefined;
  // By way of the parent folder, so that the path holds from the bundles too.
  const { toJSONSchema } = await import('../sdk/zod-json-schema.js');
  return toJSONSchema(schema as never, { target, io: 'input', ...zodOptions }) as JsonSchema;
}
