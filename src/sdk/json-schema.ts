import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';

export type JsonSchema = Readonly<Record<string, unknown>>;

/** Some libraries' schemas are functions. */
export function isStandardSchema(value: unknown): value is StandardSchemaV1 {
  return '~standard' in Object(value);
}

/** The JSON Schema of what a Standard Schema takes, if its library can say. */
export async function jsonSchemaOf(schema: StandardSchemaV1): Promise<JsonSchema | undefined> {
  const target = 'draft-07';
  const libraryOptions = { unrepresentable: 'any' } as const;
  const { jsonSchema } = schema['~standard'] as Partial<StandardJSONSchemaV1.Props>;
  if (jsonSchema) return jsonSchema.input({ target, libraryOptions });
  if (!('_zod' in schema)) return undefined;
  // By way of the parent folder, so that the path holds from the bundles too.
  const { toJSONSchema } = await import('../sdk/zod-json-schema.js');
  return toJSONSchema(schema as never, { target, io: 'input', ...libraryOptions }) as JsonSchema;
}
