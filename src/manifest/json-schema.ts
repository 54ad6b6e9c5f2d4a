import type { Ajv, ErrorObject, Options, ValidateFunction } from 'ajv';
import { messageOf } from '../base/errors.js';
import { formatPath } from '../base/field-path.js';
import { shorten } from '../base/shorten.js';
import { suggest } from '../base/suggest.js';
import { quote } from './manifest-error.js';
import { settleDraft, type Draft } from './schema-drafts.js';
import { toRegExp } from './schema-pattern.js';
import { pauseIfBusy, OVERRUN, runWithin, countBusyTime } from './time-limit.js';
import { lazy } from '../base/transient.js';

const COMPILE_MS = 2_000;
const CHECK_MS = 250;
/** After a check was cut off, its schema refuses all for this long, so that repeated calls cannot keep the host busy. */
const REST_MS = 5_000;
/** A deadline costs a thread. Without the keywords below, work grows no faster than the schema's length times the value's. */
const SMALL_SCHEMA = 10_000;
const SMALL_WORK = 20_000_000;
const RUNAWAY_KEYWORD = /"(?:pattern|\$\w*ref)":"|"patternProperties":|"uniqueItems":true/i;
/** What generators and editors add, and which is meant to check nothing. */
const ANNOTATION =
  /unknown keyword: "(?:x-.*|\$anchor|sensitive|deprecated|example|discriminator|xml|externalDocs|components|contentSchema|enum(?:Names|Titles|Descriptions)|markdown\w+|errorMessage|propertyOrder(?:ing)?)"/;
const PROBLEMS_SHOWN = 5;
const PROBLEMS_READ = 100;
/** Ajv keeps all that it ever compiled, so it is replaced after this many schemas, or this much of their text. */
const SCHEMAS_KEPT = 2_000;
const TEXT_KEPT = 2_000_000;

export interface JsonSchemaCheck {
  /**
   * What is wrong with a value, naming its fields under `root` and quoting none. Throws `UnusableSchema`.
   * @param length That of its JSON, if known. A small value is checked sooner.
   */
  problemOf(value: unknown, root: string, length?: number): string | undefined;
  /** `problemOf` changes the value: a scalar of the wrong type becomes one of the right type, where it can. */
  readonly coerces?: boolean;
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

/** Where a check goes beyond what JSON Schema asks of all. */
export interface SchemaOptions {
  /** A scalar of the wrong type becomes one of the right type, where it can. */
  readonly coerces?: boolean;
  /** A `format` is checked if it is known, and warned of if not. Unknown keywords then get no warning. */
  readonly checksFormats?: boolean;
}

const compilers = new Map<string, Ajv>();
const compiled = new Map<string, JsonSchemaCheck>();
let textKept = 0;
let logged: string[] = [];

/** Compiles a schema that an extension wrote. Throws `UnusableSchema`. */
export async function compileJsonSchema(
  written: object,
  { coerces = false, checksFormats = false }: SchemaOptions = {},
): Promise<JsonSchemaCheck> {
  const text = JSON.stringify(written);
  const variant = `${coerces} ${checksFormats}`;
  const key = `${variant}${text}`;
  const known = compiled.get(key);
  if (known) return known;
  await pauseIfBusy();
  if (compiled.size >= SCHEMAS_KEPT || textKept > TEXT_KEPT) {
    for (const cache of [compiled, compilers]) cache.clear();
    textKept = 0;
  }
  textKept += text.length;

  const schema = JSON.parse(text) as Record<string, unknown>;
  const draft = settleDraft(schema);
  const Compiler = await compilerFor(draft);
  const formats = checksFormats ? await knownFormats() : undefined;
  const compiler = { key: `${draft} ${variant}`, create: () => createCompiler(Compiler, coerces, formats) };
  const mayRunAway =
    text.length > SMALL_SCHEMA ||
    RUNAWAY_KEYWORD.test(text) ||
    (checksFormats && text.includes('"format":"'));
  // Ajv finds the root that `"$ref": "#"` means only if that has an id.
  const { validate, keywords } = compile(compiler, { $id: 'schema', ...schema }, mayRunAway);
  const notable = [...new Set(logged)].filter((line) => !ANNOTATION.test(line));
  const warnings = notable.slice(0, PROBLEMS_READ).map((line) => {
    const unknown = /unknown keyword: "(.*)"/.exec(line)?.[1];
    if (unknown === undefined) return line.replace(/^strict mode: /, '');
    const advice = suggest(unknown, Object.keys(keywords));
    return `The keyword ${quote(unknown)} is unknown, and checks nothing. ${advice}`;
  });
  const check = {
    warnings,
    coerces,
    problemOf: checkerOf(validate, mayRunAway ? 0 : SMALL_WORK / text.length),
  };
  compiled.set(key, check);
  return check;
}

function compile({ key, create }: { key: string; create: () => Ajv }, schema: object, mayRunAway: boolean) {
  const attempt = () => {
    const ajv = compilers.get(key) ?? create();
    // One that is cut off is in no state to go on, and is never put back.
    compilers.delete(key);
    logged = [];
    const validate = ajv.compile(schema);
    // Its ids must mean nothing to the next schema.
    compilers.set(key, ajv.removeSchema());
    return { validate, keywords: ajv.RULES.keywords };
  };
  try {
    const made = countBusyTime(() => (mayRunAway ? runWithin(COMPILE_MS, attempt) : attempt()));
    if (made !== OVERRUN) return made;
  } catch (thrown) {
    const problem = messageOf(thrown)
      .replaceAll(' data/', ' #/')
      .replace(/ from id schema$/, '');
    throw new UnusableSchema(shorten(problem, 500), 'Correct the schema. A "$ref" must stay within it.');
  }
  throw new UnusableSchema(`compiling it took more than ${COMPILE_MS} ms`, 'Make it smaller.');
}

/** @param safeLength A value whose JSON is shorter needs no deadline. */
function checkerOf(validate: ValidateFunction, safeLength: number): JsonSchemaCheck['problemOf'] {
  let restsUntil = 0;
  const tooSlow = (problem: string) =>
    new UnusableSchema(problem, 'Look for a "pattern" that backtracks, or "uniqueItems" on a long list.');
  return (value, root, length = Number.POSITIVE_INFINITY) => {
    if (restsUntil > 0 && performance.now() < restsUntil)
      throw tooSlow(`a check took more than ${CHECK_MS} ms, so none is tried for ${REST_MS} ms`);
    let fits: boolean | typeof OVERRUN;
    try {
      fits = length < safeLength ? validate(value) : runWithin(CHECK_MS, () => validate(value));
    } catch (thrown) {
      throw new UnusableSchema(messageOf(thrown), 'Look for a "$ref" that leads straight back to itself.');
    }
    if (fits === true) return undefined;
    if (fits === OVERRUN) {
      restsUntil = performance.now() + REST_MS;
      throw tooSlow(`a check took more than ${CHECK_MS} ms`);
    }
    const errors = validate.errors ?? [];
    // They hold on to the value.
    validate.errors = null;
    return problemsOf(errors, root);
  };
}

function problemsOf(errors: readonly ErrorObject[], root: string): string {
  const problems = [...new Set(errors.slice(0, PROBLEMS_READ).map((error) => describe(error, root)))];
  const more = Math.max(0, problems.length - PROBLEMS_SHOWN) + Math.max(0, errors.length - PROBLEMS_READ);
  return problems.slice(0, PROBLEMS_SHOWN).join(' ') + (more > 0 ? ` And ${more} more.` : '');
}

const ajv2020 = lazy(async () => (await import('ajv/dist/2020.js')).Ajv2020);
const ajv2019 = lazy(async () => (await import('ajv/dist/2019.js')).Ajv2019);
const ajv07 = lazy(async () => (await import('ajv')).Ajv);
const knownFormats = lazy(async () => (await import('ajv-formats/dist/formats.js')).fullFormats);

function compilerFor(draft: Draft): Promise<typeof Ajv> {
  return draft === '2020-12' ? ajv2020() : draft === '2019-09' ? ajv2019() : ajv07();
}

function createCompiler(Compiler: typeof Ajv, coerceTypes: boolean, formats: Options['formats']): Ajv {
  const note = (line: unknown) => void logged.push(String(line));
  const ajv = new Compiler({
    allErrors: true,
    verbose: true,
    strict: false,
    coerceTypes,
    // NaN would arrive as null.
    strictNumbers: true,
    // With 'log', Ajv would still refuse a schema for a format that it does not know.
    strictSchema: formats ? false : 'log',
    validateFormats: !!formats,
    formats,
    // Or else each reference would be a copy.
    inlineRefs: false,
    code: { optimize: false, regExp: Object.assign(toRegExp, { code: 'toRegExp' }) },
    logger: { log: note, warn: note, error: note },
  });
  return ajv.removeKeyword('multipleOf').addKeyword({
    keyword: 'multipleOf',
    type: 'number',
    errors: false,
    validate: isMultiple,
    error: { message: ({ schema }) => `must be multiple of ${schema}` },
  });
}

/** As decimals: in binary, 19.99 is no multiple of 0.01. */
function isMultiple(step: number, value: number): boolean {
  if (Number.isInteger(step)) return value % step === 0;
  const times = value / step;
  return Math.abs(times - Math.round(times)) <= 2 * Number.EPSILON * Math.abs(times);
}

function describe(
  { instancePath, keyword, params, message, parentSchema }: ErrorObject,
  root: string,
): string {
  const keys = instancePath
    .split('/')
    .slice(1)
    .map((key) => (/^\d+$/.test(key) ? Number(key) : key.replaceAll('~1', '/').replaceAll('~0', '~')));
  const at = (...more: string[]) => shorten(formatPath([root, ...keys, ...more]), 200);
  switch (keyword) {
    case 'required':
      return `${at(String(params.missingProperty))}: Missing.`;
    case 'additionalProperties': {
      const key = String(params.additionalProperty);
      return `${at(key)}: Unknown field. ${suggest(key, Object.keys(parentSchema?.properties ?? {}))}`;
    }
    case 'enum':
      return `${at()}: Must be one of ${shorten(JSON.stringify(params.allowedValues), 200)}.`;
    default:
      return `${at()}: ${shorten(String(message).replace(/^must/, 'Must'), 200)}.`;
  }
}
