// Works out the values that the source gives to names.
import { parseSync } from 'rolldown/utils';
import { declarationOf, nodesIn } from './syntax.mjs';

const ARITHMETIC = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
  '/': (a, b) => a / b,
  '**': (a, b) => a ** b,
};

/** Arithmetic on a file's names, such as `OWED_MS / SHARE` or `limits.bytes`. A list stands for its sum. */
export function numberIn(file, formula) {
  const { expression } = parseSync('formula.js', formula).program.body[0];
  const values = [evaluate(expression, (names) => constantIn(file, names))].flat();
  if (!values.every(Number.isFinite)) throw new Error(`${file.path} has no number "${formula}".`);
  return values.reduce(ARITHMETIC['+']);
}

/**
 * The value of the last name, where each is found anywhere within the one before: as a constant, a key, the default of
 * a parameter, or in `options.name ?? value`.
 */
export function constantIn(file, names) {
  const nodes = names.reduce(
    (scopes, name) => [...nodesIn(scopes)].flatMap((node) => givenTo(name, node) ?? []),
    [file.program],
  );
  const values = nodes.flatMap((node) => {
    const value = evaluate(node, (used) => topLevelValue(file, used));
    return value === undefined ? [] : [value];
  });
  if (new Set(values.map((value) => JSON.stringify(value))).size > 1)
    throw new Error(`${file.path} gives "${names.join('.')}" several values: ${values.join(', ')}.`);
  return values[0];
}

function givenTo(name, { type, id, init, key, value, left, right, operator }) {
  if (type === 'VariableDeclarator' && id.name === name) return init;
  if (type === 'Property' && key.name === name) return value;
  if ((type === 'AssignmentPattern' || operator === '??') && namesOf(left)?.at(-1) === name) return right;
  return undefined;
}

function topLevelValue(file, [name, ...keys]) {
  const found = declarationOf(file, name);
  if (!found?.node.init) return undefined;
  if (keys.length > 0) return constantIn(found.file, [name, ...keys]);
  return evaluate(found.node.init, (used) => topLevelValue(found.file, used));
}

/** `a.b?.c` as a list. */
function namesOf(node) {
  if (node.type === 'Identifier') return [node.name];
  if (node.type === 'ChainExpression') return namesOf(node.expression);
  const owner = node.type === 'MemberExpression' && namesOf(node.object);
  return owner ? [...owner, node.property.name] : undefined;
}

/** `undefined` for all but literals, lists, arithmetic and the names of those. */
function evaluate(node, valueOf) {
  const all = (nodes) => {
    const values = nodes.map((it) => evaluate(it, valueOf));
    return values.includes(undefined) ? undefined : values;
  };
  if (node.type === 'Literal') return node.value;
  if (node.type === 'ArrayExpression') return all(node.elements);
  if (/^(?:TSAs|Parenthesized)Expression$/.test(node.type)) return evaluate(node.expression, valueOf);
  if (node.type === 'BinaryExpression') {
    const operands = all([node.left, node.right]);
    return operands && ARITHMETIC[node.operator]?.(...operands);
  }
  const names = namesOf(node);
  return names && valueOf(names);
}
