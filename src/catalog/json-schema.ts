import { createContext, Script, type Context } from 'node:vm';
import type { Ajv, ErrorObject, ValidateFunction } from 'ajv';
import { messageOf } from '../protocol/errors.js';
import { suggest } from '../protocol/suggest.js';
import { formatPath } from '../protocol/validate.js';
import { quote } from './manifest-error.js';

const CHECK_MS = 2_000;
const SMALL_SCHEMA = 10_000;
const PROBLEMS_SHOWN = 5;
/** Ajv keeps all that it ever compiled, so after this many schemas it is replaced. */
const SCHEMAS_KEPT = 2_000;

export interface JsonSchemaCheck {
  /** What is wrong with a value, naming its fields under `root` and quoting none. Throws `UnusableSchema`. */
  problemOf(value: unknown, root: string): string | undefined;
  /** The keywords that are ignored. */
  readonly warnings: readonly string[];
}

/** The schema is none, or takes too long. */
export class UnusableSchema extends Error {
  constructor(
    problem: string,
    readonly hint: string,
  ) {
    super(`This JSON Schema cannot be used: ${problem}`);
  }
}

const compilers = new Map<string, Promise<Ajv>>();
const compiled = new Map<string, JsonSchemaCheck>();
let logged: string[] = [];

/** Compiles a schema that an extension wrote. Throws `UnusableSchema`. */
export async function compileJsonSchema(written: object): Promise<JsonSchemaCheck> {
  const text = JSON.stringify(written);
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
  const validate = bounded(mayRunAway, () => ajv.compile(schema));
  const warnings = [...new Set(logged)].map((line) => {
    const unknown = /unknown keyword: "(.*)"/.exec(line)?.[1];
    if (unknown === undefined) return line.replace(/^strict mode: /, '');
    const advice = suggest(unknown, Object.keys(ajv.RULES.keywords));
    return `The keyword ${quote(unknown)} is unknown, and checks nothing. ${advice}`;
  });
  const check: JsonSchemaCheck = {
    warnings,
    problemOf: (value, root) =>
      bounded(mayRunAway, () => validate(value)) ? undefined : problemsOf(validate, root),
  };
  compiled.set(text, check);
  return check;
}

function problemsOf({ errors }: ValidateFunction, root: string): string {
  const problems = [...new Set(errors?.map((error) => describe(error, root)))];
  const more = problems.length - PROBLEMS_SHOWN;
  return problems.slice(0, PROBLEMS_SHOWN).join(' ') + (more > 0 ? ` And ${more} more.` : '');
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
    // NaN would arrive as null.
    strictNumbers: true,
    strictSchema: 'log',
    validateFormats: false,
    addUsedSchema: false,
    code: { optimize: false, regExp: Object.assign(toRegExp, { code: 'toRegExp' }) },
    logger: { log: note, warn: note, error: note },
  });
}

/** A pattern that comes from a JavaScript literal may have escapes that are errors in Unicode mode. */
function toRegExp(pattern: string, flags: string): RegExp {
  try {
    return new RegExp(pattern, flags);
  } catch {
    return new RegExp(pattern);
  }
}

const runWork = new Script('work()');
let context: Context | undefined;

/**
 * A schema is an extension's text that runs in the host, and patterns and references can take years. A deadline
 * costs a thread, so a small schema with neither goes without.
 */
function bounded<T>(mayRunAway: boolean, work: () => T): T {
  try {
    if (!mayRunAway) return work();
    context = Object.assign(context ?? createContext(), { work });
    return runWork.runInContext(context, { timeout: CHECK_MS }) as T;
  } catch (thrown) {
    const isSlow = (thrown as NodeJS.ErrnoException).code === 'ERR_SCRIPT_EXECUTION_TIMEOUT';
    // An interrupted compiler is in no state to go on.
    if (isSlow) compilers.clear();
    throw isSlow
      ? new UnusableSchema(`it took more than ${CHECK_MS} ms`, 'Look for a "pattern" that backtracks.')
      : new UnusableSchema(
          messageOf(thrown).replaceAll(' data/', ' #/').slice(0, 500),
          'Correct the schema. A "$ref" must stay within it.',
        );
  }
}

function describe(
  { instancePath, keyword, params, message, parentSchema }: ErrorObject,
  root: string,
): string {
  const keys = instancePath
    .split('/')
    .slice(1)
    .map((key) => (/^\d+$/.test(key) ? Number(key) : key.replaceAll('~1', '/').replaceAll('~0', '~')));
  const at = (...more: string[]) => formatPath([root, ...keys, ...more]).slice(0, 200);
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
