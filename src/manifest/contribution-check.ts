import type { Kind, Kinds } from '../contract/kind.js';
import { PillionError } from '../base/errors.js';
import { isRecord } from '../base/json.js';
import { exceedsBytes, formatBytes, KiB } from '../base/limits.js';
import { plainText } from '../base/plain-text.js';
import { validate, type Validation } from '../base/validate.js';
import type { DeclaredContributions, ExtensionDescriptor } from '../ports/descriptor.js';
import { compileJsonSchema, UnusableSchema, type JsonSchemaCheck } from './json-schema.js';

export interface CheckedDescriptor {
  readonly descriptor: Readonly<Record<string, unknown>>;
  /** By operation: the JSON Schema that the descriptor has for its input. */
  readonly inputChecks: ReadonlyMap<string, JsonSchemaCheck>;
}

/** Compiling one holds up the host, and no model would want to read more. */
const SCHEMA_BYTES = 128 * KiB;
const NO_CHECKS: CheckedDescriptor['inputChecks'] = new Map();
const ID = /^[^\s\p{C}](?:[^\p{C}]{0,510}[^\s\p{C}])?$/u;

type InputRules = Pick<DeclaredContributions, 'checksInput' | 'inputOptions'>;

/** Checks one descriptor against its kind, whether a manifest or a process gave it. A problem names the field. */
export async function checkDescriptor(
  kind: Kind,
  id: string,
  written: Readonly<Record<string, unknown>>,
  root: string,
  rules?: InputRules,
): Promise<Validation<CheckedDescriptor>> {
  const fields = await checkDescriptorFields(kind, id, written, root);
  return fields.problem === undefined
    ? compileInputChecks(kind, fields.value.descriptor, root, rules)
    : fields;
}

/** The quick half of `checkDescriptor`. It leaves `inputChecks` empty. */
export async function checkDescriptorFields(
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
  return { value: { descriptor, inputChecks: NO_CHECKS } };
}

/** The other half. */
export async function compileInputChecks(
  kind: Kind,
  descriptor: CheckedDescriptor['descriptor'],
  root: string,
  { checksInput, inputOptions }: InputRules = {},
): Promise<Validation<CheckedDescriptor>> {
  const inputChecks = new Map<string, JsonSchemaCheck>();
  for (const [operation, { schemaField }] of Object.entries(kind.operations)) {
    const schema = schemaField === undefined ? undefined : descriptor[schemaField];
    if (!isRecord(schema)) continue;
    if (exceedsBytes(JSON.stringify(schema), SCHEMA_BYTES)) {
      if (checksInput) continue;
      return { problem: `${root}.${schemaField}: is over the limit of ${formatBytes(SCHEMA_BYTES)}` };
    }
    try {
      const check = await compileJsonSchema(schema, inputOptions);
      inputChecks.set(operation, checksInput ? asFarAsUsable(check) : check);
    } catch (thrown) {
      if (!(thrown instanceof UnusableSchema)) throw thrown;
      if (!checksInput) return { problem: `${root}.${schemaField}: ${thrown.message}` };
    }
  }
  return { value: { descriptor, inputChecks } };
}

function asFarAsUsable(check: JsonSchemaCheck): JsonSchemaCheck {
  return {
    ...check,
    warnings: [],
    problemOf(value, root, length) {
      try {
        return check.problemOf(value, root, length);
      } catch (thrown) {
        if (thrown instanceof UnusableSchema) return undefined;
        throw thrown;
      }
    },
  };
}

/** Throws `MANIFEST_INVALID` for a descriptor in the manifest that does not fit its kind. One with no field only declares an id. */
export async function checkDeclaredContributions(
  { id: extension, contributes = [] }: ExtensionDescriptor,
  kinds: Kinds,
): Promise<void> {
  for (const { name, where, descriptors = {} } of contributes) {
    const kind = Object.hasOwn(kinds, name) ? kinds[name] : undefined;
    for (const [id, fields] of Object.entries(descriptors)) {
      if (!kind || Object.keys(fields).length === 0) continue;
      const { problem } = await checkDescriptor(kind, id, fields, `${name}["${id}"]`);
      if (problem === undefined) continue;
      throw new PillionError('MANIFEST_INVALID', {
        extension,
        message: plainText(`${where}: ${problem}`),
        hint: 'Correct that field. A descriptor in a manifest must be valid by itself, or else be {}.',
      });
    }
  }
}
