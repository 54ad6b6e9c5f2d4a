import type { Dialect } from '../../ports/dialect.js';

export const pillion = onNativeWire(
  'pillion.json',
  async () => (await import('./pillion-manifest.js')).pillionFormat,
);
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
