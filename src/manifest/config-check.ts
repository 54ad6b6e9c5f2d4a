import { PillionError } from '../base/errors.js';
import { plainText } from '../base/plain-text.js';
import type { ExtensionDescriptor } from '../ports/descriptor.js';
import { compileJsonSchema, UnusableSchema, type JsonSchemaCheck } from './json-schema.js';

/** Throws `CONFIG_INVALID`, or `MANIFEST_INVALID` for the schema. No config counts as `{}`. Values are never quoted. */
export async function checkConfig(extension: ExtensionDescriptor, config: unknown): Promise<void> {
  const problem = await withSchema(extension, (check) => check.problemOf(config ?? {}, 'config'));
  if (problem === undefined) return;
  throw new PillionError('CONFIG_INVALID', {
    extension: extension.id,
    message: plainText(`The config of "${extension.id}" does not fit its schema. ${problem}`),
    hint: `Correct the config that the host gives it. The schema is in ${extension.manifestPath}.`,
  });
}

/** Throws `MANIFEST_INVALID` for a schema that is none. Resolves to the keywords that would be ignored. */
export async function checkConfigSchema(extension: ExtensionDescriptor): Promise<readonly string[]> {
  const warnings = (await withSchema(extension, (check) => check.warnings)) ?? [];
  return warnings.map((warning) => plainText(`${extension.configSchema?.where}: ${warning}`));
}

async function withSchema<T>(
  { id, configSchema }: ExtensionDescriptor,
  use: (check: JsonSchemaCheck) => T,
): Promise<T | undefined> {
  if (!configSchema) return undefined;
  try {
    return use(await compileJsonSchema(configSchema.schema));
  } catch (thrown) {
    if (!(thrown instanceof UnusableSchema)) throw thrown;
    throw new PillionError('MANIFEST_INVALID', {
      extension: id,
      message: plainText(`${configSchema.where}: ${thrown.message}`),
      hint: thrown.hint,
    });
  }
}
