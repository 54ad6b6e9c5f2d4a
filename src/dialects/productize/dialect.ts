import type { Dialect, DialectHost } from '../../ports/dialect.js';
import { productizeFormat } from './format.js';
import { hostApiServices } from './host-api/services.js';
import type { Deps } from './host-api/deps.js';
import { runOf, type ProductizeOptions } from './options.js';
import { productizeReporter } from './reporter.js';
import { ProductizeSession } from './session.js';

export function productizeDialect(host: DialectHost, options: ProductizeOptions): Dialect {
  const { hostId, hooks, clock, workspace, publish } = host;
  const run = runOf(options, hostId);
  return {
    ...productizeFormat(run),
    secrets: { token: run.capabilityToken },
    connect: (link) => new ProductizeSession(link, run),
    services: hostApiServices({ hooks, clock, workspace, options, run, subscribe }),
    reporter: productizeReporter(run, publish),
    timeoutSetting: "the hook's timeout in the manifest",
  };
}

const subscribe: Deps['subscribe'] = ({ incarnation }, kinds) =>
  (incarnation?.session as ProductizeSession | undefined)?.subscribe(kinds);
