import { registerBackgroundService } from '../../../sdk/kinds/background-services.js';
import { backedBy, type Contributed, type Fields, type Deps } from './deps.js';

interface PluginService {
  readonly id: string;
  readonly start: (context: Fields) => unknown;
  readonly stop?: (context: Fields) => unknown;
}

export function servicesOf(deps: Deps, service: PluginService): Contributed[] {
  const { config, workspaceDir, logger, resolveStateDir } = deps;
  const context = () => ({ config, workspaceDir, stateDir: resolveStateDir(), logger });
  const registration = registerBackgroundService({
    start: backedBy(service.start, () => service.start(context())),
    stop: () => service.stop?.(context()),
  });
  return [{ id: String(service.id ?? '').trim(), registration }];
}
