import { isAbsolute, resolve } from 'node:path';
// Node 20's own `parseEnv` takes a line of spaces for a part of the next name.
import { parse as parseEnv } from 'dotenv';
import { secretsIn } from '../../../base/known-secrets.js';
import { isSecretVariable } from '../../../base/secret-variables.js';
import { quote } from '../../../manifest/manifest-error.js';
import { HEADER_NAME, isLoopback } from '../remote/http.js';
import type { ListedServer, LocalServer, OAuthSettings, RemoteServer } from './entry.js';
import { entryError, FieldError } from './entry-error.js';
import { readSideFile } from './side-file.js';
import { expand, inputVariable } from './variables.js';

type Environment = Readonly<Record<string, string | undefined>>;

/** It holds secrets: it is for starting the server, and never to be shown, hashed or stored. */
export interface ResolvedServer {
  readonly server: ResolvedLocal | RemoteServer;
  /** The values to hide in whatever the server prints or answers. */
  readonly secrets: Set<string>;
  /** The files that were read for values. */
  readonly valueFiles: readonly string[];
}

/** `cwd` is absolute, and so is `command` unless it is to be looked up. `env` is only what the entry adds. */
export type ResolvedLocal = Omit<LocalServer, 'inheritEnv' | 'envFile'>;

/** A shell, or mcp-remote, expands the entry's own variables itself, which keeps them off the command line. */
const EXPANDS_ITSELF = /^-[a-z]?c$|(?:^|[\\/])mcp-remote(?:@|$)/;

/**
 * Fills in an entry's variables. Throws, with the field's place, for one that is missing.
 *
 * @param onRead Hears of each file before it is read, and so also of one that is missing.
 */
export function resolveServer(
  listed: ListedServer,
  hostEnv: Environment,
  onRead?: (path: string) => void,
): ResolvedServer {
  const resolver = new Resolver(listed, hostEnv, onRead);
  const written = listed.entry.server;
  const server = written.kind === 'local' ? resolver.local(written) : resolver.remote(written);
  const secrets = new Set([...resolver.secrets, ...secretsIn(server)]);
  return { server, secrets, valueFiles: [...resolver.valueFiles] };
}

/** The variables that the host itself gives an entry. */
export function placeVariables(
  { project }: ListedServer['entry'],
  workspace: string,
  data?: string,
): Environment {
  return { PILLION_ROOT: project, PILLION_WORKSPACE: workspace, PILLION_DATA_DIR: data };
}

class Resolver {
  readonly secrets = new Set<string>();
  readonly valueFiles = new Set<string>();
  /** What the entry itself sets, as far as it is known yet. */
  #own: Record<string, string> = {};

  constructor(
    private readonly listed: ListedServer,
    private readonly hostEnv: Environment,
    private readonly onRead?: (path: string) => void,
  ) {}

  local({ command, args, env, inheritEnv, envFile, cwd, watch }: LocalServer): ResolvedLocal {
    const { project } = this.listed.entry;
    for (const name of inheritEnv) {
      const value = this.#ofHost(name);
      if (value !== undefined) this.#own[name] = value;
    }
    if (envFile !== undefined) {
      const path = resolve(project, this.#text('envFile', envFile));
      Object.assign(this.#own, parseEnv(this.#at('envFile', () => this.#read(path))));
    }
    this.#own = { ...this.#own, ...this.#table('env', env) };

    const folder = resolve(project, this.#text('cwd', cwd));
    const program = this.#text('command', command);
    const leavesOwn = [command, ...args].some((word) => EXPANDS_ITSELF.test(word));
    return {
      kind: 'local',
      command: /[\\/]/.test(program) && !isAbsolute(program) ? resolve(folder, program) : program,
      args: args.map((arg, index) => this.#text(`args.${index}`, arg, leavesOwn)),
      env: this.#own,
      cwd: folder,
      watch,
    };
  }

  remote(server: RemoteServer): RemoteServer {
    const url = this.#address('url', this.#text('url', server.url));
    const headers = Object.fromEntries(
      Object.entries(this.#table('headers', server.headers))
        .map(([name, value]) => [name, this.#header(name, value.trim())])
        .filter(([, value]) => value !== ''),
    ) as Record<string, string>;
    if (url.username || url.password) {
      const pair = [url.username, url.password].map(decodeURIComponent).join(':');
      headers.Authorization ??= `Basic ${Buffer.from(pair).toString('base64')}`;
      url.username = url.password = '';
    }
    return {
      ...server,
      url: url.href,
      headers,
      ...(server.headersHelper && { headersHelper: this.#text('headersHelper', server.headersHelper) }),
      oauth: server.oauth && this.#oauth(server.oauth),
    };
  }

  #oauth(written: OAuthSettings): OAuthSettings {
    const settings: OAuthSettings = this.#table('oauth', { ...written });
    for (const key of ['authServerMetadataUrl', 'authorizationUrl', 'tokenUrl', 'clientMetadataUrl'] as const)
      if (settings[key]) this.#address(`oauth.${key}`, settings[key]);
    const redirect = settings.redirectUri
      ? this.#address('oauth.redirectUri', settings.redirectUri)
      : undefined;
    if (redirect && (redirect.protocol !== 'http:' || !isLoopback(redirect)))
      this.#fail('oauth.redirectUri', 'Must be on this machine, as in http://localhost:8080/callback.');
    return settings;
  }

  /** The address is not shown: it may have a key in it. */
  #address(field: string, text: string): URL {
    const url = URL.parse(text);
    if (url && /^https?:$/.test(url.protocol)) return url;
    this.#fail(field, 'Expected an address that begins with https:// or http://.');
  }

  #header(name: string, value: string): string {
    if (HEADER_NAME.test(name) && /^[\t -~]*$/.test(value)) return value;
    const problem = 'This name or its value has a character that does not belong in an HTTP header.';
    this.#fail(
      `headers.${name}`,
      problem,
      'Look for a line break, a no-break space, or a letter outside ASCII.',
    );
  }

  #table(field: string, table: Readonly<Record<string, string>>): Record<string, string> {
    return Object.fromEntries(
      Object.entries(table).map(([name, template]) => [name, this.#text(`${field}.${name}`, template)]),
    );
  }

  #text(field: string, template: string, leavesOwn = false): string {
    return this.#at(field, () =>
      expand(template, (name) => {
        if (leavesOwn && Object.hasOwn(this.#own, name)) return `\${${name}}`;
        const value = this.#valueOf(name);
        // The field's name tells too: `${GH}` in `env.GITHUB_TOKEN`.
        const labels = [name.replace(/^input:/, ''), field.replace(/^\w+\./, '')];
        if (value && labels.some((label) => isSecretVariable(label, value))) this.secrets.add(value);
        return value;
      }),
    );
  }

  #valueOf(name: string): string | undefined {
    if (name.startsWith('file:')) return this.#read(name.slice('file:'.length)).trim();
    const variable = name.startsWith('input:') ? inputVariable(name.slice('input:'.length)) : name;
    return [this.#ofHost(variable), this.#own[variable]].find((value) => typeof value === 'string');
  }

  /** On Windows a name matches in any case: `PATH` is usually `Path` there. */
  #ofHost(name: string): string | undefined {
    const isSame = (it: string) => it.toUpperCase() === name.toUpperCase();
    const key = process.platform === 'win32' ? Object.keys(this.hostEnv).findLast(isSame) : name;
    return this.hostEnv[key ?? name];
  }

  #read(path: string): string {
    this.valueFiles.add(path);
    this.onRead?.(path);
    const text = readSideFile(path);
    if (text !== undefined) return text;
    throw new FieldError(`There is no file ${quote(path)}.`, 'Create the file, or take it out of the entry.');
  }

  #at(field: string, read: () => string): string {
    try {
      return read();
    } catch (thrown) {
      if (!(thrown instanceof FieldError)) throw thrown;
      this.#fail(field, thrown.message, thrown.hint);
    }
  }

  #fail(field: string, problem: string, hint?: string): never {
    const { id, places } = this.listed;
    throw entryError(id, places.fields[field] ?? places.entry, problem, hint);
  }
}
