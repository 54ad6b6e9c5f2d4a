/** Which names mark the value beside them as a secret: of variables, fields, flags and headers. */

const secretWord =
  /(?:api|access|private)[_.-]?key|secret|token(?!i[sz])|passw(?:or)?d|passphrase|[_-]pwd|(?:^|[_.-])authorization$/i;
/** Short words are parts of others, as in `bypass` and `monkey`, so they count only as a name's last word. */
const secretEnding =
  /(?:^|_)(?:(?:db|pg|user|admin|root|smtp|mail|ftp|store|key)?(?:pass|pw)|(?:db|user|admin)pwd|passcode|(?:account|admin|app|auth|client|encryption|licen[sc]e|master|service|shared|signing|subscription)_key)$/;
/** `first_pass` and `renderPass` are rounds of work. */
const round =
  /(?:^|_)(?:first|second|third|last|next|final|one|two|single|multi|render|compiler?|tests?|checks?|all|by|should|must|did|will|not|num|high|low|band)_pass$/;
/** Too common in prose and code to go by there. In an environment or a config, they do name secrets. */
const settingEnding =
  /(?:^|_)(?:key|pat|auth|jwt|bearer|creds|credentials?|cookies?|dsn|webhook(?:_url)?)(?:_\d+)?$/;
/** Endings of names that describe a secret and hold none: `TokenError`, `token_type`, `secrets.ts`. */
const describer =
  /(?:error|exception|warning|count|limit|usage|length|type|name|file|path|dir|ur[il]|endpoint|stdin|\.(?:[cm]?[jt]sx?|json|py|go|rs))$/i;
const publicKey =
  /(?:^|_)(?:public|publishable|sort|primary|partition|cache|idempotency|project|issue|git_config)_key/;

/** `dbPass`, `DB_PASS` and `db.pass` all end in `db_pass`. */
const lastWords = (name: string) =>
  name
    .slice(-64)
    .replace(/(?<=[a-z\d])(?=[A-Z])|[.-]/g, '_')
    .toLowerCase();

/** For a name in any text. `PWD` is the shell's folder, and `Pwd` a connection string's password. */
export function isSecretName(name: string): boolean {
  if (secretWord.test(name)) return !describer.test(name);
  if (!/(?:pass|pwd?|code|key)$/i.test(name)) return false;
  const words = lastWords(name);
  return (secretEnding.test(words) && !round.test(words)) || words.endsWith('_pwd') || /^[Pp]wd$/.test(name);
}

/** For the name of a variable, a field of a config, or a header. */
export function isSecretSetting(name: string): boolean {
  const words = lastWords(name);
  // In camel case, as in `sessionKey`, a key is most often an id.
  if (/[a-z]Key$/.test(name)) return isSecretName(name);
  return isSecretName(name) || (settingEnding.test(words) && !publicKey.test(words));
}

/** The name that stands beside an entry and not over it: in `{ name, value }`, and in `['--password', value]`. */
export function labelOf(parent: object, key: string | number): string | undefined {
  if (Array.isArray(parent)) {
    const before: unknown = parent[Number(key) - 1];
    const isLabel =
      typeof before === 'string' && /^(?:--?(?!no-)\w[\w.-]*|authorization|x-[\w-]+)$/i.test(before);
    const item: unknown = parent[Number(key)];
    return isLabel && typeof item === 'string' && !item.startsWith('-') ? before : undefined;
  }
  if (key !== 'value' && key !== 'Value') return undefined;
  const label: unknown = Object.entries(parent).find(([name]) => /^(?:name|key)$/i.test(name))?.[1];
  return typeof label === 'string' ? label : undefined;
}

export const isCount = (name: string, value: string) =>
  /token.|max.?token/i.test(name) && /^\d[\d./]{0,15}[kKM]?\W{0,3}$/.test(value);

export const noValue =
  /^(?:undefined|null|none|nil|true|false|missing|required|expired|invalid|not)?\W{0,3}$/i;

export const filePath = /^(?:(?:~|\.\.?)\/|\/\.?[A-Za-z][a-z_-]{2}[a-z_-]*(?:\/|\.[a-z]+$|$)|[A-Za-z]:\\)/;
