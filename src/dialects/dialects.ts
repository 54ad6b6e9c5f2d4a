// All that a host knows of dialects. No other file of this folder is imported by the core.

import type { Dialect, DialectHost, Dialects, LazyDialect } from '../ports/dialect.js';
import { pillionFormat } from './native/pillion-manifest.js';
import { reasonixFormat } from './native/reasonix-manifest.js';
import { commandOf } from '../ports/manifest-format.js';
import { NATIVE_TIMEOUT_SETTING, NativePeer } from './native/peer.js';
import { lazyOpenClaw } from './openclaw/lazy.js';
import type { OpenClawOptions } from './openclaw/options.js';
import { lazyProductize } from './productize/lazy.js';
import type { ProductizeOptions } from './productize/options.js';

/** The options of `createHost` that belong to one dialect each. */
export interface DialectOptions {
  /** For extensions in the Productize or Compozy format: their run, and what stands behind their Host API. */
  readonly productize?: ProductizeOptions;
  /** For OpenClaw plugins: the host config that they see, and what they may do to the prompt. */
  readonly openclaw?: OpenClawOptions;
}

/** Two manifest formats, one wire. */
const native = [pillionFormat, reasonixFormat].map((format): Dialect => ({
  ...format,
  timeoutSetting: NATIVE_TIMEOUT_SETTING,
  open: (unit, link) => new NativePeer(link, commandOf(format, unit, link)),
}));

/** By the name of their option. A folder is tried in this order, after the native ones. */
const foreign: Record<keyof DialectOptions, LazyDialect<object>> = {
  productize: lazyProductize,
  openclaw: lazyOpenClaw,
};

export { wireCapabilities } from './native/manifest-fields.js';

export const dialectOptionSchemas = Object.fromEntries(
  Object.entries(foreign).map(([name, { optionsSchema }]) => [name, optionsSchema]),
);

export function createDialects(host: DialectHost, given: DialectOptions): Dialects {
  const lazy = Object.entries(foreign).map(([name, dialect]) => {
    const options = dialect.copyOptions(given[name as keyof DialectOptions] ?? {});
    let loading: Promise<Dialect> | undefined;
    return { manifests: dialect.manifests, load: () => (loading ??= dialect.load(host, options)) };
  });
  return [...native, ...lazy];
}
