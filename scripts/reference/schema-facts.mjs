// What a zod schema says of a value, in words.
import { globalRegistry } from 'zod/mini';
import { code } from './markdown.mjs';

const ABSENT_IS_FINE = new Set(['optional', 'default', 'prefault', 'catch']);

/** Takes off the wrappers: gives the schema of the value itself, and what they add to it. */
export function unwrap(schema) {
  const { def } = schema._zod;
  const inner = def.type === 'pipe' ? checkingSideOf(def) : (def.innerType ?? def.getter?.());
  const facts = inner ? unwrap(inner) : { core: schema, checks: [], isRequired: true };
  return {
    ...facts,
    checks: [...facts.checks, ...(def.checks ?? []).map((check) => check._zod.def)],
    isRequired: facts.isRequired && !ABSENT_IS_FINE.has(def.type),
    isNullable: facts.isNullable || def.type === 'nullable',
    fallback: 'defaultValue' in def ? def.defaultValue : facts.fallback,
    description: globalRegistry.get(schema)?.description ?? facts.description,
  };
}

function checkingSideOf(pipe) {
  return pipe.out._zod.def.type === 'transform' ? pipe.in : pipe.out;
}

/** A schema and the copies that add checks to it are one shape. */
function originOf(schema) {
  return schema._zod.parent ? originOf(schema._zod.parent) : schema;
}

/** The objects that a value is or holds, each with the path to it, such as `[]`. */
export function objectsIn(schema, path = '') {
  const { core } = unwrap(schema);
  const { type, element, valueType, options } = core._zod.def;
  if (type === 'object') return [{ object: originOf(core), path }];
  if (type === 'array') return objectsIn(element, `${path}[]`);
  if (type === 'record') return objectsIn(valueType, `${path}.*`);
  return type === 'union' ? options.flatMap((option) => objectsIn(option, path)) : [];
}

/** `linkTo` gives the link to an object that has a name. */
export function typeOf(schema, linkTo) {
  const { core, isNullable } = unwrap(schema);
  const type = bareTypeOf(core, linkTo);
  return isNullable ? `${type} or \`null\`` : type;
}

function bareTypeOf(core, linkTo) {
  const { def } = core._zod;
  const grouped = (schema) => typeOf(schema, linkTo).replace(/^.*(?: or |, ).*$/, '($&)');
  switch (def.type) {
    case 'object':
      return linkTo(originOf(core)) ?? 'object';
    case 'array':
      return `list of ${grouped(def.element)}`;
    case 'tuple':
      return `[${def.items.map(grouped).join(', ')}]`;
    case 'record':
      return grouped(def.valueType) === 'any' ? 'object' : `map of ${grouped(def.valueType)}`;
    case 'union':
      return [...new Set(def.options.map((option) => typeOf(option, linkTo)))].join(' or ');
    case 'enum':
    case 'literal':
      return [...core._zod.values].map((value) => code(JSON.stringify(value))).join(', ');
    case 'number':
      return def.format?.includes('int') ? 'integer' : 'number';
    case 'unknown':
      return 'any';
    case 'custom':
      return /expected (?:an? )?(.*)/i.exec(messageOf(def) ?? '')?.[1] ?? 'any';
    default:
      return def.type;
  }
}

/** Its bounds, and the rules whose message is the same for every value. */
export function limitsOf(schema) {
  const { core, checks } = unwrap(schema);
  const { type, element } = core._zod.def;
  const isBound = ({ check }) => check.endsWith('_than');
  const own = checks
    .filter((check) => !isBound(check) || check === checks.findLast((other) => other.check === check.check))
    .sort((a, b) => (a.check === 'less_than') - (b.check === 'less_than'))
    .flatMap((check) => limitOf(check, type === 'string' ? 'characters' : 'items') ?? []);
  const each = element ? limitsOf(element) : '';
  return [...new Set(own), ...(each ? [`each: ${each}`] : [])].join('; ').replace(/≥ (\S+); ≤ /, '$1 to ');
}

/** Rules of so many fields that the message would drown the table. */
const SHORTER = {
  'Must not contain a NUL character.': undefined,
  'Must not be empty or contain spaces.': 'one word',
};

function limitOf(check, unit) {
  const message = messageOf(check);
  if (message in SHORTER) return SHORTER[message];
  if (message) {
    const rule = message.replace(/^must (not )?be /i, '$1').replace(/\.$/, '');
    const field = check.path ? `${code(check.path.join('.'))} ` : '';
    return field + rule.replace(/^[A-Z](?![A-Z])/, (first) => first.toLowerCase());
  }
  switch (check.check) {
    case 'greater_than':
      return `${check.inclusive ? '≥' : '>'} ${check.value}`;
    case 'less_than':
      return `${check.inclusive ? '≤' : '<'} ${check.value}`;
    case 'min_length':
      return check.minimum === 1 ? 'not empty' : `at least ${check.minimum} ${unit}`;
    case 'max_length':
      return `at most ${check.maximum} ${unit}`;
    case 'string_format':
      return check.format === 'regex' ? `matches ${code(check.pattern.source)}` : check.format;
    default:
      return undefined;
  }
}

function messageOf({ error }) {
  const messages = ['', '?'].map((input) => error?.({ input }));
  return messages[0] === messages[1] && typeof messages[0] === 'string' ? messages[0] : undefined;
}
