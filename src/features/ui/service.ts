import type { Instance } from '../../actors/sidecar/instance.js';
import type { Sidecar } from '../../actors/sidecar/sidecar.js';
import type { FullClock } from '../../base/clock.js';
import type { HostUi, UiOptions } from './api.js';
import { PillionError } from '../../base/errors.js';
import { UNKNOWN_SCOPE } from '../../contract/unknown-scope.js';
import type { CallContext } from '../../calls/context.js';
import type { uiService } from '../../contract/ui-service.js';
import type { ServiceContext, ServiceHandlers } from '../../calls/service-handlers.js';
import { UiClient } from './client.js';
import { createInput } from './input.js';
import { SurfaceRegistry, type Viewers } from './registry.js';
import { Questions } from './questions.js';

/** The UI of extensions as a service, so that it is behind the same fence as their other effects. */
export class ExtensionUi {
  readonly registry: SurfaceRegistry;
  readonly input: Pick<HostUi, 'invoke' | 'submit'>;
  readonly #clock: FullClock;
  readonly #questions: Questions;
  readonly #clients = new WeakMap<Instance, UiClient>();

  readonly handlers: ServiceHandlers<typeof uiService> = {
    publish: (publication, context) => ({
      accepted: this.#clientOf(context, context.scope)?.publish(publication, context.scope) ?? false,
    }),
    ask: async (request, context) => {
      const { sidecar, pauseDeadline } = context;
      let { scope } = context;
      if (scope === UNKNOWN_SCOPE && sidecar.instance) {
        pauseDeadline();
        scope = await sidecar.instance.scopes.askerAmong(context.causes);
      }
      const client = this.#clientOf(context, scope);
      const asking = client && this.#questions.ask(client, request, context, scope);
      const values = await asking?.finally(client?.instance.scopes.noteQuestion(scope));
      return values ? { cancelled: false, values } : { cancelled: true };
    },
  };

  constructor(context: CallContext, viewers: Viewers, ask: UiOptions['ask']) {
    const { events, holds, settings } = context;
    this.registry = new SurfaceRegistry(viewers, events, () => holds.active?.number ?? 0);
    this.input = createInput(context, this.registry);
    this.#clock = settings.clock;
    this.#questions = new Questions(this.registry, events, ask);
  }

  hasOpenForm({ instance }: Sidecar): boolean {
    return !!instance && !!this.#clients.get(instance)?.hasForm;
  }

  dropScope(scope: string): void {
    this.registry.dropScope(scope);
    this.#questions.dropScope(scope);
  }

  #clientOf({ sidecar, signal }: ServiceContext, scope: string | undefined): UiClient | undefined {
    const { instance } = sidecar;
    // A request that waited for the cutover may be from a process that has died since.
    if (!instance || signal.aborted) return undefined;
    if (scope === UNKNOWN_SCOPE) {
      sidecar.warn(forNobody(sidecar.id));
      return undefined;
    }
    const client = this.#clients.get(instance) ?? new UiClient(sidecar, instance, this.registry, this.#clock);
    this.#clients.set(instance, client);
    return client;
  }
}

function forNobody(extension: string): PillionError {
  return new PillionError('FEATURE_UNAVAILABLE', {
    extension,
    message: `What "${extension}" showed or asked has reached nobody: it may be for any of several scopes.`,
    hint: 'A sidecar that serves several sessions needs the "scope" feature, which the SDK has. Call host.ui.dropScope(scope) when a session is over.',
  });
}
