import type { Sidecar } from '../../actors/sidecar/sidecar.js';
import { stateService } from '../../contract/state-service.js';
import type { Feature } from '../../ports/feature.js';
import { declares, Lazy, lazyService } from '../lazy.js';
import type { StateOptions } from './service.js';

/** Extensions' state. It loads when one that declares the capability starts. */
export function stateFeature(options: StateOptions) {
  const body = new Lazy(async () => new (await import('./service.js')).ExtensionState(options));
  const feature: Feature<Sidecar> = {
    services: [{ ...lazyService(stateService, body), duringShutdown: true }],
    prepare: (sidecar, peer, signal) =>
      declares(sidecar, stateService) ? body.use((state) => state.open(sidecar, peer, signal)) : undefined,
    quiesce: (sidecars) => body.current?.suspendMigrations(sidecars),
    close: () => body.close(),
  };
  return { feature, store: () => body.use(({ store }) => store) };
}
