// JavaScript source from a trace's data. Whatever a trace holds stays a value or a comment.
import { shorten } from '../../src/base/shorten.js';

const WIDTH = 100;
const COMMENT_LENGTH = 300;
const NAME = /^[A-Za-z_$][\w$]*$/;
const INVISIBLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** Source that stands for itself within a value. */
export class Expression {
  constructor(readonly source: string) {}
}

/** On one line if that is short enough. Fields that are `undefined` are left out. */
export function literal(value: unknown): string {
  if (value instanceof Expression) return value.source;
  if (typeof value === 'string') return quote(value);
  if (typeof value !== 'object' || value === null) return JSON.stringify(value) ?? 'undefined';
  const isList = Array.isArray(value);
  const members = isList
    ? value.map(literal)
    : Object.entries(value).flatMap(([key, it]) => (it === undefined ? [] : `${keyOf(key)}: ${literal(it)}`));
  const line = members.join(', ');
  if (line.length <= WIDTH - 20 && !line.includes('\n'))
    return isList ? `[${line}]` : line ? `{ ${line} }` : '{}';
  const lines = indent(members.map((member) => `${member},`).join('\n'));
  return isList ? `[\n${lines}\n]` : `{\n${lines}\n}`;
}

/** A call, without the arguments at its end that are `undefined`. */
export function callOf(name: string, ...args: unknown[]): string {
  const given = args.slice(0, args.findLastIndex((arg) => arg !== undefined) + 1);
  return `${name}(${given.map(literal).join(', ')})`;
}

export function expectOf(actual: string, check: string): string {
  const isLong = !`${actual}${check}`.includes('\n') && actual.length + check.length > WIDTH;
  return isLong ? `expect(\n  ${actual},\n).${check}` : `expect(${actual}).${check}`;
}

export function memberOf(object: string, key: string): string {
  return NAME.test(key) ? `${object}.${key}` : `${object}[${quote(key)}]`;
}

export function comment(text: string): string {
  const words = shorten(text.replace(INVISIBLE, ' '), COMMENT_LENGTH).trim();
  return words.replace(new RegExp(`(\\S.{0,${WIDTH}}|\\S+)(?:\\s+|$)`, 'g'), '// $1\n').trimEnd();
}

export function indent(source: string): string {
  return source.replace(/^(?=.)/gm, '  ');
}

function keyOf(key: string): string {
  // Written plainly, that one would set the prototype.
  if (key === '__proto__') return `[${quote(key)}]`;
  return NAME.test(key) ? key : quote(key);
}

function quote(text: string): string {
  const inner = JSON.stringify(text)
    .slice(1, -1)
    .replace(/\\.|'/g, (it) => (it === '\\"' ? '"' : it === "'" ? "\\'" : it))
    .replace(INVISIBLE, (it) => `\\u{${it.codePointAt(0)?.toString(16)}}`);
  return `'${inner}'`;
}
