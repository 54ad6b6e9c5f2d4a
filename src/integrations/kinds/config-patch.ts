import { isRecord } from '../../base/json.js';

type Config = Readonly<Record<string, unknown>>;

/** Other code that merges the result later could be led to a prototype by these. */
const UNSAFE_KEYS = new Set(['__proto__', 'constructor', 'prototype']);

/** Merges objects deeply, and replaces all else, arrays too. It changes neither argument. */
export function mergeConfigPatch(config: Config, patch: Config = {}): Record<string, unknown> {
  const merged = { ...config };
  for (const [key, value] of Object.entries(patch)) {
    if (value !== undefined && !UNSAFE_KEYS.has(key))
      merged[key] = patched(Object.hasOwn(config, key) ? config[key] : undefined, value);
  }
  return merged;
}

function patched(current: unknown, value: unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => patched(undefined, item));
  return isRecord(value) ? mergeConfigPatch(isRecord(current) ? current : {}, value) : value;
}

/** Sets `primary` of the object at `path`, and keeps the rest of it, such as its `fallbacks`. */
export function withDefaultModel(
  config: Config,
  ref: string,
  path: readonly string[] = ['agents', 'defaults', 'model'],
): Record<string, unknown> {
  const patch = path.reduceRight<Config>((inner, key) => ({ [key]: inner }), { primary: ref });
  return mergeConfigPatch(config, patch);
}
