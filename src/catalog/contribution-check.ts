import type { Kind } from '../contract/kind.js';
import { isRecord } from '../protocol/envelope.js';
import { validate, type Validation } from '../protocol/validate.js';
import { compileJsonSchema, UnusableSchema, type JsonSchemaCheck } from './json-schema.js';

export interface CheckedDescriptor {
  readonly descriptor: Readonly<Record<string, unknown>>;
  /** By operation: the JSON Schema that the descriptor has for its input. */
  readonly inputChecks: ReadonlyMap<string, JsonSchemaCheck>;
}

const ID = /^[^\s\p{C}](?:[^\p{C}]{0,510}[^\s\p{C}])?$/u;

/** Checks one descriptor against its kind, whether a manifest or a process gave it. A problem names the field. */
export async function checkDescriptor(
  kind: Kind,
  id: string,
  written: Readonly<Record<string, unknown>>,
  root: string,
): Promise<Validation<CheckedDescriptor>> {
  if (!ID.test(id))
    return { problem: `${root}: an id must be 1 to 512 visible characters, with no space at either end` };
  const fields = kind.idField === undefined ? written : { ...written, [kind.idField]: id };
  const checked = await validate(kind.descriptor, fields, root);
  if (checked.problem !== undefined) return checked;
  const descriptor = checked.value;
  if (!isRecord(descriptor)) return { problem: `${root}: its kind's schema did not give an object` };

  const inputChecks = new Map<string, JsonSchemaCheck>();
  for (const [operation, { schemaField }] of Object.entries(kind.operations)) {
    const schema = schemaField === undefined ? undefined : descriptor[schemaField];
    if (!isRecord(schema)) continue;
    try {
      inputChecks.set(operation, await compileJsonSchema(schema));
    } catch (thrown) {
      if (!(thrown instanceof UnusableSchema)) throw thrown;
      return { problem: `${root}.${schemaField}: ${thrown.message}` };
    }
  }
  return { value: { descriptor, inputChecks } };
}
