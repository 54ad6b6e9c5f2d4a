import type { SandboxRequest } from '../../../ports/descriptor.js';

/**
 * One server, whichever host's file it came from, as plain data. It depends on nothing else in that file, and holds no
 * value of a variable: its texts are templates, as `variables.ts` describes them, until `resolveServer` expands them.
 */
export interface ServerEntry {
  /** Absolute. The folder that its relative paths mean. */
  readonly project: string;
  readonly server: LocalServer | RemoteServer;
  readonly required?: boolean;
  /** With `false`, its tools keep their bare names. */
  readonly prefix?: boolean;
  /** The entry asks to be confined. */
  readonly sandbox?: SandboxRequest;
  readonly startTimeoutMs?: number;
  readonly callTimeoutMs?: number;
  /** For `allowsTool`. */
  readonly toolRules: readonly ToolRule[];
}

export interface LocalServer {
  readonly kind: 'local';
  readonly command: string;
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  /** The host's variables that it gets too, if they are set. */
  readonly inheritEnv: readonly string[];
  readonly envFile?: string;
  readonly cwd: string;
  /** Globs, from the project, of files that count as its code besides its program. */
  readonly watch: readonly string[];
}

export interface RemoteServer {
  readonly kind: 'remote';
  readonly url: string;
  /** The one to try first. */
  readonly transport: 'http' | 'sse';
  /** One whose value is empty is not sent. */
  readonly headers: Readonly<Record<string, string>>;
  /** A shell command that prints more headers, as a JSON object. */
  readonly headersHelper?: string;
  readonly oauth: OAuthSettings | false;
}

export interface OAuthSettings {
  /** Of a client that was registered by hand. */
  readonly clientId?: string;
  /** That client's secret. */
  readonly clientSecret?: string;
  /** The only authorization server that may be given the client's credentials. */
  readonly issuer?: string;
  /** The address of a client ID metadata document, for servers that take one in place of a registration. */
  readonly clientMetadataUrl?: string;
  /** With `client_credentials` no person signs in. */
  readonly grantType?: 'authorization_code' | 'client_credentials';
  /** As PKCS #8 PEM. It stands in for the secret under `client_credentials`. */
  readonly privateKey?: string;
  /** The algorithm of that key. */
  readonly signingAlgorithm?: string;
  /** Separated by spaces. They replace those that the server suggests. */
  readonly scope?: string;
  /** The resource to ask a token for, in place of the one that is discovered. */
  readonly resource?: string;
  /** On loopback. By default, a free port. */
  readonly redirectUri?: string;
  /** In place of discovery: the authorization server's metadata, or else its two endpoints. */
  readonly authServerMetadataUrl?: string;
  /** The endpoint where a person signs in. */
  readonly authorizationUrl?: string;
  /** The endpoint that gives tokens. */
  readonly tokenUrl?: string;
}

export interface ToolRule {
  /** A tool's own name, in which `*` stands for any text. */
  readonly pattern: string;
  readonly allow: boolean;
}

/** An entry with what is known of its place. Only `entry` says whether a server has changed. */
export interface ListedServer {
  /** Its name, made fit for an extension's id. */
  readonly id: string;
  readonly name: string;
  readonly entry: ServerEntry;
  /** Where the entry is written, and each field of `entry.server`, by paths such as `env.TOKEN`. */
  readonly places: Places;
  readonly warnings: readonly string[];
}

export interface Places {
  readonly entry: Place;
  readonly fields: Readonly<Record<string, Place>>;
}

export interface Place {
  /** An inline entry has none. */
  readonly at?: { readonly file: string; readonly line: number; readonly column: number };
  readonly path: readonly (string | number)[];
}
