import type { StandardSchemaV1 } from '@standard-schema/spec';
import { compile, version, type $ZodType } from 'zod/v4/core';

/** Compiling costs about as much as this many checks, so a schema that is seldom used never pays it. */
const USES_BEFORE_COMPILING = 100;

const known = new WeakMap<StandardSchemaV1, { uses: number; fastest: StandardSchemaV1 }>();

/**
 * The same schema, compiled by zod once it is in steady use. It accepts, refuses and words problems as before.
 * This is apart from `validate` because the compiler would add half to the SDK's bundle.
 */
export function compiled<Schema extends StandardSchemaV1>(schema: Schema): Schema {
  let entry = known.get(schema);
  if (!entry) known.set(schema, (entry = { uses: 0, fastest: schema }));
  if (++entry.uses === USES_BEFORE_COMPILING && isOfOurZod(schema)) entry.fastest = compile(schema);
  return entry.fastest as Schema;
}

/** Another release of zod may lay its schemas out differently. */
function isOfOurZod(schema: StandardSchemaV1): schema is $ZodType {
  return (schema as Partial<$ZodType>)._zod?.version === version;
}
