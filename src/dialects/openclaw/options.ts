/** The host's option `openclaw`: what holds for all of its OpenClaw plugins. */
export interface OpenClawOptions {
  /**
   * JSON that every plugin gets, whole, as `api.config` and as the `config` of each context. A plugin's own config is
   * that of its entry in `extensions`. Default: `{}`.
   */
  readonly config?: Readonly<Record<string, unknown>>;
  /**
   * `false` keeps the text of every plugin out of the prompt. For one plugin, set
   * `config.plugins.entries.<id>.hooks.allowPromptInjection` to `false`.
   */
  readonly allowPromptInjection?: boolean;
  /** The file of `pillion/openclaw/adapter`, for a host that is bundled and so cannot find it. */
  readonly adapter?: string;
}
