// A schema's patterns are meant to be JavaScript's, but generators copy them from Python, Go and Rust as they stand.
import { attempt } from '../base/errors.js';

const POSIX_CLASSES: Readonly<Record<string, string>> = {
  alnum: '0-9A-Za-z',
  alpha: 'A-Za-z',
  ascii: '\\x00-\\x7f',
  blank: ' \\t',
  cntrl: '\\x00-\\x1f\\x7f',
  digit: '0-9',
  graph: '!-~',
  lower: 'a-z',
  print: ' -~',
  punct: '!-/:-@\\[-`{-~',
  space: '\\s',
  upper: 'A-Z',
  word: '\\w',
  xdigit: '0-9A-Fa-f',
};
const ANCHORS: Readonly<Record<string, string>> = { '\\A': '(?<![^])', '\\Z': '(?![^])', '\\z': '(?![^])' };

const ESCAPE = /\\Q.*?(?:\\E|$)|\\[pPxu]\{[^}]*\}|\\[pP][A-Z]|\\./su;
const CLASS = /\[(?:\[:\w+:\]|\\.|[^\\\]])*\]/su;
const GROUP = /\(\?(?:P<|P=\w+\)|#[^)]*\)|>|[a-zA-Z-]+[:)])/u;
const QUANTIFIER = /(?:[*+?]|\{(?:\d+,?\d*|,\d+)\})\+?/u;
const TOKEN = new RegExp([ESCAPE, CLASS, GROUP, QUANTIFIER, /./].map((it) => it.source).join('|'), 'gsu');
const IN_CLASS = new RegExp(String.raw`\[:(\w+):\]|(?<=\\[dsw])-|-(?=\\[dsw])|${ESCAPE.source}`, 'gsu');

/** Throws a `SyntaxError` for what is a pattern in none of those languages. */
export function toRegExp(pattern: string): RegExp {
  try {
    return new RegExp(pattern, 'u');
  } catch {
    try {
      return translate(pattern);
    } catch {
      // One from a JavaScript literal may have more that is an error in Unicode mode.
      return new RegExp(pattern);
    }
  }
}

/** A flag for a part holds for the whole, and an atomic group or a possessive quantifier becomes a plain one. */
function translate(pattern: string): RegExp {
  const flags = new Set('u');
  let source = '';
  let isComment = false;
  for (const [token] of pattern.matchAll(TOKEN)) {
    isComment = flags.has('x') && (token === '#' || (isComment && token !== '\n'));
    if (isComment || (flags.has('x') && /^\s$/.test(token))) continue;
    const [, added, end] = /^\(\?([a-zA-Z]*)-?[a-z]*([:)])$/.exec(token) ?? [];
    for (const flag of added ?? '') flags.add(flag);
    source += end === undefined ? translateToken(token) : end === ':' ? '(?:' : '';
  }
  return new RegExp(source, [...flags].filter((flag) => 'imsu'.includes(flag)).join(''));
}

function translateToken(token: string): string {
  if (token.startsWith('\\')) return ANCHORS[token] ?? translateEscape(token);
  if (token.startsWith('['))
    return token.replace(IN_CLASS, (part, name?: string) =>
      name ? (POSIX_CLASSES[name] ?? part) : part === '-' ? literal(part) : translateEscape(part),
    );
  if (token === '(?P<') return '(?<';
  if (token === '(?>') return '(?:';
  if (token.startsWith('(?P=')) return `\\k<${token.slice(4, -1)}>`;
  if (token.startsWith('(?#')) return '';
  if (/^[{}\]]$/.test(token)) return literal(token);
  return token.replace(/(?<=.)\+$/, '').replace('{,', '{0,');
}

function translateEscape(escape: string): string {
  const [, letter = '', rest = ''] = /^\\(.)(.*)$/su.exec(escape) ?? [];
  if (letter === 'Q') return literal(rest.replace(/\\E$/, ''));
  if (letter === 'x' && rest) return `\\u${rest}`;
  if (!/^p$/i.test(letter)) return /[a-z\d]/i.test(letter) ? escape : literal(letter);
  const property = rest.replace(/[{}]/g, '');
  return `\\${letter}{${isProperty(property) ? '' : 'Script='}${property}}`;
}

const isProperty = (name: string) => !!attempt(() => new RegExp(`\\p{${name}}`, 'u'));

function literal(text: string): string {
  return text.replace(/./gsu, (character) => `\\u{${character.codePointAt(0)!.toString(16)}}`);
}
