import { createContext, Script, type Context } from 'node:vm';
import type { Ajv, ErrorObject, ValidateFunction } from 'ajv';
import { messageOf, PillionError } from '../protocol/errors.js';
import { plainText } from '../protocol/plain-text.js';
import { suggest } from '../protocol/suggest.js';
import { formatPath } from '../protocol/validate.js';
import type { ExtensionDescriptor } from './descriptor.js';
import { quote } from './manifest-error.js';

const CHECK_MS = 2_000;
const SMALL_SCHEMA = 10_000;
const PROBLEMS_SHOWN = 5;
/** Ajv keeps all that it ever compiled, so after this many schemas it is replaced. */
const SCHEMAS_KEPT = 2_000;

interface Compiled {
  readonly validate: ValidateFunction;
  readonly warnings: readonly string[];
  readonly mayRunAway: boolean;
}

const compilers = new Map<string, Promise<Ajv>>();
const compiled = new Map<string, Compiled>();
let logged: string[] = [];

/** Throws `CONFIG_INVALID`, or `MANIFEST_INVALID` for the schema. No config counts as `{}`. Values are never quoted. */
export async function checkConfig(extension: ExtensionDescriptor, config: unknown): Promise<void> {
  const { validate, mayRunAway = false } = (await compile(extension)) ?? {};
  if (!validate || bounded(extension, mayRunAway, () => validate(config ?? {}))) return;
  const problems = [...new Set(validate.errors?.map(describe))];
  const more = problems.length - PROBLEMS_SHOWN;
  const shown = problems.slice(0, PROBLEMS_SHOWN).join(' ') + (more > 0 ? ` And ${more} more.` : '');
  throw new PillionError('CONFIG_INVALID', {
    extension: extension.id,
    message: plainText(`The config of "${extension.id}" does not fit its schema. ${shown}`),
    hint: `Correct the config that the host gives it. The schema is in ${extension.manifestPath}.`,
  });
}

/** Throws `MANIFEST_INVALID` for a schema that is none. Resolves to the keywords that would be ignored. */
export async function checkConfigSchema(extension: ExtensionDescriptor): Promise<readonly string[]> {
  const { warnings = [] } = (await compile(extension)) ?? {};
  return warnings.map((warning) => plainText(`${extension.configSchema?.where}: ${warning}`));
}

async function compile(extension: ExtensionDescriptor): Promise<Compiled | undefined> {
  if (!extension.configSchema) return undefined;
  const text = JSON.stringify(extension.configSchema.schema);
  const known = compiled.get(text);
  if (known) return known;
  if (compiled.size >= SCHEMAS_KEPT) for (const cache of [compiled, compilers]) cache.clear();

  // Without `$async`, a check gives its answer and not a promise, which would count as a yes.
  const { $schema, $async: _, ...schema } = JSON.parse(text) as Record<string, unknown>;
  const draft = /2019-09|2020-12/.exec(typeof $schema === 'string' ? $schema : '')?.[0] ?? '07';
  if (!compilers.has(draft)) compilers.set(draft, createCompiler(draft));
  const ajv = await (compilers.get(draft) as Promise<Ajv>);
  logged = [];
  const mayRunAway = text.length > SMALL_SCHEMA || /"pattern|ref"/i.test(text);
  const validate = bounded(extension, mayRunAway, () => ajv.compile(schema));
  const keywords = Object.keys(ajv.RULES.keywords);
  const warnings = [...new Set(logged)].map((line) => {
    const unknown = /unknown keyword: "(.*)"/.exec(line)?.[1];
    if (unknown === undefined) return line.replace(/^strict mode: /, '');
    return `The keyword ${quote(unknown)} is unknown, and checks nothing. ${suggest(unknown, keywords)}`;
  });
  const result = { validate, warnings, mayRunAway };
  compiled.set(text, result);
  return result;
}

async function createCompiler(draft: string): Promise<Ajv> {
  const Compiler =
    draft === '2020-12'
      ? (await import('ajv/dist/2020.js')).Ajv2020
      : draft === '2019-09'
        ? (await import('ajv/dist/2019.js')).Ajv2019
        : (await import('ajv')).Ajv;
  const note = (line: unknown) => void logged.push(String(line));
  return new Compiler({
    allErrors: true,
    verbose: true,
    strict: false,
    strictSchema: 'log',
    validateFormats: false,
    addUsedSchema: false,
    code: { optimize: false },
    logger: { log: note, warn: note, error: note },
  });
}

const runWork = new Script('work()');
let context: Context | undefined;

/**
 * A schema is an extension's text that runs in the host, and patterns and references can take years. A deadline
 * costs a thread, so a small schema with neither goes without.
 */
function bounded<T>({ id, configSchema }: ExtensionDescriptor, mayRunAway: boolean, work: () => T): T {
  try {
    if (!mayRunAway) return work();
    context = Object.assign(context ?? createContext(), { work });
    return runWork.runInContext(context, { timeout: CHECK_MS }) as T;
  } catch (thrown) {
    const isSlow = (thrown as NodeJS.ErrnoException).code === 'ERR_SCRIPT_EXECUTION_TIMEOUT';
    // An interrupted compiler is in no state to go on.
    if (isSlow) compilers.clear();
    const problem = isSlow
      ? `it took more than ${CHECK_MS} ms`
      : messageOf(thrown).replaceAll(' data/', ' #/').slice(0, 500);
    throw new PillionError('MANIFEST_INVALID', {
      extension: id,
      message: plainText(`${configSchema?.where}: This JSON Schema cannot be used: ${problem}`),
      hint: isSlow
        ? 'Look for a "pattern" that backtracks.'
        : 'Correct the schema. A "$ref" must stay within it.',
    });
  }
}

function describe({ instancePath, keyword, params, message, parentSchema }: ErrorObject): string {
  const keys = instancePath
    .split('/')
    .slice(1)
    .map((key) => (/^\d+$/.test(key) ? Number(key) : key.replaceAll('~1', '/').replaceAll('~0', '~')));
  const at = (...more: string[]) => formatPath(['config', ...keys, ...more]).slice(0, 200);
  switch (keyword) {
    case 'required':
      return `${at(String(params.missingProperty))}: Missing.`;
    case 'additionalProperties': {
      const key = String(params.additionalProperty);
      return `${at(key)}: Unknown field. ${suggest(key, Object.keys(parentSchema?.properties ?? {}))}`;
    }
    case 'enum':
      return `${at()}: Must be one of ${JSON.stringify(params.allowedValues).slice(0, 200)}.`;
    default:
      return `${at()}: ${message?.replace(/^must/, 'Must').slice(0, 200)}.`;
  }
}
