import type { Logger, Deps } from './deps.js';
import { withUnsupported } from './unsupported.js';

/** The release whose surface this is. */
const OPENCLAW_VERSION = '2026.3.13';

/** `api.runtime`: the few members that need no live function of the host. Any other throws, naming itself. */
export function runtimeOf({ config, logger, resolveStateDir }: Deps): object {
  const part = (name: string, members: object) => ({
    [name]: withUnsupported(`api.runtime.${name}`, members),
  });
  return withUnsupported('api.runtime', {
    version: OPENCLAW_VERSION,
    ...part('config', { loadConfig: () => structuredClone(config) }),
    ...part('state', { resolveStateDir }),
    ...part('logging', { shouldLogVerbose: () => false, getChildLogger: (): Logger => logger }),
  });
}

/** The `runtime` in the context of an auth method or a channel's account. */
export function processEnvironmentOf({ logger }: Deps): object {
  return withUnsupported('ctx.runtime', { log: logger.info, error: logger.error });
}
