import type { Dialect } from '../../protocol/dialect.js';
import { jsonCopy } from '../../protocol/json.js';
import type { LazyFormat } from '../../protocol/manifest-format.js';
import type { OpenClawOptions } from './options.js';

export const OPENCLAW_MANIFESTS = ['openclaw.plugin.json'];

/** A host loads nothing more of this dialect until a folder has its manifest. */
export function lazyOpenClawDialect(home: string, given: OpenClawOptions = {}): LazyFormat<Dialect> {
  // Copied now, so that a plugin's restart sees what its first start saw.
  const options = jsonCopy(given);
  let loading: Promise<Dialect> | undefined;
  return {
    manifests: OPENCLAW_MANIFESTS,
    load: () => (loading ??= import('./dialect.js').then((it) => it.openclawDialect(home, options))),
  };
}
