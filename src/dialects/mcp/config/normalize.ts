import { statSync } from 'node:fs';
import { isAbsolute, relative, resolve, sep } from 'node:path';
import { isRecord } from '../../../base/json.js';
import { nearest, suggest } from '../../../base/suggest.js';
import { checkFields, keyIn } from '../../../manifest/check-fields.js';
import { globProblem } from '../../../manifest/file-globs.js';
import { quote, type FieldPath } from '../../../manifest/manifest-error.js';
import type { ListedServer, LocalServer, OAuthSettings, Place, RemoteServer, ToolRule } from './entry.js';
import { describePlace, entryError, FieldError } from './entry-error.js';
import { entrySchema, type WrittenEntry, type WrittenOAuth, type WrittenTimeout } from './entry-schema.js';
import { sandboxOf } from './sandbox-rules.js';
import { toolRulesOf } from './tool-rules.js';
import { expand, literal, toTemplate, type TemplateContext } from './variables.js';
import { expandTilde } from '../../../base/home.js';
import { shellWords } from '../../../base/shell-word.js';
import { definedFields } from '../../../base/collections.js';
import { LONGEST_TIMER_MS } from '../../../base/clock.js';

export interface EntryContext extends TemplateContext {
  readonly id: string;
  readonly name: string;
  /** Of a field of the entry. */
  placeOf(path: FieldPath): Place;
  /** What the file says for all its servers. */
  readonly timeout?: WrittenTimeout;
  readonly toolRules?: readonly ToolRule[];
  readonly sandboxRules?: unknown;
}

const transports: Record<string, 'stdio' | RemoteServer['transport']> = {
  stdio: 'stdio',
  local: 'stdio',
  http: 'http',
  streamablehttp: 'http',
  remote: 'http',
  url: 'http',
  sse: 'sse',
};
/** Cursor's own, which is what people have registered with the server. */
const CURSOR_REDIRECT = 'http://localhost:8787/callback';

/** Throws for the first field that is wrong. */
export function normalizeEntry(value: unknown, context: EntryContext): ListedServer {
  const checked = checkFields(entrySchema, value);
  if (checked.problems) {
    const [{ path, problem }] = checked.problems;
    throw entryError(context.id, context.placeOf(path), problem);
  }
  return new Normalizer(checked.value, context).listed(isRecord(value) ? Object.keys(value) : []);
}

class Normalizer {
  readonly #fields: Record<string, Place> = {};
  readonly #warnings: string[] = [];

  constructor(
    private readonly written: WrittenEntry,
    private readonly context: EntryContext,
  ) {}

  listed(keys: readonly string[]): ListedServer {
    const { written, context } = this;
    const known = Object.keys(entrySchema.shape);
    for (const key of keys.filter((it) => !known.includes(keyIn(entrySchema.shape, it)))) {
      const meant = key.length > 2 ? nearest(key, known) : undefined;
      if (meant) this.#warn([key], `This field is passed over. Did you mean "${meant}"?`);
    }
    const transport = this.#transport();
    const entry = definedFields({
      project: context.project,
      server: transport === 'stdio' ? this.#local() : this.#remote(transport),
      required: written.required,
      prefix: written.prefix,
      sandbox: transport === 'stdio' ? this.#sandbox() : undefined,
      ...this.#timeouts(),
      toolRules: [...toolRulesOf(written), ...(context.toolRules ?? [])],
    });
    const places = { entry: context.placeOf([]), fields: this.#fields };
    return { id: context.id, name: context.name, entry, places, warnings: this.#warnings };
  }

  #sandbox() {
    const { sandbox, sandboxEnabled = sandbox === true || undefined } = this.written;
    const warn = (path: FieldPath, text: string) => this.#warn(path, text);
    if (sandboxEnabled)
      return this.#at(['sandbox'], () => sandboxOf(sandbox === true ? {} : sandbox, this.context, warn));
    if (sandbox && sandboxEnabled === undefined)
      warn(['sandbox'], 'This confines nothing without "sandboxEnabled": true.');
    return undefined;
  }

  #transport(): (typeof transports)[string] {
    const { type, transport, command, url, httpUrl, serverUrl } = this.written;
    const field = type === undefined ? 'transport' : 'type';
    const named = type ?? (typeof transport === 'string' ? transport : undefined);
    if (named) {
      const key = named.toLowerCase().replace(/[^a-z]/g, '');
      if (Object.hasOwn(transports, key)) return transports[key] as 'stdio';
      this.#fail(
        [field],
        `The transport ${quote(named)} is not supported. ${suggest(named, ['stdio', 'http', 'sse'])}`,
      );
    }
    const isRemote = Boolean(url ?? httpUrl ?? serverUrl);
    if (isRemote && command)
      this.#fail([], 'It has both "command" and "url". Keep one, or choose with "type".');
    return isRemote ? 'http' : 'stdio';
  }

  #local(): LocalServer {
    const { command, args = [], env_vars = [], envFile, cwd } = this.written;
    const [program, ...leading] = typeof command === 'string' ? this.#split(command, args) : (command ?? []);
    if (!program?.trim())
      this.#fail(['command'], 'Missing. Give the program to start, or a "url" for a remote server.');
    const words = [
      ...leading.map((word, index) => ({ word, path: ['command', index + 1] })),
      ...args.map((word, index) => ({ word, path: ['args', index] })),
    ];
    return definedFields({
      kind: 'local',
      command: this.#path('command', ['command'], program.trim()),
      args: words.map(({ word, path }, index) => this.#path(`args.${index}`, path, word)),
      env: { ...this.#table('env', 'environment'), ...this.#table('env', 'env') },
      inheritEnv: env_vars.map((it) => (typeof it === 'string' ? it : it.name)),
      envFile: envFile ? this.#path('envFile', ['envFile'], envFile) : undefined,
      cwd: this.#path('cwd', ['cwd'], cwd || '.'),
      watch: [
        ...this.#globs(['watch'], this.written.watch),
        ...this.#globs(['files'], this.written.files),
        ...this.#globs(['dev', 'watch'], this.written.dev?.watch),
      ],
    });
  }

  /** Cursor takes a whole command line as `command`. A path with spaces in it stays whole. */
  #split(command: string, args: readonly string[]): string[] {
    const words = shellWords(command);
    const [first = ''] = words;
    const isProgram = () =>
      !/[\\/$]/.test(first) ||
      statSync(resolve(this.context.project, first), { throwIfNoEntry: false })?.isFile();
    return args.length === 0 && words.length > 1 && isProgram() ? words : [command];
  }

  #globs(path: FieldPath, globs: string | readonly string[] = []): string[] {
    return [globs].flat().map((written) => {
      const text = this.#at(path, () => expand(toTemplate(written, this.context), () => undefined));
      const glob = isAbsolute(text) ? relative(this.context.project, text).replaceAll(sep, '/') : text;
      const problem = globProblem(glob);
      return problem ? this.#fail(path, problem) : glob;
    });
  }

  #remote(transport: RemoteServer['transport']): RemoteServer {
    const { written } = this;
    const field = (['httpUrl', 'url', 'serverUrl'] as const).find((key) => written[key]);
    if (!field) this.#fail(['url'], 'Missing. A remote server needs its address.');
    if (written.authProviderType && written.authProviderType !== 'dynamic_discovery')
      this.#fail(
        ['authProviderType'],
        'Only OAuth is supported. Give a token in "headers", or use "headersHelper".',
      );

    const headers = { ...this.#table('headers', 'http_headers'), ...this.#table('headers', 'headers') };
    for (const [name, variable] of Object.entries(written.env_http_headers ?? {})) {
      headers[name] = `\${${variable}:-${headers[name] ?? ''}}`;
      this.#mark(`headers.${name}`, ['env_http_headers', name]);
    }
    if (written.bearer_token_env_var) {
      // The message for an unset variable would show it.
      if (!/^[A-Za-z_]\w*$/.test(written.bearer_token_env_var))
        this.#fail(
          ['bearer_token_env_var'],
          'Give the name of an environment variable, not the token itself.',
        );
      headers.Authorization = `Bearer \${${written.bearer_token_env_var}}`;
      this.#mark('headers.Authorization', ['bearer_token_env_var']);
    }
    return definedFields({
      kind: 'remote',
      url: this.#template('url', [field], (written[field] as string).trim()),
      transport,
      headers,
      // Its variables are its shell's to expand.
      headersHelper: written.headersHelper && literal(written.headersHelper),
      oauth: this.#oauth(),
    });
  }

  #oauth(): OAuthSettings | false {
    const { oauth, auth, scopes, oauth_resource } = this.written;
    const key = isRecord(auth) ? 'auth' : 'oauth';
    const given: WrittenOAuth = [auth, oauth].find(isRecord) ?? {};
    if (oauth === false || given.enabled === false) return false;
    const {
      enabled: _,
      client_id,
      client_secret,
      callbackPort,
      callback_port,
      redirect_uri,
      ...rest
    } = given;
    const { scope, scopes: scopeList, ...same } = rest;
    const port = callbackPort ?? callback_port;
    const defaultRedirect = key === 'auth' ? CURSOR_REDIRECT : undefined;
    const settings = definedFields({
      clientId: client_id,
      clientSecret: client_secret,
      resource: oauth_resource,
      scope: [scope ?? scopeList ?? scopes ?? []].flat().join(' ') || undefined,
      redirectUri: redirect_uri ?? (port ? `http://localhost:${port}/callback` : defaultRedirect),
      ...same,
    });
    const hasProof = settings.clientSecret ?? settings.privateKey;
    if (settings.grantType === 'client_credentials' && !(settings.clientId && hasProof))
      this.#fail([key, 'grantType'], 'This needs a "clientId", with a "clientSecret" or a "privateKey".');
    return Object.fromEntries(
      Object.entries(settings).map(([name, value]) => [
        name,
        this.#template(`oauth.${name}`, name in given ? [key, name] : [key], value as string),
      ]),
    );
  }

  #timeouts(): { startTimeoutMs?: number; callTimeoutMs?: number } {
    const { written, context } = this;
    let { timeout } = written;
    if (typeof timeout === 'number' && timeout < 1000 && context.syntax === 'braces') {
      this.#warn(
        ['timeout'],
        'This is in milliseconds. As in Claude Code, a value below 1000 is passed over.',
      );
      timeout = undefined;
    }
    const spread = (its: WrittenTimeout) =>
      typeof its === 'number'
        ? { request: its, ...(context.syntax === 'opencode' && { startup: its }) }
        : its;
    const { startup, request, execution }: Exclude<WrittenTimeout, number | undefined> = {
      ...spread(context.timeout),
      ...spread(timeout),
    };
    const bounded = (ms: number | undefined) => (ms ? Math.min(Math.ceil(ms), LONGEST_TIMER_MS) : undefined);
    const inMs = (seconds: number | undefined) => seconds && seconds * 1000;
    return {
      startTimeoutMs: bounded(inMs(written.startup_timeout_sec) ?? written.startup_timeout_ms ?? startup),
      callTimeoutMs: bounded(inMs(written.tool_timeout_sec) ?? execution ?? request),
    };
  }

  #table(field: string, key: 'env' | 'environment' | 'headers' | 'http_headers'): Record<string, string> {
    return Object.fromEntries(
      Object.entries(this.written[key] ?? {}).flatMap(([name, value]) =>
        value === undefined ? [] : [[name, this.#template(`${field}.${name}`, [key, name], value)]],
      ),
    );
  }

  #path(field: string, path: FieldPath, text: string): string {
    return expandTilde(this.#template(field, path, text), literal(this.context.userHome));
  }

  #template(field: string, path: FieldPath, text: string): string {
    this.#mark(field, path);
    return this.#at(path, () => toTemplate(text, this.context));
  }

  #mark(field: string, path: FieldPath): void {
    this.#fields[field] = this.context.placeOf(path);
  }

  #at<T>(path: FieldPath, read: () => T): T {
    try {
      return read();
    } catch (thrown) {
      if (!(thrown instanceof FieldError)) throw thrown;
      this.#fail(path, thrown.message, thrown.hint);
    }
  }

  #warn(path: FieldPath, problem: string): void {
    this.#warnings.push(`${describePlace(this.context.placeOf(path))}: ${problem}`);
  }

  #fail(path: FieldPath, problem: string, hint?: string): never {
    // A misspelt field is the likely cause.
    const meant = this.#warnings.find((warning) => warning.endsWith(`"${path[0]}"?`));
    throw entryError(this.context.id, this.context.placeOf(path), problem, hint ?? meant);
  }
}
