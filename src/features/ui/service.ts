import type { Instance } from '../../actors/sidecar/instance.js';
import type { EventSink } from '../../ports/events.js';
import type { UiOptions } from './api.js';
import type { FullClock } from '../../base/clock.js';
import { PillionError } from '../../base/errors.js';
import { UNKNOWN_SCOPE } from '../../contract/unknown-scope.js';
import type { UiEvent } from '../../contract/ui-events.js';
import { implementService, type ServiceContext } from '../../calls/service-handlers.js';
import { SurfaceRegistry } from './registry.js';
import { uiService } from './definition.js';
import { UiClient } from './client.js';
import { Questions } from './questions.js';

export interface UiDeps {
  readonly hostId: string;
  readonly events: EventSink;
  readonly clock: FullClock;
  readonly ask: UiOptions['ask'];
  activeGeneration(this: void): number;
}

/** The UI of extensions as a service, so that it is behind the same fence as their other effects. */
export class ExtensionUi {
  readonly registry: SurfaceRegistry;
  readonly #questions: Questions;
  readonly #clients = new WeakMap<Instance, UiClient>();

  readonly service = implementService(uiService, {
    publish: (publication, context) => ({
      accepted: this.#clientOf(context)?.publish(publication, context.scope) ?? false,
    }),
    ask: async (inquiry, context) => {
      const { extension, sidecar, signal, pauseDeadline } = context;
      let { scope } = context;
      if (scope === UNKNOWN_SCOPE && sidecar.instance) {
        pauseDeadline();
        scope = await sidecar.instance.scopes.askerAmong(context.causes);
      }
      const client = this.#clientOf({ sidecar, signal, scope });
      const asking =
        client && this.#questions.ask(client, inquiry, { extension, scope, signal, pauseDeadline });
      const values = await asking?.finally(client?.instance.scopes.noteQuestion(scope));
      return values ? { cancelled: false, values } : { cancelled: true };
    },
  });

  constructor(private readonly deps: UiDeps) {
    const { hostId, events, ask, activeGeneration } = deps;
    this.registry = new SurfaceRegistry(hostId, events, activeGeneration);
    this.#questions = new Questions(this.registry, events, ask);
  }

  /** The surfaces and open questions of all scopes, as the events that showed them. */
  current(): UiEvent[] {
    return this.registry.current();
  }

  dropScope(scope: string): void {
    this.registry.dropScope(scope);
    this.#questions.dropScope(scope);
  }

  #clientOf({
    sidecar,
    signal,
    scope,
  }: Pick<ServiceContext, 'sidecar' | 'signal' | 'scope'>): UiClient | undefined {
    const { instance } = sidecar;
    // A request that waited for the cutover may be from a process that has died since.
    if (!instance || signal.aborted) return undefined;
    if (scope === UNKNOWN_SCOPE) {
      sidecar.warn(forNobody(sidecar.id));
      return undefined;
    }
    const client =
      this.#clients.get(instance) ??
      new UiClient(sidecar, instance, { ...this.deps, registry: this.registry });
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
