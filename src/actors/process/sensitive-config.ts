import type { ExtensionDescriptor } from '../../ports/descriptor.js';
import { isRecord } from '../../base/json.js';
import { markAsSecret } from '../../base/known-secrets.js';

/** The values of a config that its manifest marks as secrets, by a hint or in the schema. */
export function sensitiveValues(
  { uiHints = {}, configSchema }: ExtensionDescriptor,
  config: unknown,
): Set<string> {
  const dotted = (path: string) => path.replace(/\[(\d*)\]/g, (_, index: string) => `.${index || '*'}`);
  const hinted = Object.entries(uiHints)
    .filter(([, { sensitive }]) => sensitive)
    .flatMap(([path]) => valuesAt(config, dotted(path)));
  return markAsSecret([hinted, configSchema && markedIn(config, [configSchema.schema], configSchema.schema)]);
}

/** `*` stands for any key or index. A key may have dots of its own, and a path may pass over a list's index. */
function valuesAt(value: unknown, path: string): unknown[] {
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, item]: [string, unknown]) => {
    const step = [key, '*'].find((it) => path === it || path.startsWith(`${it}.`));
    if (step === undefined) return Array.isArray(value) ? valuesAt(item, path) : [];
    return step === path ? [item] : valuesAt(item, path.slice(step.length + 1));
  });
}

type Schema = Record<string, unknown>;

const isMarked = (schema: Schema) =>
  schema.format === 'password' || [schema.writeOnly, schema.sensitive, schema['x-sensitive']].includes(true);

function markedIn(value: unknown, given: readonly unknown[], root: object): unknown[] {
  const schemas = withBranches(given, root);
  if (schemas.some(isMarked)) return [value];
  if (schemas.length === 0 || typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, item]) => {
    const below = schemas.flatMap((schema) =>
      Array.isArray(value) ? [schema.prefixItems, schema.items].flat() : fieldSchemas(schema, key),
    );
    return markedIn(item, below, root);
  });
}

/** No pattern is run, since one can backtrack for ever: a field without a schema of its own gets those of all. */
function fieldSchemas(
  { properties, patternProperties, additionalProperties }: Schema,
  key: string,
): unknown[] {
  if (isRecord(properties) && Object.hasOwn(properties, key)) return [properties[key]];
  return [additionalProperties, ...(isRecord(patternProperties) ? Object.values(patternProperties) : [])];
}

/** With all that they refer to or combine. A mark in any branch counts. */
function withBranches(given: readonly unknown[], root: object): Schema[] {
  const schemas = new Set(given.filter(isRecord));
  for (const { $ref, allOf, anyOf, oneOf, then, else: otherwise } of schemas) {
    const target = typeof $ref === 'string' && referredTo($ref, root);
    const branches = [target, allOf, anyOf, oneOf, then, otherwise];
    for (const branch of branches.flat().filter(isRecord)) schemas.add(branch);
  }
  return [...schemas];
}

function referredTo(reference: string, root: object): unknown {
  const [, ...steps] = reference.slice(reference.indexOf('#')).split('/');
  return steps.reduce<unknown>(
    (schema, step) => (schema as Schema | undefined)?.[step.replaceAll('~1', '/').replaceAll('~0', '~')],
    root,
  );
}
