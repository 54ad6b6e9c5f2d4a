import { unescape } from 'node:querystring';
import { filePath, isCount, isSecretName, isSecretSetting, labelOf, noValue } from './secret-names.js';

export const hidden = '[redacted]';

/** A shorter value turns up inside ordinary text. */
const SHORTEST = 6;
/** One that is marked as a secret, such as a PIN, may be this short. It is hidden where it stands as a word. */
const SHORTEST_MARKED = 4;

/** All that such a field holds is a secret, whatever the names inside it. */
const collection = /(?:secrets|tokens|passwords|api[_-]?keys)$/i;
const urlPassword = /:\/\/[^\s/:@]*:([^\s/]+)@/g;
const setting = /(^|[;?&\s])([\w.-]+)=([^;&\s]+)/g;
const signature = /(?:^|[_-])sig(?:nature)?$/i;
const afterScheme = /^(?:Bearer|Basic|Token|Bot) +(\S+)$/i;

/**
 * The secret values anywhere in `given`, which is environments and JSON: those with secret-looking names, and the
 * passwords in URLs and connection strings. A `Set` holds values that are marked as secrets, whatever they look like.
 */
export function secretsIn(given: unknown, name = ''): string[] {
  if (given instanceof Set)
    return [...(given as Set<string>)].flatMap(partsOf).filter(({ length }) => length >= SHORTEST_MARKED);
  if (typeof given === 'string') {
    const isNamed = isSecretSetting(name) && mayBeSecret(name, given);
    return [...(isNamed ? partsOf(given) : []), ...passwordsIn(given)].filter(
      ({ length }) => length >= SHORTEST,
    );
  }
  if (typeof given !== 'object' || given === null) return [];
  const keepsName = Array.isArray(given) || collection.test(name);
  return Object.entries(given).flatMap(([key, item]) => {
    const label = labelOf(given, key) ?? '';
    const isMarked = label.startsWith('-') ? isSecretSetting(label) : isSecretName(label);
    return secretsIn(item, isMarked ? label : keepsName ? name : key);
  });
}

/** Every text and number in this JSON, marked as a secret. */
export function markAsSecret(json: unknown): Set<string> {
  const textsOf = (value: unknown): string[] => {
    if (typeof value === 'string' || typeof value === 'number') return [String(value)];
    return typeof value === 'object' && value !== null ? Object.values(value).flatMap(textsOf) : [];
  };
  return new Set(textsOf(json));
}

const mayBeSecret = (name: string, value: string) =>
  !filePath.test(value) && !isCount(name, value) && !noValue.test(value);

function partsOf(value: string): string[] {
  const parts = [value, ...value.split('\n'), afterScheme.exec(value)?.[1] ?? '', ...passwordsIn(value)];
  return parts.map((part) => part.trim());
}

function passwordsIn(value: string): string[] {
  const inUrls = [...value.matchAll(urlPassword)].map(([, password = '']) => password);
  const inSettings = [...value.matchAll(setting)].flatMap(([, before, name = '', text = '']) => {
    // In a query or a flag, as in `?key=` and `--key=`, a name is that of a setting.
    const isSetting = before === '?' || before === '&' || name.startsWith('-');
    const isMarked = isSetting ? isSecretSetting(name) || signature.test(name) : isSecretName(name);
    return isMarked && mayBeSecret(name, text) ? [text] : [];
  });
  return [...inUrls, ...inSettings].flatMap((password) => [password, unescape(password)]);
}

/** Returns a function that hides the `secretsIn(given)`, as they are, escaped or encoded, and changes nothing else. */
export function createConcealer(...given: unknown[]): (text: string) => string {
  const literals = [...new Set([...new Set(secretsIn(given))].filter(isTelling).flatMap(formsOf))];
  return (text) => hideLiterals(text, literals);
}

/** Not a part of the mark itself, nor the boundary that every PEM block has. */
const isTelling = (value: string) => !hidden.includes(value) && !/^-----[A-Z\d ]+-----$/.test(value);

function formsOf(value: string): string[] {
  const formEncoded = new URLSearchParams({ v: value }).toString().slice('v='.length);
  // Unlike `encodeURIComponent`, the round trip above takes lone surrogates.
  const urlEncoded = encodeURIComponent(new URLSearchParams(`v=${formEncoded}`).get('v') ?? '');
  const json = JSON.stringify(value).slice(1, -1);
  // As Python's `json.dumps` writes it.
  const ascii = json.replace(
    /[\u0080-\uffff]/g,
    (it) => `\\u${it.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
  // As `console.log` and `repr` show it inside an object.
  const shown = json.replaceAll('\\"', '"');
  return [value, json, ascii, shown, shown.replaceAll("'", "\\'"), formEncoded, urlEncoded];
}

/** Marks every occurrence first, so that secrets that overlap are all hidden whole. */
function hideLiterals(text: string, literals: readonly string[]): string {
  const present = literals.filter((literal) => text.includes(literal));
  if (present.length === 0) return text;
  const secret = new Uint8Array(text.length + 1);
  for (const literal of present) {
    for (let at = text.indexOf(literal); at >= 0; at = text.indexOf(literal, at + literal.length)) {
      const end = at + literal.length;
      const isInWord = literal.length < SHORTEST && /[a-z\d]/i.test(text.charAt(at - 1) + text.charAt(end));
      if (!isInWord) secret.fill(1, at, end);
    }
  }
  let result = '';
  let copied = 0;
  for (let start = secret.indexOf(1); start >= 0; start = secret.indexOf(1, copied)) {
    result += text.slice(copied, start) + hidden;
    copied = secret.indexOf(0, start);
  }
  return result + text.slice(copied);
}
