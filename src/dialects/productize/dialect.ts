import type { Dialect } from '../../protocol/dialect.js';
import { productizeFormat } from './format.js';
import { hostApiServices } from './host-api/services.js';
import type { Surroundings } from './host-api/surroundings.js';
import { runOf, type ProductizeOptions } from './options.js';
import { productizeReporter } from './reporter.js';
import { ProductizeSession } from './session.js';

/** What the dialect needs of one host. */
export interface ProductizeSurroundings extends Pick<Surroundings, 'hooks' | 'clock' | 'workspace'> {
  readonly hostId: string;
  readonly options?: ProductizeOptions;
  publish(this: void, kind: string, payload: object): void;
}

export function productizeDialect({
  hostId,
  options = {},
  publish,
  ...host
}: ProductizeSurroundings): Dialect {
  const run = runOf(options, hostId);
  return {
    ...productizeFormat(run),
    connect: (link) => new ProductizeSession(link, run),
    services: hostApiServices({ ...host, options, run, subscribe }),
    reporter: productizeReporter(run, publish),
    timeoutSetting: "the hook's timeout in the manifest",
  };
}

const subscribe: Surroundings['subscribe'] = ({ incarnation }, kinds) =>
  (incarnation?.session as ProductizeSession | undefined)?.subscribe(kinds);
