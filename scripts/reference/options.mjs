// The table of a type of options: names, types and meanings from its declaration, and defaults from the code.
import { constantIn } from './constants.mjs';
import { code, codes, count, size, table, time } from './markdown.mjs';
import { commentAbove, declarationOf, sourceFile } from './syntax.mjs';

const STATED_DEFAULT = /\s*Default: (.*?)\.(?= |$)/;

/**
 * `anchors` has the heading of each type that has a table. Each of `places` holds defaults: `file`, `file:a.b` for
 * those within that name, or `option=file:NAME` for one that has another name there.
 */
export function optionsTable(fileName, type, places, anchors) {
  const { members, bases } = shapeOf(declarationOf(sourceFile(fileName), type), anchors);
  const rows = members.map(({ name, label, typeText, isRequired, comment }) => {
    const fallback = defaultOf(`${type}.${name}`, comment, realDefault(name, places));
    if (!comment && !fallback) throw new Error(`${type}.${name} needs a doc comment.`);
    const linked = typeText.match(/\w+/g)?.find((word) => anchors.has(word));
    return {
      Option: code(label),
      Type: linked ? `[${code(typeText)}](#${anchors.get(linked)})` : code(typeText),
      Default: fallback ?? (isRequired && 'required'),
      Meaning: comment.replace(STATED_DEFAULT, '').trim(),
    };
  });
  const inherited = bases.map(({ name, without }) => {
    const exceptions = without.length > 0 ? ` (except ${codes(without)})` : '';
    return `all of [${code(name)}](#${anchors.get(name)})${exceptions}`;
  });
  const opening = inherited.length > 0 ? `${code(type)} has ${inherited.join(' and ')}` : '';
  if (rows.length === 0) return `${opening}.`;
  return `${opening ? `${opening}, and these` : code(type)}:\n\n${table(rows)}`;
}

function realDefault(path, places) {
  const name = path.split('.').at(-1);
  return places
    .map((place) => {
      const [, option, file, within] = /^(?:(\w+)=)?([^:]+)(?::(.+))?$/.exec(place);
      if (option && option !== name) return undefined;
      return constantIn(sourceFile(file), [...(within?.split('.') ?? []), ...(option ? [] : [name])]);
    })
    .find((value) => value !== undefined);
}

/** A comment may repeat the default, for editors. It must then be the code's, and a number must be found there. */
function defaultOf(option, comment, real) {
  const stated = STATED_DEFAULT.exec(comment)?.[1];
  if (real === undefined) {
    if (/^\d/.test(stated)) throw new Error(`${option}: its template does not say where the default is.`);
    return stated;
  }
  const unit = option.endsWith('Ms') ? time : option.endsWith('Bytes') ? size : count;
  const literal = JSON.stringify(real).replaceAll('"', "'").replaceAll(',', ', ');
  const shown = typeof real === 'number' ? unit(real) : code(literal);
  const plain = (text) => text.replace(/[`',]/g, '');
  if (stated === undefined || [shown, literal].map(plain).includes(plain(stated))) return shown;
  // Words such as "any free one" say what a stand-in such as 0 means.
  if (!real && /^[a-z]+ /.test(stated)) return stated;
  throw new Error(`${option}: its comment says that the default is ${stated}, and the code has ${shown}.`);
}

/** A type's members, with those that it inherits from a type that has no table of its own. */
function shapeOf({ file, node }, anchors) {
  if (node.typeAnnotation) return inheritedShape(file, node.typeAnnotation, anchors);
  const inherited = node.extends.map((base) => inheritedShape(file, base, anchors));
  const members = [...membersOf(file, node.body.body), ...inherited.flatMap((shape) => shape.members)];
  return {
    members: members.filter((member) => members.find(({ name }) => name === member.name) === member),
    bases: inherited.flatMap((shape) => shape.bases),
  };
}

function inheritedShape(file, reference, anchors) {
  const { name } = reference.expression ?? reference.typeName;
  if (anchors.has(name)) return { members: [], bases: [{ name, without: [] }] };
  if (!['Partial', 'Omit', 'Pick'].includes(name)) return shapeOf(declarationOf(file, name), anchors);
  const [inner, picked] = reference.typeArguments.params;
  const { members, bases } = inheritedShape(file, inner, name === 'Pick' ? new Map() : anchors);
  if (name === 'Partial') return { members: members.map((it) => ({ ...it, isRequired: false })), bases };
  const keys = (picked.types ?? [picked]).map(({ literal }) => literal.value);
  return {
    members: members.filter((member) => keys.includes(member.name) === (name === 'Pick')),
    bases: bases.map((base) => ({ ...base, without: [...base.without, ...keys] })),
  };
}

function membersOf(file, nodes, prefix = '') {
  return nodes.flatMap((node) => {
    const comment = commentAbove(file, node);
    const type = node.typeAnnotation?.typeAnnotation;
    if (comment.includes('@internal') || type?.type === 'TSUndefinedKeyword') return [];
    const name = prefix + node.key.name;
    const params = (node.params ?? type?.params)?.map((it) => it.name).filter((it) => it !== 'this');
    const choices = params ? [] : (type.types ?? [type]);
    const textOf = (it) => (it.members ? 'object' : tidy(file.text.slice(it.start, it.end)));
    const member = {
      name,
      label: params ? `${name}(${params.join(', ')})` : name,
      typeText: params ? 'function' : choices.map(textOf).join(' | '),
      isRequired: !node.optional,
      comment,
    };
    return [member, ...choices.flatMap(({ members = [] }) => membersOf(file, members, `${name}.`))];
  });
}

/** Leaves out what only concerns the compiler. */
function tidy(type) {
  return type
    .replace(/\s+/g, ' ')
    .replaceAll('readonly ', '')
    .replace(/^(?:Readonly|NoInfer)<(.*)>$/, '$1')
    .replace(/NoInfer<(\w+)>/g, '$1');
}
