/** What the adapter must know before it imports a plugin. It is the adapter's `ctx.config`. */
export interface Setup {
  /** Goes up when host and adapter must change together. */
  readonly version: 2;
  readonly id: string;
  readonly name: string;
  readonly pluginVersion?: string;
  readonly description?: string;
  readonly kind?: string;
  readonly config: Readonly<Record<string, unknown>>;
  readonly pluginConfig: unknown;
  readonly workspaceDir: string;
  /** For its compiled TypeScript. */
  readonly cacheDir: string;
  /** The typed hooks whose handlers give a result, and those whose handlers are only told. */
  readonly hooks: { readonly asked: readonly string[]; readonly told: readonly string[] };
  /** The names of all of this host's hook points. */
  readonly hostPoints: readonly string[];
}
