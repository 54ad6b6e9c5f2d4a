// Every pattern here takes linear time: each repetition is bounded, or is over one character class and
// can start only where a run of that class starts. Lengths are checked in code, because `{16,}` costs
// the engine stack in proportion to the run.

import { createConcealer, hidden } from './known-secrets.js';
import { hideLabelledValues, hideNamedValues } from './named-values.js';
import { filePath, isCount, isSecretName, noValue } from './secret-names.js';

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

/** Its quote has opened already: as an item of a list, or before the `user:` that it follows. */
const restOfQuoted = (quote: string) =>
  String.raw`(?<=["'], ?${quote}(?!-)|[\s,=]${quote}[^\s:"']{0,256}:)[^${quote}\n]{1,256}(?=${quote})`;
const argument = String.raw`(${restOfQuoted('"')}|${restOfQuoted("'")}|"[^"\n]{1,256}"|'[^'\n]{1,256}'|(?:[^\s"'\x60-]|(?<=:)-)[^\s"'\x60]*)`;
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
    const unlikeWords = /\d/.test(value) || hasNoise(value, 6);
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
  hideLabelledValues,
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
    if (run === undefined || !hasNoise(run.replace(uuidOrHash, ''), 10)) return whole;
    return (/^[a-z/-]*\//.exec(run)?.[0] ?? '') + hidden;
  });

/**
 * Whether so many characters read as neither word nor number. Between separators, random text breaks into
 * many short pieces at its changes of case and its digits; an identifier breaks into words.
 */
function hasNoise(run: string, least: number): boolean {
  let total = 0;
  for (const [segment] of run.matchAll(/[A-Za-z\d]+/g)) {
    const sample = segment.slice(0, 256);
    const pieces = sample.match(/[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+/g) ?? [];
    if (pieces.length < 4) continue;
    const unreadable = pieces.filter((piece) => !isWord(piece)).join('').length;
    const numbers = pieces.filter((piece) => /\d/.test(piece)).length;
    const choppy = sample.length < pieces.length * (numbers === 0 ? 2.8 : 3.3);
    if (numbers >= 2 || choppy) total += unreadable;
    if (total >= least) return true;
  }
  return false;
}

const isWord = (piece: string) =>
  piece.length >= 3 && /[aeiouy]/i.test(piece) && !/[^aeiouy]{5}/i.test(piece);
