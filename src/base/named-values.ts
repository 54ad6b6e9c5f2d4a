// Finds the values in a text that the name before them marks as secrets. As in redact.ts, each pattern takes linear time.

import { hidden } from './known-secrets.js';
import { isCount, isSecretName, isSecretSetting, noValue } from './secret-names.js';

const variableName = /^[A-Z]+_[A-Z_]+$/;

const namedValue = /(?<![\w.-])([\w.-]+)(\\?["']|\*\*)?[ \t]*(=>|=(?!=)|:(?!:))(?:\*\*(?= ))?[ \t]*/g;
const scheme = /(?:Bearer|Basic|Digest|Negotiate|NTLM|Token|Bot|ApiKey) +(?=[^\s"',;])/iy;
const quotedValue = /(?<open>\\?["'`])(?:(?<value>(?:\\.|[^\\\n]){0,4096}?)(?=\k<open>|\\?$|\\?\n)|)/y;
const bareValue = /(?:[^\s"',;]*[^\s"',;)}])?/y;
const queryValue = /[^\s"'&#)]*/y;

export function hideNamedValues(text: string): string {
  let result = '';
  let copied = 0;
  namedValue.lastIndex = 0;
  for (let match = namedValue.exec(text); match; match = namedValue.exec(text)) {
    const [, name = '', quote, separator] = match;
    if (!isSecretName(name) && !(separator === '=' && isSecretCapitals(name))) continue;
    const before = text.slice(Math.max(0, match.index - 'unexpected '.length), match.index);
    const [start, end] = valueAt(text, namedValue.lastIndex, /[?&]$/.test(before) ? queryValue : bareValue);
    const value = text.slice(start, end);
    namedValue.lastIndex = end;
    if (noValue.test(value) || isCount(name, value)) continue;
    const isBare = start === match.index + match[0].length;
    const rest = text.slice(start, start + 80);
    if (isBare && (isCode(match[0], value) || isOutcome(name, rest))) continue;
    if (isBare && separator === ':' && description.test(rest)) continue;
    if (
      separator === ':' &&
      !quote &&
      (isProse(before, name, value) || isPassInProse(before, name, text.slice(start, end + 3)))
    )
      continue;
    result += text.slice(copied, start) + hidden;
    const more = isBare && separator === '=' ? restOfValue(before, name, text.slice(end, end + 256)) : '';
    copied = namedValue.lastIndex = end + more.length;
  }
  return result + text.slice(copied);
}

/** A password may hold a space, a comma or a semicolon. Then what is around the assignment says where it ends. */
function restOfValue(before: string, name: string, after: string): string {
  const endings = [
    /["']$/.test(before) && /^-|^[A-Z\d_]+$/.test(name) && restInQuotes,
    /^(?:pwd|password)$/i.test(name) && (before.endsWith(';') ? restOfLastSetting : restOfSetting),
    restOfWord,
  ];
  return endings.map((ending) => (ending && ending.exec(after)?.[0]) || '').find(Boolean) ?? '';
}
const restInQuotes = /^[^"'=\\\n]*(?=\\?["'])/;
const restOfSetting = /^[^;"'=\n]*(?=;[\w ]+=)/;
const restOfLastSetting = /^[^;"'=\\\n]*(?=[;"'\\\n]|$)/;
const restOfWord = /^(?![,;]\w+ \w+=)(?:[,;][^\s"',;=:)}]+(?![^\s"',;)}]))*/;

/** What a schema's complaint or a type's declaration has after the name of a field. */
const description =
  /^(?:(?:expected|must|should|cannot|is|has|needs|too|unknown) [a-z"'\d]|(?:string|str|number|int|bool(?:ean)?)(?:[\s,;)}|[]|$))/i;

/** A name and its value as two fields: in JSON, YAML and XML, or as a pair of a list of headers. */
const labelledValue =
  /\b(?:name|key)\\?["']?[:=] ?\\?["']?([\w.-]{1,64})\\?["']?,?\s{0,32}\\?["']?value\\?["']?[:=] ?|\[ ?["'](authorization|x-[\w-]{1,64})["'], ?/gi;

export function hideLabelledValues(text: string): string {
  let result = '';
  let copied = 0;
  for (const { 0: label, 1: field, 2: header, index } of text.matchAll(labelledValue)) {
    const name = field ?? header ?? '';
    if (index < copied || !(isSecretName(name) || isSecretCapitals(name))) continue;
    const [start, end] = valueAt(text, index + label.length, bareValue);
    const value = text.slice(start, end);
    if (noValue.test(value) || isCount(name, value)) continue;
    result += text.slice(copied, start) + hidden;
    copied = end;
  }
  return result + text.slice(copied);
}

/** As a variable or an ODBC setting is written: `STRIPE_KEY`, `PWD`. */
const isSecretCapitals = (name: string) =>
  name === 'PWD' || (variableName.test(name) && isSecretSetting(name));

/** Where the value starts and ends, leaving out its quotes and a scheme word such as `Bearer`. */
function valueAt(text: string, at: number, unquoted: RegExp): [start: number, end: number] {
  const read = (pattern: RegExp, from: number) => {
    pattern.lastIndex = from;
    return pattern.exec(text);
  };
  const { open = '', value } = read(quotedValue, at)?.groups ?? {};
  const inside = at + open.length;
  const start = inside + (read(scheme, inside)?.[0].length ?? 0);
  if (value !== undefined) return [start, Math.max(start, inside + value.length)];
  return [start, start + (read(unquoted, start)?.[0].length ?? 0)];
}

/** A test runner's `pass: 12` and `PASS: TestLogin`, and a shell's `pwd: /home/me`. */
const isOutcome = (name: string, rest: string) =>
  /^pwd$/i.test(name) ? /^(?:[/~]|[A-Za-z]:\\)/.test(rest) : /^pass$/i.test(name) && outcome.test(rest);
const outcome =
  /^(?:(?:\d{1,3}(?:[./]\d+)?%?|yes|no|ok|all|done|fail(?:ed)?|\S+\.[cm]?[jt]sx?)(?=[\s,;)}]|\.?$)|\d+\W{1,3}(?:tests?|fail|skip|of)|Test[A-Z_]|tests?[_/])/;

/** What follows `token = ` in a program is most often the way to get one. */
const isCode = (assignment: string, value: string) =>
  assignment.endsWith(' = ') &&
  /^(?:(?:await|new|async|yield)$|[A-Za-z_$][A-Za-z_$.]*[([]|(?:this|self|process|req|config)\.)/.test(value);

/** "first pass: parsing", "PASS: adds two numbers". */
const isPassInProse = (before: string, name: string, rest: string) =>
  /^pass$/i.test(name) &&
  (/^[A-Za-z][a-z]* [a-z]{1,2}$/.test(rest) || !isSecretName(`${/[A-Za-z]*(?= $)/.exec(before)?.[0]}_pass`));

/** A colon also ends a path, or a phrase: "Unexpected token: foo", "Missing secret: API_KEY". */
const isProse = (before: string, name: string, value: string) =>
  /^unexpected token$/i.test(before + name) ||
  (before.endsWith('/') && value.length < 16) ||
  (variableName.test(value) && isSecretName(value)) ||
  (/^(?:token|authorization)$/.test(name) &&
    /[a-z] $/.test(before) &&
    /^[A-Za-z][a-z]{0,11}\W?$/.test(value));
