// Generators mix drafts, and OpenAPI's own words, whatever their `$schema` says. So a schema's keywords decide its draft.
import { isRecord } from '../base/json.js';

type Schema = Record<string, unknown>;
export type Draft = '07' | '2019-09' | '2020-12';

const HOLD_SCHEMAS = [
  ...['allOf', 'anyOf', 'oneOf', 'not', 'if', 'then', 'else'],
  ...['items', 'prefixItems', 'additionalItems', 'unevaluatedItems', 'contains'],
  ...['additionalProperties', 'unevaluatedProperties', 'propertyNames'],
];
const NAME_SCHEMAS = [
  'properties',
  'patternProperties',
  'dependencies',
  'dependentSchemas',
  '$defs',
  'definitions',
];
const SINCE_2019 = /^(?:unevaluated|dependent[RS]|m..Contains$|\$recursive)/;
const SINCE_2020 = /^(?:prefixItems$|\$dynamic)/;
/** These would refuse a null that `type` lets through. */
const BESIDE_TYPE = ['$ref', 'allOf', 'anyOf', 'oneOf', 'not', 'const'];

/** Rewrites a schema, in place, to say the same in one draft that Ajv has, and gives that draft. */
export function settleDraft(root: Schema): Draft {
  const named = /2019-09|2020-12/.exec(String(root.$schema))?.[0] as Draft | undefined;
  const schemas = schemasIn(root);
  const ids = new Set<unknown>();
  for (const schema of schemas) {
    tidy(schema);
    fromDraft4(schema);
    fromOpenApi(schema);
    // A schema that is used twice is written out twice, with its id.
    if (ids.has(schema.$id) || /^https?:\/\/json-schema\.org\//.test(String(schema.$id))) delete schema.$id;
    ids.add(schema.$id);
  }
  const uses = (keywords: RegExp) => schemas.some((it) => Object.keys(it).some((key) => keywords.test(key)));
  const hasOldTuple = schemas.some(({ items }) => Array.isArray(items));
  if (!hasOldTuple && uses(SINCE_2020)) return '2020-12';
  if (named === '2020-12' && !hasOldTuple) return named;
  return named || uses(SINCE_2019) ? '2019-09' : '07';
}

/** Each comes before those within it. */
function schemasIn(root: Schema): Schema[] {
  const all = [root];
  const valuesOf = (map: unknown) => (isRecord(map) ? Object.values(map) : []);
  for (const schema of all) {
    const held = HOLD_SCHEMAS.flatMap((keyword) => schema[keyword]);
    const named = NAME_SCHEMAS.flatMap((keyword) => valuesOf(schema[keyword]));
    const components = valuesOf(schema.components).flatMap(valuesOf);
    for (const inner of [...held, ...named, ...components]) if (isRecord(inner)) all.push(inner);
  }
  return all;
}

function tidy(schema: Schema): void {
  delete schema.$schema;
  // With it, a check would give a promise, which counts as a yes.
  delete schema.$async;
  if (!Array.isArray(schema.examples)) delete schema.examples;
  // Go writes null for a list or a map that is empty.
  for (const [keyword, value] of Object.entries(schema))
    if (value === null && keyword !== 'const') delete schema[keyword];
  for (const keyword of ['required', 'enum', 'type'])
    if (Array.isArray(schema[keyword])) schema[keyword] = [...new Set(schema[keyword])];
  for (const keyword of ['prefixItems', 'items', 'allOf'])
    if (Array.isArray(schema[keyword]) && schema[keyword].length === 0)
      schema[keyword] = keyword === 'items' ? true : [true];
}

function fromDraft4(schema: Schema): void {
  if (typeof schema.id === 'string') {
    // zod writes an `id` as a mere name, which must not become the base of the references within.
    if (/[:#]/.test(schema.id)) schema.$id ??= schema.id;
    delete schema.id;
  }
  for (const [flag, bound] of [
    ['exclusiveMinimum', 'minimum'],
    ['exclusiveMaximum', 'maximum'],
  ] as const) {
    if (schema[flag] === true && bound in schema) schema[flag] = schema[bound];
    else if (typeof schema[flag] === 'boolean') delete schema[flag];
  }
  // In draft 3, a property said so itself.
  if (typeof schema.required === 'boolean') delete schema.required;
  const { properties, required = [] } = schema;
  const marked = Object.entries(isRecord(properties) ? properties : {})
    .filter(([, property]) => isRecord(property) && property.required === true)
    .map(([name]) => name);
  if (marked.length > 0 && Array.isArray(required)) schema.required = [...new Set([...required, ...marked])];
}

function fromOpenApi(schema: Schema): void {
  const { nullable, type, enum: values } = schema;
  if (typeof nullable === 'boolean') delete schema.nullable;
  if (nullable !== true) return;
  if (type !== undefined) schema.type = [...new Set([type, 'null'].flat())];
  if (Array.isArray(values) && !values.includes(null)) values.push(null);
  const others = Object.entries(schema).filter(([keyword]) => BESIDE_TYPE.includes(keyword));
  for (const [keyword] of others) delete schema[keyword];
  if (others.length > 0) schema.anyOf = [Object.fromEntries(others), { type: 'null' }];
}
