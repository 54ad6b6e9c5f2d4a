import type { Logger, Deps } from './deps.js';
import { partOf } from './unsupported.js';

/** The release whose surface this is. */
const OPENCLAW_VERSION = '2026.3.13';

/** `api.runtime`: the few members that need no live function of the host. */
export function runtimeOf({ config, logger, resolveStateDir }: Deps): object {
  const part = (name: string, members: object) => partOf(`api.runtime.${name}`, members, logger);
  const members = {
    version: OPENCLAW_VERSION,
    config: part('config', { loadConfig: () => structuredClone(config) }),
    state: part('state', { resolveStateDir }),
    logging: part('logging', { shouldLogVerbose: () => false, getChildLogger: (): Logger => logger }),
  };
  return partOf('api.runtime', members, logger);
}

/** The `runtime` in the context of an auth method or a channel's account. Its `exit` ends that, and not the plugin. */
export function processEnvironmentOf({ logger }: Deps): object {
  const exit = (code: number) => {
    throw new Error(`The plugin called runtime.exit(${code}).`);
  };
  return partOf('ctx.runtime', { log: logger.info, error: logger.error, exit }, logger);
}
