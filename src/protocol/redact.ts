// Every pattern here takes linear time: each repetition is bounded, or is over one character class and
// can start only where a run of that class starts. Lengths are checked in code, because `{16,}` costs
// the engine stack in proportion to the run.

const hidden = '[redacted]';

/** Hiding one secret can lay bare the edge of its neighbour, so the passes repeat until nothing changes. */
const maxRounds = 4;

/** How many lines of a PEM block that never ends `createLineRedactor` hides. A 16384-bit RSA key has 200. */
export const maxPemLines = 256;

/**
 * Returns a function that replaces secrets with `[redacted]`: those known by their shape or by the name
 * before them, and the values with secret-looking names anywhere in `given`: environments, and JSON
 * config. It guards against accidents, not against an extension that means to leak.
 */
export function createRedactor(...given: unknown[]): (text: string) => string {
  const literals = secretLiterals(given);
  const passes = [
    hidePemBlocks,
    (text: string) => hideLiterals(text, literals),
    hideUrlCredentials,
    hideCookies,
    hideNamedValues,
    hideVendorKeys,
    hideCuedValues,
    hidePartlyMasked,
    hideOpaqueRuns,
  ];
  return (text) => {
    for (let round = 0; round < maxRounds; round++) {
      const before = text;
      for (const pass of passes) text = pass(text);
      if (text === before) break;
    }
    return text;
  };
}

/** Wraps `redact` for one source of lines, so that a PEM block stays hidden after its first line. */
export function createLineRedactor(redact: (text: string) => string): (line: string) => string {
  let linesLeft = 0;
  return (line) => {
    // Lending the line the block's opening lets `redact` find where it ends.
    const text = linesLeft > 0 ? `-----BEGIN KEY-----${line}` : line;
    const last = [...text.matchAll(pemBoundary)].at(-1);
    if (last?.[1] !== 'BEGIN') linesLeft = 0;
    else linesLeft = linesLeft > 0 && last.index === 0 ? linesLeft - 1 : maxPemLines;
    return redact(text);
  };
}

const pemBoundary = /-----(BEGIN|END) [A-Z\d ]{1,64}-----/g;
const pemBlock = /-----BEGIN [A-Z\d ]{1,64}-----[^]*?(?:-----END [A-Z\d ]{1,64}-----|$)/g;
const hidePemBlocks = (text: string) => text.replace(pemBlock, hidden);

const shortestLiteral = 6;
const secretVariable = /(?:^|_)(?:key|pass|pat|auth|credentials?|cookie|dsn|webhook(?:_url)?)$/i;
const filePath = /^(?:(?:~|\.\.?)\/|\/\.?[A-Za-z][a-z_-]{2}[a-z_-]*(?:\/|\.[a-z]+$|$)|[A-Za-z]:\\)/;

function namedTexts(value: unknown, name: string): [name: string, text: string][] {
  if (typeof value === 'string') return [[name, value]];
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, item]) => namedTexts(item, Array.isArray(value) ? name : key));
}

/** The values with secret-looking names, anywhere in `given`. */
export function secretsIn(given: unknown): string[] {
  return namedTexts(given, '').flatMap(([name, value]) => {
    const secret = isSecretName(name) || secretVariable.test(name);
    if (!secret || filePath.test(value) || isCount(name, value) || noValue.test(value)) return [];
    return [value, ...value.split('\n')].map((part) => part.trim());
  });
}

/** Whether the text has one of those values in it. Its own shape does not count. */
export function holdsSecret(text: string, ...given: unknown[]): boolean {
  return secretLiterals(given).some((literal) => text.includes(literal));
}

function secretLiterals(given: readonly unknown[]): string[] {
  const forms = secretsIn(given)
    .filter(
      (value) => value.length >= shortestLiteral && !hidden.includes(value) && !value.startsWith('-----'),
    )
    .flatMap((value) => {
      const formEncoded = new URLSearchParams({ v: value }).toString().slice('v='.length);
      // Unlike `encodeURIComponent`, the round trip above takes lone surrogates.
      const urlEncoded = encodeURIComponent(new URLSearchParams(`v=${formEncoded}`).get('v') ?? '');
      return [value, JSON.stringify(value).slice(1, -1), formEncoded, urlEncoded];
    });
  return [...new Set(forms)];
}

/** Marks every occurrence first, so that secrets that overlap are all hidden whole. */
function hideLiterals(text: string, literals: readonly string[]): string {
  const present = literals.filter((literal) => text.includes(literal));
  if (present.length === 0) return text;
  const secret = new Uint8Array(text.length + 1);
  for (const literal of present) {
    for (let at = text.indexOf(literal); at >= 0; at = text.indexOf(literal, at + literal.length)) {
      secret.fill(1, at, at + literal.length);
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

const hideUrlCredentials = (text: string) => text.replace(/:\/\/[^\s/"<>]+@/g, `://${hidden}@`);

const cookieHeader = /(\bcookie["']?[ \t]*[:=][ \t["']*)(.*)/gi;
const cookiePair = /(^|; ?|["'], ?["']|cookie: ?)([\w.%-]+=)(?:"[^\s;",]+"|[^\s;"']+)/gi;
const hideCookies = (text: string) =>
  text.replace(
    cookieHeader,
    (_, head: string, rest: string) => head + rest.replace(cookiePair, `$1$2${hidden}`),
  );

const secretWord = /(?:api|access|private)[_.-]?key|secret|token(?!i[sz])|passw(?:or)?d|passphrase|[_-]pwd/i;
const authorization = /(?:^|[_.-])authorization$/i;
/** Endings of names that describe a secret and hold none: `TokenError`, `token_type`, `secrets.ts`. */
const describer =
  /(?:error|exception|warning|count|limit|usage|length|type|name|file|path|dir|ur[il]|endpoint|\.(?:[cm]?[jt]sx?|json|py|go|rs))$/i;

const isSecretName = (name: string) =>
  authorization.test(name) || (secretWord.test(name) && !describer.test(name));
const isCount = (name: string, value: string) =>
  /token.|max.?token/i.test(name) && /^\d[\d./]{0,15}[kKM]?\W{0,3}$/.test(value);
const noValue = /^(?:undefined|null|none|nil|true|false|missing|required|expired|invalid|not)?\W{0,3}$/i;
const variableName = /^[A-Z]+_[A-Z_]+$/;

const namedValue = /(?<![\w.-])([\w.-]+)(\\?["']|\*\*)?[ \t]*(=>|=(?!=)|:(?!:))(?:\*\*(?= ))?[ \t]*/g;
const scheme = /(?:Bearer|Basic|Digest|Negotiate|NTLM|Token|Bot|ApiKey) +(?=[^\s"',;])/iy;
const quotedValue = /(?<open>\\?["'`])(?:(?<value>(?:\\.|[^\\\n]){0,4096}?)(?=\k<open>|\\?$|\\?\n)|)/y;
const bareValue = /(?:[^\s"',;]*[^\s"',;)}])?/y;
const queryValue = /[^\s"'&#)]*/y;

function hideNamedValues(text: string): string {
  let result = '';
  let copied = 0;
  namedValue.lastIndex = 0;
  for (let match = namedValue.exec(text); match; match = namedValue.exec(text)) {
    const [, name = '', quote, separator] = match;
    if (!isSecretName(name)) continue;
    const before = text.slice(Math.max(0, match.index - 'unexpected '.length), match.index);
    const [start, end] = valueAt(text, namedValue.lastIndex, /[?&]$/.test(before) ? queryValue : bareValue);
    const value = text.slice(start, end);
    namedValue.lastIndex = end;
    if (noValue.test(value) || isCount(name, value)) continue;
    if (separator === ':' && !quote && isProse(before, name, value)) continue;
    result += text.slice(copied, start) + hidden;
    copied = end;
  }
  return result + text.slice(copied);
}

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

/** A colon also ends a path, or a phrase: "Unexpected token: foo", "Missing secret: API_KEY". */
const isProse = (before: string, name: string, value: string) =>
  /^unexpected token$/i.test(before + name) ||
  (before.endsWith('/') && value.length < 16) ||
  (variableName.test(value) && isSecretName(value)) ||
  (/^(?:token|authorization)$/.test(name) &&
    /[a-z] $/.test(before) &&
    /^[A-Za-z][a-z]{0,11}\W?$/.test(value));

const vendorKey =
  /(?<![A-Za-z\d])(?:[sr]k-[\w-]{12}|(?:gh[pousr]_|github_pat_)\w{20}|xox[baprs]-[\w-]{16}|A[KS]IA[A-Z\d]{16})[\w-]*/g;
const jsonWebToken = /(?<![\w-])eyJ[\w-]+\.[\w-]+\.[\w-]*/g;
const hideVendorKeys = (text: string) => text.replace(vendorKey, hidden).replace(jsonWebToken, hidden);

const cuedValue =
  /(\b(?:(?:api|access)[ _-]?key|secret|token|password|authorization|(bearer)|credential)s?(?:[ \t]*[:=][ \t]*|[ \t]+)["']?)([\w.~+/=-]{11}[\w.~+/=-]*[\w=])/gi;

/** With nothing but a word before it, a value has to look unlike a word, an identifier or a path. */
const hideCuedValues = (text: string) =>
  text.replace(cuedValue, (whole, cue: string, bearer: string | undefined, value: string) => {
    const unlikeWords = /\d/.test(value) || noise(value) >= 6;
    const secret = (bearer && value.length >= 16) || (unlikeWords && !filePath.test(value));
    return secret ? cue + hidden : whole;
  });

/** Such as `ab12****cd34`. Markdown and banners have their asterisks around a word, not inside it. */
const masked = /[A-Za-z\d]\*{3}[\w*]|\*{4}[A-Za-z\d]|[A-Za-z\d][_-]\*{4}/;
const isPartlyMasked = (run: string) => masked.test(run) && !(run.startsWith('*') && run.endsWith('*'));
const hidePartlyMasked = (text: string) =>
  text.includes('***') ? text.replace(/[\w*-]+/g, (run) => (isPartlyMasked(run) ? hidden : run)) : text;

const pathOrRun =
  /(?<![\w+/.:-])(?:(?:file:\/\/|~|\.\.?)?\/\.?[A-Za-z][a-z_-]*\/|(?:file:\/{3})?[A-Za-z]:[\\/](?!\/))[^\s"'?]*|([\w+/-]{16}[\w+/-]*={0,2})/g;
const uuidOrHash =
  /(?<![a-z\d])(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{64}|[\da-f]{40})(?![a-z\d])/gi;

/** File paths are passed over: temporary folders and caches have random names. */
const hideOpaqueRuns = (text: string) =>
  text.replace(pathOrRun, (whole, run: string | undefined) => {
    if (run === undefined || noise(run.replace(uuidOrHash, '')) < 10) return whole;
    return (/^[a-z/-]*\//.exec(run)?.[0] ?? '') + hidden;
  });

/**
 * Counts the characters that read as neither word nor number. Between separators, random text breaks into
 * many short pieces at its changes of case and its digits; an identifier breaks into words.
 */
function noise(run: string): number {
  let total = 0;
  for (const [segment] of run.matchAll(/[A-Za-z\d]+/g)) {
    const sample = segment.slice(0, 256);
    const pieces = sample.match(/[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+/g) ?? [];
    if (pieces.length < 4) continue;
    const unreadable = pieces.filter((piece) => !isWord(piece)).join('').length;
    const numbers = pieces.filter((piece) => /\d/.test(piece)).length;
    const choppy = sample.length < pieces.length * (numbers === 0 ? 2.8 : 3.3);
    if (numbers >= 2 || choppy) total += unreadable;
  }
  return total;
}

const isWord = (piece: string) =>
  piece.length >= 3 && /[aeiouy]/i.test(piece) && !/[^aeiouy]{5}/i.test(piece);
