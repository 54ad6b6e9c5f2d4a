// Every pattern here takes linear time: each repetition is bounded, or is over one character class and
// can start only where a run of that class starts. Lengths are checked in code, because `{16,}` costs
// the engine stack in proportion to the run.

import { createConcealer, hidden } from './known-secrets.js';
import { filePath, isCount, isSecretName, isSecretSetting, noValue } from './secret-names.js';

/** Hiding one secret can lay bare the edge of its neighbour, so the passes repeat until nothing changes. */
const maxRounds = 4;

/** How many lines of a PEM block that never ends `createLineRedactor` hides. A 16384-bit RSA key has 200. */
export const maxPemLines = 256;

type Pass = (text: string) => string;

/**
 * Returns a function that replaces secrets with `[redacted]`: those known by their shape or by the name
 * before them, and the `secretsIn(given)`. It guards against accidents, not against an extension that means to leak.
 */
export function createRedactor(...given: unknown[]): Pass {
  return repeated([createConcealer(...given), ...recognizers, hideOpaqueRuns]);
}

/** The same, but text that only looks random, as the id in a link does, stays. */
export function createMildRedactor(...given: unknown[]): Pass {
  return repeated([createConcealer(...given), ...recognizers]);
}

function repeated(passes: readonly Pass[]): Pass {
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

const pemBoundary = /-----(BEGIN|END) (?!CERTIFICATE|PUBLIC KEY)[A-Z\d ]{1,64}-----/g;
const pemBlock =
  /-----BEGIN (?!CERTIFICATE|PUBLIC KEY)[A-Z\d ]{1,64}-----[^]*?(?:-----END [A-Z\d ]{1,64}-----|$)/g;
const hidePemBlocks = (text: string) => text.replace(pemBlock, hidden);

const hideUrlCredentials = (text: string) => text.replace(/:\/\/[^\s/"<>]+@/g, `://${hidden}@`);

const cookieHeader = /(\bcookie["']?[ \t]*[:=][ \t["']*)(.*)/gi;
const cookiePair = /(^|; ?|["'], ?["']|cookie: ?)([\w.%-]+=)(?:"[^\s;",]+"|[^\s;"']+)/gi;
const hideCookies = (text: string) =>
  text.replace(
    cookieHeader,
    (_, head: string, rest: string) => head + rest.replace(cookiePair, `$1$2${hidden}`),
  );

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
    if (!isSecretName(name) && !(separator === '=' && isSecretCapitals(name))) continue;
    const before = text.slice(Math.max(0, match.index - 'unexpected '.length), match.index);
    const [start, end] = valueAt(text, namedValue.lastIndex, /[?&]$/.test(before) ? queryValue : bareValue);
    const value = text.slice(start, end);
    namedValue.lastIndex = end;
    if (noValue.test(value) || isCount(name, value)) continue;
    const isBare = start === match.index + match[0].length;
    if (isBare && (isCode(match[0], value) || isOutcome(name, text.slice(start, start + 80)))) continue;
    if (
      separator === ':' &&
      !quote &&
      (isProse(before, name, value) || isPassInProse(before, name, text.slice(start, end + 3)))
    )
      continue;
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

const argument = String.raw`("[^"\n]{1,256}"|'[^'\n]{1,256}'|[^\s"'\x60-][^\s"'\x60]*)`;
/** As typed, and as a list of arguments is printed. */
const gap = String.raw`(?:[ \t]+|["'], ?["'])`;
const flagValue = new RegExp(String.raw`(?<![\w.-])(--?([A-Za-z][\w.-]{1,63})${gap})${argument}`, 'g');
/** What a usage line, or a sentence about the flag, has in that place. */
const noArgument =
  /^(?:[<[{|]|\$[A-Z{(]|(?:[A-Z_]*(?:PASS|PASSWORD|TOKEN|SECRET|KEY)|VALUE|TEXT|STRING)\W?$|(?:is|was|to|or|and|for|with|must|needs|requires|flag|option|argument|instead|string)\W?$)/;
const hideArgument = (value: string) => (/^["']/.test(value) ? value[0] + hidden + value[0] : hidden);

const hideFlagValues = (text: string) =>
  text.replace(flagValue, (whole, flag: string, name: string, value: string) => {
    const isSecret = isSecretName(name) && !name.startsWith('no-') && !isCount(name, value);
    return isSecret && !noArgument.test(value) && !noValue.test(value) ? flag + hideArgument(value) : whole;
  });

/** Short flags mean a password only to some programs. Each pattern ends where the password begins. */
const passwordFlags = Object.entries({
  curl: String.raw`(?:-[A-Za-z]{0,6}[uU]|--(?:proxy-)?user)(?:${gap}|=)?["']?[^\s:"']{0,256}:(?!//)`,
  'mysql[a-z]{0,8}|mariadb': '-p',
  'mongo(?:sh|dump|restore)?|(?:docker|podman|az) login': `-p${gap}`,
  sshpass: String.raw`(?<=sshpass )-p ?`,
  'redis-cli': `-a${gap}`,
  sqlcmd: `-P${gap}`,
}).map(([programs, flag]) => ({
  command: new RegExp(String.raw`(?<![\w-])(?:${programs})(?=[\s"'])[^\n|]*(?:(?<=\\)\n[^\n|]*){0,32}`, 'g'),
  password: new RegExp(String.raw`(?<=[\s"'])(${flag})${argument}`, 'g'),
}));

const hidePasswordFlags = (text: string) =>
  passwordFlags.reduce(
    (result, { command, password }) =>
      result.replace(command, (line) =>
        line.replace(password, (_, flag: string, value: string) => flag + hideArgument(value)),
      ),
    text,
  );

const element = /(<([\w.:-]{1,64})>)[^<\n]{1,4096}(?=<\/)/g;
/** SQL's, and a `.netrc` file's. */
const statedPassword =
  /(\b(?:identified by|(?:with|encrypted|login) password) ')[^'\n]{1,256}|(\bmachine \S{1,256} login \S{1,256} password )\S+/gi;
const hideStatedValues = (text: string) =>
  text
    .replace(element, (whole, tag: string, name: string) => (isSecretName(name) ? tag + hidden : whole))
    .replace(statedPassword, `$1$2${hidden}`);

const vendorKey =
  /(?<![A-Za-z\d])(?:[sr]k-[\w-]{12}|(?:gh[pousr]_|github_pat_)\w{20}|(?:xox[baprs]|xapp|glpat)-[\w-]{16}|(?:[sr]k_(?:live|test)|whsec)_\w{16}|(?:npm|hf)_[A-Za-z\d]{30}|AIza[\w-]{35}|A[KS]IA[A-Z\d]{16})[\w-]*/g;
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

const recognizers = [
  hidePemBlocks,
  hideUrlCredentials,
  hideCookies,
  hideNamedValues,
  hideFlagValues,
  hidePasswordFlags,
  hideStatedValues,
  hideVendorKeys,
  hideCuedValues,
  hidePartlyMasked,
];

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
