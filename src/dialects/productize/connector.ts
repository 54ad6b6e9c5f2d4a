import type { Connector } from '../../ports/connector.js';
import type { DialectHost } from '../../ports/dialect.js';
import { commandOf } from '../../ports/format.js';
import { productizeFormat } from './format.js';
import { hostApiServices } from './host-api/services.js';
import type { Deps } from './host-api/deps.js';
import { runOf, type ProductizeOptions } from './options.js';
import { productizeReporter } from './reporter.js';
import { ProductizePeer } from './peer.js';

export function productizeConnector(host: DialectHost, options: ProductizeOptions): Connector {
  const { hostId, hooks, clock, workspace, publish } = host;
  const run = runOf(options, hostId);
  const format = productizeFormat(run);
  const { onPhase, missedEvent } = productizeReporter(run, publish);
  return {
    secrets: { token: run.capabilityToken },
    open: (unit, link) =>
      new ProductizePeer(link, commandOf(format, unit, link), run, (event) =>
        missedEvent(link.sidecar, event),
      ),
    services: hostApiServices({ hooks, clock, workspace, options, run, subscribe }),
    onPhase,
    timeoutSetting: "the hook's timeout in the manifest",
  };
}

const subscribe: Deps['subscribe'] = ({ instance }, kinds) =>
  (instance?.peer as ProductizePeer | undefined)?.subscribe(kinds);
