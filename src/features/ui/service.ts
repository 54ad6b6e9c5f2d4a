import type { Incarnation } from '../../actors/process/incarnation.js';
import type { EventSink } from '../../ports/events.js';
import type { UiOptions } from './api.js';
import type { FullClock } from '../../base/clock.js';
import { PillionError } from '../../base/errors.js';
import { UNKNOWN_SCOPE } from '../../contract/unknown-scope.js';
import type { UiEvent } from '../../contract/ui-events.js';
import { implementService, type ServiceContext } from '../../calls/service-handlers.js';
import { Board } from './board.js';
import { uiService } from './definition.js';
import { Desk } from './desk.js';
import { Questions } from './questions.js';

export interface UiSurroundings {
  readonly hostId: string;
  readonly events: EventSink;
  readonly clock: FullClock;
  readonly ask: UiOptions['ask'];
  activeGeneration(this: void): number;
}

/** The UI of extensions as a service, so that it is behind the same fence as their other effects. */
export class ExtensionUi {
  readonly board: Board;
  readonly #questions: Questions;
  readonly #desks = new WeakMap<Incarnation, Desk>();

  readonly service = implementService(uiService, {
    publish: (publication, context) => ({
      accepted: this.#deskOf(context)?.publish(publication, context.scope) ?? false,
    }),
    ask: async (inquiry, context) => {
      const { extension, sidecar, signal, pauseDeadline } = context;
      let { scope } = context;
      if (scope === UNKNOWN_SCOPE && sidecar.incarnation) {
        pauseDeadline();
        scope = await sidecar.incarnation.scopes.askerAmong(context.causes);
      }
      const desk = this.#deskOf({ sidecar, signal, scope });
      const asking = desk && this.#questions.ask(desk, inquiry, { extension, scope, signal, pauseDeadline });
      const values = await asking?.finally(desk?.incarnation.scopes.noteQuestion(scope));
      return values ? { cancelled: false, values } : { cancelled: true };
    },
  });

  constructor(private readonly surroundings: UiSurroundings) {
    const { hostId, events, ask, activeGeneration } = surroundings;
    this.board = new Board(hostId, events, activeGeneration);
    this.#questions = new Questions(this.board, events, ask);
  }

  /** The surfaces and open questions of all scopes, as the events that showed them. */
  current(): UiEvent[] {
    return this.board.current();
  }

  dropScope(scope: string): void {
    this.board.dropScope(scope);
    this.#questions.dropScope(scope);
  }

  #deskOf({
    sidecar,
    signal,
    scope,
  }: Pick<ServiceContext, 'sidecar' | 'signal' | 'scope'>): Desk | undefined {
    const { incarnation } = sidecar;
    // A request that waited for the cutover may be from a process that has died since.
    if (!incarnation || signal.aborted) return undefined;
    if (scope === UNKNOWN_SCOPE) {
      sidecar.warn(forNobody(sidecar.id));
      return undefined;
    }
    const desk =
      this.#desks.get(incarnation) ??
      new Desk(sidecar, incarnation, { ...this.surroundings, board: this.board });
    this.#desks.set(incarnation, desk);
    return desk;
  }
}

function forNobody(extension: string): PillionError {
  return new PillionError('FEATURE_UNAVAILABLE', {
    extension,
    message: `What "${extension}" showed or asked has reached nobody: it may be for any of several scopes.`,
    hint: 'A sidecar that serves several sessions needs the "scope" feature, which the SDK has. Call host.ui.dropScope(scope) when a session is over.',
  });
}
