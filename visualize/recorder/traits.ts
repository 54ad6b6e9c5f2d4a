import type { Introspection } from '../../src/host/introspection.js';
import type { Traits } from '../records.js';

export function traitsOf(inner: Introspection, key: string): Traits | undefined {
  const sidecar = inner.sidecar(key);
  if (!sidecar) return undefined;
  const { dialect, partOf } = sidecar.spec.extension;
  return {
    dialect,
    partOf,
    onDemand: sidecar.onDemand || undefined,
    confined: sidecar.status().sandbox ? true : undefined,
  };
}
