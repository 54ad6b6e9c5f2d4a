/** How a host fits the hooks of agent plugins. */
export interface PluginOptions {
  /** By a tool's name in this host: what hooks know it as, such as `Bash`. The usual names need no entry. */
  readonly tools?: Readonly<Record<string, string | ToolAlias>>;
}

export interface ToolAlias {
  /** What hooks know the tool as. */
  readonly name: string;
  /** By the key of an argument in this host: what hooks know it as, such as `file_path`. */
  readonly keys?: Readonly<Record<string, string>>;
}
