import type { ExtensionEntry } from '../../generations/member.js';
import type { OAuthSettings } from './config/entry.js';

/** An MCP config file as a host names it. Its settings apply to each of its servers. */
export interface McpFileEntry extends ExtensionEntry {
  /** With `false`, tools and prompts keep their bare names, in place of `<server>__<name>`. */
  readonly prefix?: boolean;
}

/** One MCP server, given in code. Its texts are taken as they are, with no variables. */
export interface McpEntry extends Omit<McpFileEntry, 'path'> {
  readonly id: string;
  readonly path?: undefined;
  readonly mcp: LocalMcpServer | RemoteMcpServer;
}

interface McpServerSettings extends Pick<McpFileEntry, 'prefix' | 'required'> {
  /** For a tool call, in milliseconds. */
  readonly timeout?: number | { readonly startup?: number; readonly request?: number };
  /** By their bare names, in which `*` stands for any text. */
  readonly includeTools?: readonly string[];
  readonly excludeTools?: readonly string[];
}

export interface LocalMcpServer extends McpServerSettings {
  readonly type?: 'stdio';
  readonly command: string;
  readonly args?: readonly string[];
  readonly env?: Readonly<Record<string, string | undefined>>;
  readonly envFile?: string;
  /** Default: the workspace root. */
  readonly cwd?: string;
  /** Globs of files that count as its code, besides its program and what that imports. */
  readonly watch?: readonly string[];
}

export interface RemoteMcpServer extends McpServerSettings {
  /** The transport to try first. */
  readonly type?: 'http' | 'sse';
  readonly url: string;
  readonly headers?: Readonly<Record<string, string | undefined>>;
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
