import type { Dialect } from '../../protocol/dialect.js';
import type { LazyFormat } from '../../protocol/manifest-format.js';
import type { ProductizeSurroundings } from './dialect.js';

export const PRODUCTIZE_MANIFESTS = ['extension.toml', 'extension.json'];

/** A host loads nothing more of this dialect until a folder has one of its manifests. */
export function lazyProductizeDialect(surroundings: ProductizeSurroundings): LazyFormat<Dialect> {
  let loading: Promise<Dialect> | undefined;
  return {
    manifests: PRODUCTIZE_MANIFESTS,
    load: () => (loading ??= import('./dialect.js').then((it) => it.productizeDialect(surroundings))),
  };
}
