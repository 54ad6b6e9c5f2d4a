import type { ExtensionEntry } from '../../generations/member.js';
import type { OAuthSettings } from './config/entry.js';

/** An MCP config file as a host names it. Its settings apply to each of its servers. */
export interface McpFileEntry extends ExtensionEntry {
  /** With `false`, tools and prompts keep their bare names, in place of `<server>__<name>`. */
  readonly prefix?: boolean;
}

/** One MCP server, given in code. Its texts are taken as they are, with no variables. */
export interface McpEntry extends Omit<McpFileEntry, 'path'> {
  /** The server's name, and its id as an extension. */
  readonly id: string;
  readonly path?: undefined;
  /** How to start or reach it. */
  readonly mcp: LocalMcpServer | RemoteMcpServer;
}

interface McpServerSettings extends Pick<McpFileEntry, 'prefix' | 'required'> {
  /** For a tool call, in milliseconds. */
  readonly timeout?:
    | number
    | {
        /** For its start. */
        readonly startup?: number;
        /** For a tool call. */
        readonly request?: number;
      };
  /** The only tools to offer, by their bare names, in which `*` stands for any text. */
  readonly includeTools?: readonly string[];
  /** Tools to leave out, named in the same way. */
  readonly excludeTools?: readonly string[];
}

export interface LocalMcpServer extends McpServerSettings {
  /** Its transport. */
  readonly type?: 'stdio';
  /** The program to start. */
  readonly command: string;
  /** Its arguments. */
  readonly args?: readonly string[];
  /** Added to its environment. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  /** A dotenv file with more variables. */
  readonly envFile?: string;
  /** The folder that it runs in. Default: the workspace root. */
  readonly cwd?: string;
  /** Globs of files that count as its code, besides its program and what that imports. */
  readonly watch?: readonly string[];
}

export interface RemoteMcpServer extends McpServerSettings {
  /** The transport to try first. */
  readonly type?: 'http' | 'sse';
  /** Its address. */
  readonly url: string;
  /** Sent with every request. */
  readonly headers?: Readonly<Record<string, string | undefined>>;
  /** How to sign in, or `false` never to. */
  readonly oauth?: OAuthSettings | false;
}

/** What a host offers MCP servers. They are told of nothing that it leaves out. */
export interface McpHostOptions {
  /** Folders, for `roots/list`. Some servers take them in place of the folders in their arguments. */
  readonly roots?: readonly string[];
  /** Answers `sampling/createMessage`: it gets that request's params, and gives its result. */
  sample?(
    this: void,
    request: Record<string, unknown>,
    context: { readonly extension: string; readonly scope?: string; readonly signal: AbortSignal },
  ): Record<string, unknown> | Promise<Record<string, unknown>>;
  /** For a bundled host: the file of `pillion/mcp/relay`, which reaches remote servers. */
  readonly relay?: string;
}
