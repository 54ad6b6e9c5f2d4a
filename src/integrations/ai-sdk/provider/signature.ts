// A provider wants its metadata back with the next request, such as the seal on its reasoning. Every host returns a
// signature untouched, so the metadata travels as one.
import type { ProviderOptions } from '../spec.js';

const PREFIX = 'ai-sdk:';

export function toSignature(metadata: ProviderOptions): string | undefined {
  return metadata && Object.keys(metadata).length > 0 ? PREFIX + JSON.stringify(metadata) : undefined;
}

/** A part's options, with those in its signature. That of another provider means nothing to this one. */
export function optionsOf(
  given: Record<string, Record<string, unknown>> | undefined,
  own?: string,
): ProviderOptions {
  const { pillion, ...options } = given ?? {};
  const signature = own ?? pillion?.signature;
  const isOurs = typeof signature === 'string' && signature.startsWith(PREFIX);
  return merged(
    isOurs ? (JSON.parse(signature.slice(PREFIX.length)) as ProviderOptions) : {},
    options as ProviderOptions,
  );
}

export function merged(first: ProviderOptions, second: ProviderOptions): ProviderOptions {
  const entries = Object.keys({ ...first, ...second }).map((name) => [
    name,
    { ...first?.[name], ...second?.[name] },
  ]);
  return entries.length > 0 ? (Object.fromEntries(entries) as ProviderOptions) : undefined;
}
