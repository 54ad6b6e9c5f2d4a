import type { Introspection } from '../../src/host/introspection.js';
import type { Traits } from '../records.js';

export function traitsOf(inner: Introspection, key: string): Traits | undefined {
  const spec = inner.specOf(key);
  if (!spec) return undefined;
  const { dialect, partOf } = spec.extension;
  return {
    dialect,
    partOf,
    onDemand: spec.activation === 'on-demand' || undefined,
    confined: spec.sandbox ? true : undefined,
  };
}
