import { registerBackgroundService } from '../../../sdk/kinds/background-services.js';
import { backedBy, type Contributed, type Fields, type Surroundings } from './surroundings.js';

interface PluginService {
  readonly id: string;
  readonly start: (context: Fields) => unknown;
  readonly stop?: (context: Fields) => unknown;
}

export function servicesOf(surroundings: Surroundings, service: PluginService): Contributed[] {
  const { config, workspaceDir, logger, resolveStateDir } = surroundings;
  const context = () => ({ config, workspaceDir, stateDir: resolveStateDir(), logger });
  const registration = registerBackgroundService({
    start: backedBy(service.start, () => service.start(context())),
    stop: () => service.stop?.(context()),
  });
  return [{ id: String(service.id ?? '').trim(), registration }];
}
