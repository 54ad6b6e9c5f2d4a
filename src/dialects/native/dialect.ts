import type { Dialect } from '../../ports/dialect.js';

/** Pillion's own extensions: a sidecar in any language, on the native wire. It can do all that a host offers. */
export const pillion = onNativeWire(
  'pillion.json',
  async () => (await import('./pillion-manifest.js')).pillionFormat,
);
/**
 * Extensions for Reasonix 1.38.11, with Extension Protocol v2. The sidecar runs unmodified, with its hooks, models and
 * UI.
 */
export const reasonix = onNativeWire(
  'reasonix-plugin.json',
  async () => (await import('./reasonix-manifest.js')).reasonixFormat,
);

function onNativeWire(manifest: string, format: Dialect['format']): Dialect {
  return {
    manifests: [manifest],
    format,
    async connector() {
      const [{ nativeConnector }, its] = await Promise.all([import('./peer.js'), format()]);
      return nativeConnector(its);
    },
  };
}
