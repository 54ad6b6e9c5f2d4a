/** Names under which people and older configs know a provider. */
const renames = new Map([
  ['z.ai', 'zai'],
  ['z-ai', 'zai'],
  ['opencode-zen', 'opencode'],
  ['opencode-go-auth', 'opencode-go'],
  ['qwen', 'qwen-portal'],
  ['kimi-code', 'kimi-coding'],
  ['bedrock', 'amazon-bedrock'],
  ['aws-bedrock', 'amazon-bedrock'],
  ['bytedance', 'volcengine'],
  ['doubao', 'volcengine'],
]);

/** The one spelling of a provider's id: trimmed, in lower case, and under its current name. */
export function normalizeProviderId(id: string): string {
  const lower = id.trim().toLowerCase();
  return renames.get(lower) ?? lower;
}

export interface ModelRef {
  readonly provider: string;
  readonly model: string;
  /** `<provider>/<model>` */
  readonly ref: string;
}

/** Splits at the first slash. The model keeps its case and any further slashes. Gives nothing if a part is missing. */
export function parseModelRef(ref: string, defaultProvider = ''): ModelRef | undefined {
  const slash = ref.indexOf('/');
  const provider = normalizeProviderId(slash < 0 ? defaultProvider : ref.slice(0, slash));
  const model = ref.slice(slash + 1).trim();
  return provider && model ? { provider, model, ref: `${provider}/${model}` } : undefined;
}
