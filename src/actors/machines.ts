import { Subject } from 'rxjs';
import {
  createActor,
  type Actor,
  type AnyActorRef,
  type AnyStateMachine,
  type InputFrom,
  type InspectionEvent,
  type Observer,
} from 'xstate';
import { timeoutClock, type FullClock } from '../base/clock.js';
import { toPillionError } from '../base/errors.js';
import type { EventSink } from '../ports/events.js';
import type { Tap } from './tap.js';

export type InspectionObserver = Observer<InspectionEvent> | ((event: InspectionEvent) => void);

/** Makes the actors of one host's machines, on its clock and in sight of its observer and the inspector. */
export class Machines {
  /** What a recording that begins now shows. Whoever makes actors that come and go takes them out again. */
  readonly actors = new Set<AnyActorRef>();
  readonly created$ = new Subject<AnyActorRef>();
  readonly taps = new Set<Tap>();
  readonly #inspect: InspectionObserver | undefined;

  constructor(
    private readonly clock: FullClock,
    observer: InspectionObserver | undefined,
    events: EventSink,
  ) {
    this.#inspect = observer && contained(observer, events);
  }

  create<Machine extends AnyStateMachine>(id: string, machine: Machine, input?: InputFrom<Machine>) {
    const actor = createActor<AnyStateMachine>(this.tapped(machine), {
      id,
      input,
      clock: timeoutClock(this.clock),
      inspect: this.#inspect,
    });
    this.actors.add(actor);
    this.created$.next(actor);
    return actor as Actor<Machine>;
  }

  /** The machine as higher-order actor logic, which stays as it is for an event that a tap keeps. */
  tapped<Machine extends AnyStateMachine>(machine: Machine): Machine {
    const transition: AnyStateMachine['transition'] = (snapshot, event, scope) => {
      for (const tap of this.taps) if (tap.keeps?.(scope.self, event)) return snapshot;
      return machine.transition(snapshot, event, scope);
    };
    return Object.create(machine, { transition: { value: transition } }) as Machine;
  }

  /** For whoever reads a machine's state right after sending it an event. Nothing, unless a tap has kept that. */
  whenTaken(actor: AnyActorRef): Promise<void> | undefined {
    return [...this.taps].map((tap) => tap.whenTaken?.(actor)).find(Boolean);
  }
}

/** XState calls an observer in the middle of a transition, which a throw would break off. The first is reported. */
function contained(observer: InspectionObserver, events: EventSink): InspectionObserver {
  let hasThrown = false;
  return (event) => {
    try {
      if (typeof observer === 'function') observer(event);
      else observer.next?.(event);
    } catch (thrown) {
      const facts = {
        doing: "The host's `inspect` observer threw",
        hint: 'Catch its errors. Later ones are not reported.',
      };
      if (!hasThrown) events.warn(toPillionError(thrown, 'INVALID_OPTIONS', facts));
      hasThrown = true;
    }
  };
}
